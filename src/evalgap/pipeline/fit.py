"""Turn scores.csv into results.json, the posterior, and DVC's metrics and plots. Needs no key."""

import logging
from functools import partial

from evalgap.checks.realism.findings import moved_terms
from evalgap.files.records import write_record
from evalgap.gate.decision import gate_at_draw
from evalgap.gate.subjects import with_binding_tolerances
from evalgap.grading.corrections import read_corrections
from evalgap.mitigations.baselines import with_mitigations
from evalgap.mitigations.outcomes import Audited
from evalgap.readers.audit import read_params
from evalgap.readers.scores import read_scores
from evalgap.report.metrics import write_metrics, write_plots
from evalgap.results.assessment import assess
from evalgap.results.corrections import corrected_grades
from evalgap.review.findings import grader_audits
from evalgap.spec.results import Results
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import results_inputs, with_checksum
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import AuditOutputs, read_measures, stale_scores
from evalgap.workspace.registration import as_drawn

log = logging.getLogger(__name__)


def fit(folder: AuditFolder) -> Results:
    audit = as_drawn(folder, load_audit(folder))
    settings = read_params(folder.workspace.params).fit
    scores = read_scores(folder.made_by(folder.scores, "grade"))
    measures = read_measures(folder)
    bound = with_binding_tolerances(audit, settings.level, measures, scores)
    moved = moved_terms(measures)
    assessed = partial(
        assess, settings=settings, audit=bound, measures=measures, realism_moves=moved
    )
    assessment = assessed(scores)
    results = assessment.results.model_copy(update={"inputs": results_inputs(folder, audit)})
    against_people = grader_audits(folder, audit, scores, settings.level)
    corrections = read_corrections(folder.corrections, measures.draw if measures else None)
    corrected = corrected_grades(scores, corrections, lambda table: assessed(table).results)
    results = results.model_copy(update={"grader_audits": against_people, "corrections": corrected})
    results = with_mitigations(folder, Audited(audit, scores, results, measures))
    for warning in results.warnings:
        log.warning(warning)
    assessment.save_posterior(folder.out / "posterior.nc")
    write_plots(folder.out, results)
    write_record(folder.results, with_checksum(results))
    stale = stale_scores(folder, audit, scores, measures)
    outputs = AuditOutputs(audit, scores, measures, results, stale)
    write_metrics(folder.out, results, gate_at_draw(outputs))
    return results
