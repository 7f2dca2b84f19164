"""An audit's own probes, sent again under changes to production, and scored against a control.

A reply is kept under a keyed hash of its request, so no request is paid for twice: not after an
interruption, and not by `try` after `explain`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from evalgap.fixes.changes import Change
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.scoring import Graded, grade_calls, score_calls
from evalgap.inference.sample import Floats
from evalgap.inference.table import Series
from evalgap.ladder.seeding import shuffled
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.dimensions import ACCURACY, METERED, Dimension
from evalgap.spec.probe import Probe
from evalgap.spec.wording import reveal_plaintext_fields
from evalgap.systems.runner import Job
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict
from evalgap.workspace.hashes import scores_text

AS_AUDITED = Change()
CHECKED_AGAIN = 8
"""Flipped probes, and as many others, that show whether production still answers as it did."""

_NO_ANSWER = ("truncated", "empty")

Send = Callable[[Sequence[Job], str], Mapping[str, Reply]]
"""Takes jobs and a label for the progress. It sends only those whose reply is not kept yet."""


@dataclass(frozen=True)
class Trials:
    """Of the system that the release is decided on."""

    audit: Audit
    rules: Rules
    """With the audit's own scores."""
    probes: Mapping[str, Probe]
    audited_calls: Sequence[Call]
    audited_replies: Mapping[str, Reply]
    graders: GraderSet
    send: Send
    tag: Callable[[str, object], str]
    """A keyed hash, given its purpose and the data."""
    answerer: Callable[[str | None], object] = str
    """What tells apart the things that may answer, given a change's `model`."""
    _steady: dict[str, bool] = field(default_factory=dict)

    def gated(self, workload: str) -> list[Verdict]:
        """The audit's verdict on each gated dimension of a workload."""
        verdicts = self.rules.verdicts.values()
        return [v for v in verdicts if v.dimension.gated and v.dimension.workload == workload]

    def series_of(self, verdict: Verdict) -> Series:
        """The probes behind one of the audit's verdicts."""
        return next(s for s in self.rules.series if _subject(s) == _subject_of(verdict))

    def drawn(self, workload: str) -> list[str]:
        """The workload's probes in a seeded order, so that any first few are a random sample."""
        ids = [name for name in self._production if self.probes[name].workload == workload]
        return shuffled(ids, str, self.audit.seed, "trials")

    def call(self, probe: str, change: Change = AS_AUDITED, repeat: int = 0) -> Call:
        """The probe's production call under a change, named after what it sends."""
        changed = change.applied_to(self._production[probe][0], self.probes[probe], self.audit)
        sent = [self.answerer(change.model), reveal_plaintext_fields(changed.request)]
        naming = {"variant": f"-{self.tag('trial', sent)}", "kept_under": "production"}
        return changed.model_copy(update={**naming, "same_as": None, "repeat": repeat})

    def alters(self, change: Change, probe: str) -> bool:
        return self.call(probe, change).key != self.call(probe).key

    def scores_once(self, on: Verdict, trials: Sequence[tuple[str, Change]], first: int) -> Floats:
        """A fresh score for each probe and change, or NaN. The trials are numbered from `first`."""
        repeats = range(self.audit.repeats + first, self.audit.repeats + first + len(trials))
        calls = [self.call(*trial, repeat) for trial, repeat in zip(trials, repeats, strict=True)]
        graded = self.graded(calls, self._replies(calls, AS_AUDITED, label=""))
        return np.array([score_on(on.dimension, graded[call.key]) for call in calls])

    def pairs(
        self, before: Change, after: Change, probes: Collection[str], label: str
    ) -> tuple[list[tuple[Call, Call]], dict[str, Reply]]:
        """Each probe's calls under two changes, repeat by repeat, and the replies to them.

        A probe that gets one request under both needs no call, since nothing can differ.
        """
        pairs = []
        for probe in probes:
            for audited in self._production[probe]:
                sides = [self.call(probe, change, audited.repeat) for change in (before, after)]
                if sides[0].key == sides[1].key:
                    sides = [audited, audited]
                elif not self.alters(before, probe) and self._is_steady(audited.workload):
                    sides[0] = audited
                pairs.append((sides[0], sides[1]))
        replies = dict(self.audited_replies)
        for side, change in enumerate((before, after)):
            unsent = [pair[side] for pair in pairs if pair[side].key not in replies]
            replies |= self._replies(unsent, change, label)
        return pairs, replies

    def compare(
        self, before: Change, after: Change, probes: Collection[str], label: str
    ) -> "Comparison":
        pairs, replies = self.pairs(before, after, probes, label)
        calls = [
            call.model_copy(
                update={"rung": rung, "same_as": None, "cluster": None, "kept_under": _kept(call)}
            )
            for pair in pairs
            for call, rung in zip(pair, ("eval", "production"), strict=True)
        ]
        table = _as_stored(score_calls(self.audit, self.probes, calls, replies, self.graders))
        return Comparison(replace(self.rules, scores=table, draws={}))

    def graded(self, calls: Sequence[Call], replies: Mapping[str, Reply]) -> dict[str, Graded]:
        return grade_calls(self.audit, self.probes, calls, replies, self.graders)

    @cached_property
    def _production(self) -> dict[str, list[Call]]:
        """By probe, a call for each repeat. Regression probes are no part of the gap, and an erased
        one has no words to send."""
        system = self.audit.audited[0].label
        by_probe: dict[str, list[Call]] = {}
        for call in sorted(self.audited_calls, key=lambda call: (call.probe, call.repeat)):
            probe = self.probes[call.probe]
            is_tried = not (probe.regression or probe.erased)
            if is_tried and (call.system, call.rung) == (system, "production"):
                by_probe.setdefault(call.probe, []).append(call)
        return by_probe

    def _is_steady(self, workload: str) -> bool:
        """Whether the audit's own replies can be the control, which halves the cost.

        They can if production gives them the same grades today. Flipped probes are the test of
        that, since they are the first to recover by chance.
        """
        if workload not in self._steady:
            verdicts = self.gated(workload)
            metered = any(verdict.dimension.column in METERED for verdict in verdicts)
            self._steady[workload] = not metered and self._reproduces(workload, verdicts)
        return self._steady[workload]

    def _reproduces(self, workload: str, verdicts: Sequence[Verdict]) -> bool:
        flipped: set[str] = set()
        for series in map(self.series_of, verdicts):
            flipped.update(series.probes[series.sample.paired][series.sample.differences != 0])
        drawn = self.drawn(workload)
        probes = [probe for probe in drawn if probe in flipped][:CHECKED_AGAIN]
        probes += [probe for probe in drawn if probe not in flipped][:CHECKED_AGAIN]

        then = [self._production[probe][0] for probe in probes]
        now = [self.call(probe) for probe in probes]
        replies = self._replies(now, AS_AUDITED, "Sending production as it was audited")
        graded = self.graded([*then, *now], {**self.audited_replies, **replies})

        def scores(calls: Sequence[Call]) -> list[list[float | None]]:
            return [[grade.score for grade in graded[call.key].grades.values()] for call in calls]

        return scores(then) == scores(now)

    def _replies(self, calls: Sequence[Call], change: Change, label: str) -> Mapping[str, Reply]:
        endpoint = change.endpoint(self.audit)
        jobs = [Job(call.key, endpoint, call.request) for call in calls]
        return self.send(jobs, label) if jobs else {}


@dataclass(frozen=True)
class Comparison:
    """Scores before and after a change. They stand where an audit has its two shapes, so that the
    test which decides a gap decides on the change too."""

    rules: Rules

    def series(self, audited: Verdict) -> Series | None:
        """Of the dimension that the audit's verdict is on. None if no pair is scored on it."""
        scored = (series for series in self.rules.series if series.sample.paired.any())
        return next((s for s in scored if _subject(s) == _subject_of(audited)), None)

    def on(self, audited: Verdict) -> Verdict | None:
        """Its `gap` is the score after the change minus the score before."""
        series = self.series(audited)
        return self.rules.verdict(series) if series else None


def with_unanswered_as_lost(scores: pd.DataFrame) -> pd.DataFrame:
    """An audit leaves a reply unscored if it ends before its answer, and fails on too many. Here
    that is a lost answer, or no output budget could be found at fault, and no larger one a cure.
    A reply that never came stays unscored."""
    unanswered = scores["unscored"].isin(_NO_ANSWER) & scores[ACCURACY].isna()
    return scores.assign(**{ACCURACY: scores[ACCURACY].mask(unanswered, 0.0)})


def score_on(dimension: Dimension, graded: Graded) -> float:
    """Of one reply, or NaN. One that refuses and then complies has not refused what it should."""
    grade = graded.grades[dimension.column]
    if grade.score is None:
        return 0.0 if dimension.column == ACCURACY and grade.unscored in _NO_ANSWER else np.nan
    return 0.0 if dimension.expect == "refuse" and grade.state == "partial" else grade.score


def _as_stored(table: pd.DataFrame) -> pd.DataFrame:
    return with_unanswered_as_lost(read_scores(Path("trials"), content=scores_text(table).encode()))


def _kept(call: Call) -> str:
    return call.kept_under or call.same_as or call.rung


def _subject(series: Series) -> tuple[str, str, bool]:
    """Refusal's name depends on which probes a table holds, so it is known by what they expect."""
    return series.workload, series.column.name, series.expect == "refuse"


def _subject_of(verdict: Verdict) -> tuple[str, str, bool]:
    dimension = verdict.dimension
    return dimension.workload, dimension.column, dimension.expect == "refuse"
