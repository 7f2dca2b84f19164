"""Turn scores.csv into results.json, the posterior, and DVC's metrics and plots. Needs no key."""

import logging

from evalgap.findings.assessment import assess
from evalgap.findings.criteria import standard_of, with_binding_tolerances
from evalgap.findings.mitigations import Audited
from evalgap.findings.realism import moved_terms
from evalgap.readers.params import read_params
from evalgap.readers.scores import read_scores
from evalgap.spec.measures import Measures
from evalgap.spec.results import Results
from evalgap.stages.basis import results_inputs
from evalgap.stages.finished import read_finished
from evalgap.stages.inputs import load_audit
from evalgap.stages.labels import grader_audits
from evalgap.stages.metrics import write_metrics, write_plots
from evalgap.stages.mitigations import with_mitigations
from evalgap.stages.stamp import stamped
from evalgap.stages.stored import read_record, write_record
from evalgap.stages.workspace import AuditFolder

log = logging.getLogger(__name__)


def fit(folder: AuditFolder) -> Results:
    audit = load_audit(folder)
    settings = read_params(folder.workspace.params).fit
    scores = read_scores(folder.made_by(folder.scores, "grade"))
    measures = read_record(folder.measures, Measures) if folder.measures.exists() else None
    bound = with_binding_tolerances(audit, standard_of(audit, settings.level, measures), scores)
    moved = moved_terms(measures)
    assessment = assess(scores, settings, bound, measures=measures, realism_moves=moved)
    results = assessment.results.model_copy(update={"inputs": results_inputs(folder, audit)})
    against_people = grader_audits(folder, audit, scores, settings.level)
    results = results.model_copy(update={"grader_audits": against_people})
    results = with_mitigations(folder, Audited(audit, scores, results, measures))
    for warning in results.warnings:
        log.warning(warning)
    assessment.save_posterior(folder.out / "posterior.nc")
    write_plots(folder.out, results)
    write_record(folder.results, stamped(results))
    write_metrics(folder.out, results, read_finished(folder).gate)
    return results
