"""Turn scores.csv into results.json, the posterior, and DVC's metrics and plots. Needs no key."""

import logging
from functools import partial

from evalgap.checks.realism.findings import moved_terms
from evalgap.decisions.corrections import corrected_grades
from evalgap.files.records import write_record
from evalgap.gate.decision import gate_at_draw
from evalgap.mitigations.baselines import with_mitigations
from evalgap.report.metrics import write_metrics, write_plots
from evalgap.results.assessment import assess
from evalgap.review.grader_audits import grader_audits
from evalgap.spec.results import Results
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import results_inputs, with_checksum
from evalgap.workspace.outputs import AuditFiles, AuditOutputs

log = logging.getLogger(__name__)


def fit(folder: AuditFolder) -> Results:
    files = AuditFiles(folder)
    audit, scores, measures = files.audit, files.scores, files.measures
    assessed = partial(
        assess,
        settings=files.settings,
        audit=audit,
        measures=measures,
        realism_moves=moved_terms(measures),
    )
    assessment = assessed(scores)
    corrected = corrected_grades(scores, files.corrections, lambda table: assessed(table).results)
    results = assessment.results.model_copy(
        update={
            "inputs": results_inputs(folder, audit),
            "grader_audits": grader_audits(files),
            "corrections": corrected,
        }
    )
    results = with_mitigations(folder, AuditOutputs(audit, scores, measures, results))
    for warning in results.warnings:
        log.warning(warning)
    assessment.save_posterior(folder.out / "posterior.nc")
    write_plots(folder.out, results)
    write_record(folder.results, with_checksum(results))
    outputs = AuditOutputs(audit, scores, measures, results, files.stale_scores())
    write_metrics(folder.out, results, gate_at_draw(outputs))
    return results
