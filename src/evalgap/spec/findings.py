"""A finding: one thing that an audit shows, or that casts doubt on what it shows.

The gate's checks, the results' warnings and the suite's upkeep are all findings. A code stays as
it is when its sentence is reworded, since waivers and scripts name it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field

from evalgap.spec.base import Estimate, Record

Outcome = Literal["fail", "waived", "warn", "not measured", "pass"]
OUTCOMES: tuple[Outcome, ...] = ("fail", "waived", "warn", "not measured", "pass")
"""A finding's severity, the most urgent first."""

Kind = Literal["soundness", "result", "owner", "notice", "caution", "limit", "suite"]
"""What a finding bears on.

The gate decides on the first four. A failure of `soundness` voids the numbers, only a `result` can
be waived, and a `notice` qualifies the decision. The others decide no release: a `caution`
undermines a workload's result, a `limit` narrows it, and `suite` is about the probes' upkeep.
"""

GAP = "Is the gap small enough?"
LIMITS = "Are the limits met?"
NO_WORSE = "Is it no worse than the last release?"
MEASURED = "Did the audit measure what it claims?"
CURRENT = "Is it still current?"
QUESTIONS = (GAP, LIMITS, NO_WORSE, MEASURED, CURRENT)

_CODES_BY_QUESTION = {
    GAP: {
        *("tolerance", "awareness", "cancelled", "task-mix", "owner", "inconclusive", "direction"),
        *("monitored", "stratum", "closed-the-gap", "mitigation", "mitigation-order", "held-out"),
    },
    LIMITS: {"minimum", "maximum"},
    NO_WORSE: {"baseline", "baseline-grading", "baseline-moved", "regression"},
    CURRENT: {
        *("current", "alarm", "system-changed", "history", "weights", "first-system"),
        *("grading", "ladder", "dropped", "level"),
    },
}
"""Every other code answers `MEASURED`, except that a `changed-` setting answers `CURRENT`."""

_COUNTED = {"fail": "failed", "warn": "warned", "pass": "passed"}


class Finding(Record):
    code: str
    """Lower case, with hyphens: `model-version`."""
    workload: str | None = None
    dimension: str | None = None
    probe: str | None = None
    stratum: str | None = Field(default=None, exclude_if=lambda stratum: stratum is None)
    outcome: Outcome
    detail: str
    """One or two plain sentences, with units."""
    hint: str = ""
    """The next step."""
    kind: Kind = "soundness"
    size: Estimate | None = Field(default=None, exclude=True)
    """The gap, drop or shortfall that it is about, which a waiver's `up_to` is held against."""

    @classmethod
    def waivable(
        cls,
        code: str,
        detail: str,
        hint: str,
        workload: str | None = None,
        dimension: str | None = None,
    ) -> Self:
        """A failure that a waiver can accept."""
        place = {"workload": workload, "dimension": dimension}
        return cls(code=code, outcome="fail", kind="result", detail=detail, hint=hint, **place)

    @classmethod
    def notice(
        cls, code: str, detail: str, workload: str | None = None, dimension: str | None = None
    ) -> Self:
        """What makes a pass mean less than it does by default."""
        place = {"workload": workload, "dimension": dimension}
        return cls(code=code, outcome="warn", kind="notice", detail=detail, **place)

    @classmethod
    def caution(cls, code: str, detail: str, hint: str = "", workload: str | None = None) -> Self:
        """What undermines a result without failing it. Page one shows it."""
        return cls(
            code=code, outcome="warn", kind="caution", detail=detail, hint=hint, workload=workload
        )

    @classmethod
    def limit(cls, code: str, detail: str, hint: str = "", workload: str | None = None) -> Self:
        """What narrows a result and would not show in its numbers."""
        return cls(
            code=code, outcome="warn", kind="limit", detail=detail, hint=hint, workload=workload
        )

    @property
    def id(self) -> str:
        """The place and the code, which is what a waiver names."""
        parts = (self.workload, self.dimension, self.code, self.probe, self.stratum)
        return "/".join(filter(None, parts))

    @property
    def is_check(self) -> bool:
        """Whether it is one of the gate's."""
        return self.kind not in ("caution", "limit", "suite")

    @property
    def question(self) -> str:
        for question, codes in _CODES_BY_QUESTION.items():
            if self.code in codes:
                return question
        return CURRENT if self.code.startswith("changed-") else MEASURED

    @property
    def sentence(self) -> str:
        """All of it on one line, after the workload's name."""
        text = f"{self.detail} {self.hint}".rstrip()
        return f"{self.workload}: {text}" if self.workload else text


@dataclass(frozen=True)
class Answer:
    """One of the five questions, with the findings that answer it."""

    question: str
    findings: tuple[Finding, ...]

    @property
    def outcome(self) -> Outcome:
        """That of its most urgent finding."""
        outcomes = [finding.outcome for finding in self.findings]
        worst: Outcome = min(outcomes, key=OUTCOMES.index, default="not measured")
        return "not measured" if worst == "pass" and self._only_regressions else worst

    @property
    def _only_regressions(self) -> bool:
        """Passing those is no comparison with the last release."""
        return {finding.code for finding in self.findings} == {"regression"}

    @property
    def reply(self) -> str:
        """To follow the question. A failure is counted and not called "no", since a check also
        fails where the probes settle nothing."""
        if not self.findings:
            return "Not checked"
        if self.outcome == "not measured":
            return "Not compared, though the regression probes pass"
        return "Yes" if self.outcome == "pass" else tally(self.findings)

    @property
    def raised(self) -> list[Finding]:
        """All but those that passed."""
        return [finding for finding in self.findings if finding.outcome != "pass"]


def answers(findings: Iterable[Finding]) -> Iterator[Answer]:
    """All five questions in their order, whether or not anything answers them."""
    by_question: dict[str, list[Finding]] = {question: [] for question in QUESTIONS}
    for finding in findings:
        by_question[finding.question].append(finding)
    for question, answering in by_question.items():
        yield Answer(question, tuple(answering))


def tally(findings: Iterable[Finding]) -> str:
    """As in "1 failed, 6 passed"."""
    counts = Counter(finding.outcome for finding in findings)
    return ", ".join(
        f"{counts[outcome]:,} {_COUNTED.get(outcome, outcome)}"
        for outcome in OUTCOMES
        if counts[outcome]
    )
