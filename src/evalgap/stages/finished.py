"""An audit's keyless outputs, and whether they still match its inputs."""

from dataclasses import dataclass

import pandas as pd

from evalgap.findings.gate import decide
from evalgap.findings.grader_audit import grader_checks
from evalgap.readers.params import read_params
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.gate import Gate
from evalgap.spec.measures import Measures
from evalgap.spec.results import Results
from evalgap.stages.basis import BASIS_COLUMN, measures_inputs, results_inputs, scores_basis
from evalgap.stages.inputs import load_audit
from evalgap.stages.stored import read_record
from evalgap.stages.workspace import AuditFolder


@dataclass(frozen=True)
class Finished:
    audit: Audit
    scores: pd.DataFrame
    measures: Measures | None
    results: Results
    stale: list[str]
    """A sentence for each output that no longer matches what it came from."""

    @property
    def gate(self) -> Gate:
        checks = decide(self.audit, self.results, self.scores, self.stale).checks
        canaries = self.measures.canaries if self.measures else {}
        return Gate(checks=(*checks, *grader_checks(canaries, self.results)))


def read_finished(folder: AuditFolder) -> Finished:
    audit = load_audit(folder)
    results = read_record(folder.made_by(folder.results, "fit"), Results)
    scores = read_scores(folder.made_by(folder.scores, "grade"))
    measures = read_record(folder.measures, Measures) if folder.measures.exists() else None
    stale = _stale_scores(folder, audit, scores, measures)
    changed = _differing(results.inputs, results_inputs(folder, audit))
    if results.settings != read_params(folder.workspace.params).fit:
        changed.append("params.yaml")
    if changed:
        stale.append(f"results.json is older than a change to {', '.join(changed)}.")
    return Finished(audit, scores, measures, results, stale)


def scores_are_current(folder: AuditFolder) -> bool:
    """Whether the stages that need a key have nothing left to do."""
    if not (folder.scores.exists() and folder.measures.exists()):
        return False
    measures = read_record(folder.measures, Measures)
    return not _stale_scores(folder, load_audit(folder), read_scores(folder.scores), measures)


def _stale_scores(
    folder: AuditFolder, audit: Audit, scores: pd.DataFrame, measures: Measures | None
) -> list[str]:
    if BASIS_COLUMN not in scores or set(scores[BASIS_COLUMN]) != {
        scores_basis(folder.name, audit)
    }:
        return ["scores.csv does not come from this audit.yaml's systems, draw and graders."]
    if measures is None:
        return ["measures.json is missing."]
    changed = _differing(measures.inputs, measures_inputs(folder, audit))
    return [f"measures.json is older than a change to {', '.join(changed)}."] if changed else []


def _differing(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
