"""The one loader of an audit's stored files, which also says whether they are current.

It needs no key. What earlier releases stored differently is in `migrations.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from evalgap.decisions.corrections import are_applied
from evalgap.decisions.records import Decision
from evalgap.decisions.store import read_decisions
from evalgap.files.records import file_digest, read_record
from evalgap.grading.config import with_digests
from evalgap.readers.audit import named_files, read_audit, read_params
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.criteria import Criteria
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.explanation import Explanation
from evalgap.spec.measures import Measures
from evalgap.spec.params import FitSettings
from evalgap.spec.results import Results
from evalgap.spec.scores import REGRESSION
from evalgap.systems.own_files import changed_files
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import follower
from evalgap.workspace.hashes import (
    HASH_COLUMN,
    checksum_matches,
    measures_inputs,
    results_inputs,
    scores_checksum_matches,
    scores_hash,
)
from evalgap.workspace.inputs import load_audit, with_settling_as_drawn
from evalgap.workspace.migrations import (
    changed_inputs,
    measures_vouch_for_scores,
    old_corrections,
    old_labels,
)
from evalgap.workspace.registration import as_drawn, edited_prompts


@dataclass(frozen=True)
class Outputs:
    """Scores with their results. A table that was analysed alone has no audit and no measures."""

    audit: Audit | None
    scores: pd.DataFrame
    measures: Measures | None
    results: Results


@dataclass(frozen=True)
class AuditOutputs(Outputs):
    """A fitted audit, with what has changed under it."""

    audit: Audit
    stale: Sequence[str] = ()
    """A sentence for each output that no longer matches what it came from."""
    changed_since: tuple[str, ...] = ()
    """The prompts, code and weights that are not as they were at the draw."""
    unchecked: tuple[str, ...] = ()
    """The weights that are not on this machine."""
    labels: Sequence[Decision] = ()
    """If the audit has a judge, the labels of every audit."""
    explanation: Explanation | None = None
    followed_by: str | None = None
    """Set where files have changed under it, if a later audit follows it. It is then history."""


class AuditFiles:
    """Reads each of an audit's files once, when it is first asked for.

    Asking for a file that is not there yet raises an `InputError` that names the stage to run.
    """

    def __init__(self, folder: AuditFolder) -> None:
        self.folder = folder

    @cached_property
    def stated_audit(self) -> Audit:
        """audit.yaml, with the files that it names as they are today."""
        return load_audit(self.folder)

    @cached_property
    def audit(self) -> Audit:
        """audit.yaml, with the prompts that it had at the draw."""
        return as_drawn(self.folder, self.stated_audit)

    @cached_property
    def settings(self) -> FitSettings:
        return read_params(self.folder.workspace.params).fit

    @cached_property
    def draw(self) -> Draw:
        return read_record(self.folder.made_by(self.folder.draw, "draw"), Draw)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """As stored, whether or not audit.yaml has changed since."""
        return read_scores(self.folder.made_by(self.folder.scores, "grade"))

    @cached_property
    def current_scores(self) -> pd.DataFrame:
        self.require_current_scores()
        return self.scores

    def require_current_scores(self) -> None:
        """Refuses scores that do not come from this audit.yaml's systems, draw and graders."""
        if not self._scores_match_audit:
            raise InputError(
                "scores.csv is older than a change to audit.yaml.\n"
                f"Run `evalgap run {self.folder.name}`."
            )

    @cached_property
    def measures(self) -> Measures | None:
        return read_measures(self.folder)

    @cached_property
    def results(self) -> Results:
        return read_record(self.folder.made_by(self.folder.results, "fit"), Results)

    @cached_property
    def explanation(self) -> Explanation | None:
        """None unless `explain` has been run on the present draw."""
        path = self.folder.explanation
        if not (path.exists() and self.folder.draw.exists()):
            return None
        explanation = read_record(path, Explanation)
        return explanation if explanation.draw == self.draw.id else None

    @property
    def corrections(self) -> list[Decision]:
        """Of the present draw, whether or not a run has applied them. They are read each time."""
        every = [*old_corrections(self.folder), *read_decisions(self.folder.correction_saves)]
        return [correction for correction in every if correction.draw == self.draw.id]

    @property
    def labels(self) -> list[Decision]:
        """Of the present draw and the system that decides the release. They are read each time."""
        system = self.audit.audited[0].label
        every = _read_labels(self.folder, system)
        return [label for label in every if (label.draw, label.system) == (self.draw.id, system)]

    @property
    def labels_of_every_audit(self) -> list[Decision]:
        """With those of other draws, which may speak for the same judge."""
        workspace = self.folder.workspace
        by_id: dict[str, Decision] = {}
        for name in workspace.audits():
            labels = _read_labels(AuditFolder(workspace, name))
            by_id |= {label.id: label for label in labels if label.draw != self.draw.id}
        return [*by_id.values(), *self.labels]

    def outputs(self) -> AuditOutputs:
        """All that the gate, the report and the viewer read of a fitted audit."""
        audit, results = self.audit, self.results
        stale = [*self.stale_scores(), *self._stale_results()]
        code, absent = changed_files(audit, self.measures.own_files if self.measures else {})
        has_judge = audit.judge and self.folder.draw.exists()
        outputs = AuditOutputs(
            audit=audit,
            scores=self.scores,
            measures=self.measures,
            results=results,
            stale=stale,
            changed_since=(*edited_prompts(audit, self.stated_audit), *code),
            unchecked=tuple(absent),
            labels=self.labels_of_every_audit if has_judge else (),
            explanation=self.explanation,
        )
        later = follower(self.folder) if outputs.stale or outputs.changed_since else None
        return replace(self.as_run(outputs), followed_by=later) if later else outputs

    def as_run(self, outputs: AuditOutputs) -> AuditOutputs:
        """Not stale, if only files that it shares with other audits have moved on."""
        moved = {*named_files(outputs.audit), "params.yaml"}.intersection(self.changed_since_fit)
        if not (outputs.stale and moved and outputs_agree(self.folder, outputs.results)):
            return outputs
        changed = tuple(sorted({*outputs.changed_since, *moved}))
        return replace(outputs, stale=[], changed_since=changed)

    def stale_scores(self) -> list[str]:
        """The first reason to run the stages that need a key again, if there is any."""
        folder, measures = self.folder, self.measures
        if not self._scores_match_audit:
            return ["scores.csv does not come from this audit.yaml's systems, draw and graders."]
        if measures is None:
            return ["measures.json is missing."]
        if not checksum_matches(folder.measures):
            return ["measures.json was edited after it was written."]
        changed = changed_inputs(measures.inputs, partial(measures_inputs, folder, self.audit))
        if changed:
            return [f"measures.json is older than a change to {', '.join(changed)}."]
        if not folder.draw.exists():
            return ["draw.json is missing."]
        if not _is_their_draw(self.draw, self.scores, measures):
            return ["draw.json is not the draw that scores.csv and measures.json come from."]
        if not are_applied(self.scores, self.corrections):
            return ["scores.csv is older than a change to the corrections."]
        return []

    @cached_property
    def changed_since_fit(self) -> list[str]:
        """The files that results.json rests on, and that are no longer as they were."""
        current = partial(results_inputs, self.folder, self.audit)
        changed = changed_inputs(self.results.inputs, current)
        if self.results.settings != self.settings:
            changed.append("params.yaml")
        return changed

    def _stale_results(self) -> list[str]:
        if not checksum_matches(self.folder.results):
            return ["results.json was edited after it was written."]
        # A prompt's text is part of the audit's own hash.
        prompts = {harness.system_prompt_file for _, harness in self.audit.harness}
        changed = [name for name in self.changed_since_fit if name not in prompts]
        return [f"results.json is older than a change to {', '.join(changed)}."] if changed else []

    @property
    def _scores_match_audit(self) -> bool:
        expected = scores_hash(self.folder.name, self.audit)
        return set(self.scores.get(HASH_COLUMN, [])) == {expected}


def read_outputs(folder: AuditFolder) -> AuditOutputs:
    """A fitted audit, current or not: `stale` says which."""
    return AuditFiles(folder).outputs()


def read_as_run(folder: AuditFolder) -> AuditOutputs:
    """An audit to compare with.

    Its outputs must agree with one another, and audit.yaml with them, but the files that it shares
    with other audits may have moved on: `changed_since` then names them.
    """
    files = AuditFiles(folder)
    outputs = files.as_run(files.outputs())
    if outputs.stale:
        problems = " ".join(outputs.stale)
        raise RuleError(
            f"{folder.name} is out of date. {problems}\nRun `evalgap run {folder.name}`."
        )
    return outputs


def read_earlier(folder: AuditFolder) -> AuditOutputs:
    """The audit that a mitigation names. Only its outputs' agreement with one another matters."""
    files = AuditFiles(folder)
    if not outputs_agree(folder, files.results):
        raise InputError(
            f"The results of the earlier audit {folder.name} do not match its scores.\n"
            f"Run `evalgap run {folder.name}`, or restore audits/{folder.name}/out from git."
        )
    # Its systems' code may be gone by now, so the rules for an audit that is to run do not apply.
    audit = with_settling_as_drawn(folder, with_digests(read_audit(folder.spec), folder.path))
    return AuditOutputs(audit, files.scores, files.measures, files.results)


def read_measures(folder: AuditFolder) -> Measures | None:
    return read_record(folder.measures, Measures) if folder.measures.exists() else None


def outputs_agree(folder: AuditFolder, results: Results) -> bool:
    """Whether results.json is unedited, and comes from this scores.csv and measures.json."""
    sources = (folder.scores, folder.measures)
    return checksum_matches(folder.results) and all(
        path.exists() and results.inputs.get(path.name) == file_digest(path) for path in sources
    )


def scores_are_current(folder: AuditFolder) -> bool:
    """Whether the stages that need a key have nothing left to do."""
    if not (folder.scores.exists() and folder.measures.exists()):
        return False
    return not AuditFiles(folder).stale_scores()


def require_unedited_scores(folder: AuditFolder) -> None:
    scores = folder.made_by(folder.scores, "grade")
    if not (scores_checksum_matches(scores) or measures_vouch_for_scores(folder)):
        raise RuleError(
            f"audits/{folder.name}/out/scores.csv is not as `grade` wrote it.\nRun `evalgap grade "
            f"{folder.name}`, which calls no system. To correct a grade, use `evalgap labels set`."
        )


def _read_labels(folder: AuditFolder, first_system: str = "") -> list[Decision]:
    return [*old_labels(folder, first_system), *read_decisions(folder.label_saves)]


def _is_their_draw(draw: Draw, scores: pd.DataFrame, measures: Measures) -> bool:
    at_draw = (draw.id, draw.drawn_on, Criteria.from_stored(draw.criteria, draw.tolerances))
    measured = (measures.draw, measures.drawn_on, Criteria.from_stored(measures.criteria))
    if at_draw != measured or REGRESSION not in scores:
        return False
    drawn = {(pin.workload, pin.id, pin.regression) for pin in draw.probes}
    scored = zip(scores["workload"], scores["probe"], scores[REGRESSION] == "1", strict=True)
    return drawn == set(scored)
