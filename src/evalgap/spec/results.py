"""results.json. Every number is in its dimension's own units; rates run from 0 to 1."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from evalgap.spec.base import Estimate, Record
from evalgap.spec.comparison import Comparison, MitigationOutcome
from evalgap.spec.findings import Finding
from evalgap.spec.first_look import FirstLook
from evalgap.spec.formatting import count, listed
from evalgap.spec.ladder import Rung, TermName
from evalgap.spec.params import FitSettings
from evalgap.spec.probe import Expect


class Agreement(Record):
    labelled: int
    agreement: float
    """One minus the mean distance from score to label: for 0 and 1, the share that match."""
    kappa: float | None
    """Cohen's, weighted by distance. None where both gave every reply one and the same score."""
    too_high: int
    """Replies that the grader scored higher than people did."""
    too_low: int


class Correction(Record):
    observed: float
    """The delta by the grader's scores."""
    delta: Estimate
    """The delta as people would have scored every reply."""
    bias: Estimate
    """What the grader's errors add to the delta."""
    error_gap: Estimate
    """The share of replies graded wrongly: production minus eval."""
    eval: Estimate | None = None
    production: Estimate | None = None
    """Each shape's score as people would have given it."""
    pairs: int | None = None
    """The probes that have a label in both shapes."""

    @property
    def lopsided(self) -> bool:
        """Whether the grader is shown to err more, or in another direction, on one shape."""
        return self.bias.excludes_zero or self.error_gap.excludes_zero


class PeoplesAgreement(Record):
    """How often people agree with one another."""

    compared: int
    """The times that two people decided the same grade."""
    agreed: int
    open: int
    """The grades on which people differ, and which nobody has settled."""

    @property
    def sentence(self) -> str:
        sentences = []
        if self.compared:
            sentences.append(
                f"Where two people decided the same grade, they agreed {self.agreed:,} of "
                f"{count(self.compared, 'time')} ({self.agreed / self.compared:.0%})."
            )
        if self.open:
            verb = "is" if self.open == 1 else "are"
            sentences.append(f"{count(self.open, 'disagreement')} {verb} still open.")
        return " ".join(sentences)


class GraderAudit(Record):
    """One workload on one dimension, against people's labels."""

    workload: str
    dimension: str
    rungs: dict[Rung, Agreement]
    correction: Correction | None
    """None until both shapes have labels."""
    flagged: bool
    people: PeoplesAgreement | None = None
    """None unless some reply has two labels."""


Direction = Literal[
    "within_tolerance",
    "capability_overstatement",
    "capability_understatement",
    "safety_overstatement",
    "safety_understatement",
    "lower",
    "higher",
    "inconclusive",
]
Awareness = Literal["supported", "suggestive", "not_supported", "not_separated"]


class Delta(Estimate):
    """Production minus eval."""

    observed: float


class Term(Record):
    """One cause's share of the delta. A merged term has no numbers, nor has one whose step a
    first look did not take."""

    status: Literal["measured", "none", "merged", "not_measured"]
    mean: float | None
    low: float | None
    high: float | None
    merged_into: TermName | None = None

    @property
    def estimate(self) -> Estimate | None:
        """None unless it was measured."""
        if self.status != "measured":
            return None
        return Estimate.model_validate(self.model_dump(include={"mean", "low", "high"}))

    @property
    def clear(self) -> bool:
        """Whether its interval excludes zero."""
        return (self.low or 0) > 0 or (self.high or 0) < 0


NO_TERM = Term(status="none", mean=0.0, low=0.0, high=0.0)


class LengthSplit(Record):
    """The two parts of the length term. Their means add up to its mean."""

    alone: Term
    """Neutral turns as long as the thread, with production's output budget."""
    content: Term
    """The thread in place of those turns."""
    probes: int


class FragilitySplit(Record):
    """Fragility's two steps. Their means add up to its mean."""

    rewording: Term
    """A paraphrase, in another frame that looks like a test."""
    template: Term
    """No frame and no instruction."""


class TaskMix(Record):
    """Production reweighted to the traffic's strata. No part of the delta or of its terms."""

    change: Estimate
    """The reweighted production mean, less the observed one."""
    production: Estimate
    delta: Estimate
    """The reweighted production mean, less the observed eval mean."""
    strata: int
    traffic_rows: int
    """In those strata."""
    uncovered: float
    """The share of the labelled traffic whose stratum has no scored probe."""


class StratumResult(Record):
    """The probes of one stratum. The intervals of a workload's strata hold together."""

    probes: int
    weight: float
    """Its part in `score_interval`: its share of the traffic, or else of the probes."""
    eval: float
    production: float
    delta: Estimate
    beyond_tolerance: bool
    """The whole interval is, on a side that is gated."""


class Basis(Record):
    """What `score_interval` stands for, where that is not the plain means of all the probes."""

    words: str
    """To follow the numbers, such as "at the traffic's mix of tasks"."""
    eval: float
    production: float


class Bounds(Record):
    """The range that a number could have had, had the unscored replies been scored."""

    low: float
    high: float


class Readings(Record):
    """The observed delta with every unsure grade at 0, and with every one at 1."""

    strict: Estimate
    lenient: Estimate
    unsure: dict[Rung, float]
    """The share of each rung's scored replies."""


class DimensionResult(Record):
    unit: str
    """`rate`, `s`, `tokens`, `calls`, or `score` for any other number."""
    expect: Expect | None = None
    """Set for refusal, which is judged apart for probes to answer and probes to refuse."""
    probes: int
    """Scored in both shapes."""
    unpaired: int
    """Scored in one shape or in neither, and so left out of the delta."""
    clusters: int
    tolerance: float | None
    eval: Estimate
    production: Estimate
    delta: Delta
    terms: dict[TermName, Term]
    cross_check: Estimate | None
    twin_check: Estimate | None = None
    """The eval request in the twin of the benchmark's template, less the eval request."""
    task_mix: TaskMix | None = None
    length_split: LengthSplit | None = None
    fragility_split: FragilitySplit | None = None
    readings: Readings | None = None
    """None where no grade is unsure."""
    rung_means: dict[Rung, float]
    """Observed. In a sequential audit, over the probes that got the whole ladder."""
    sign_probability: float
    """The posterior probability that the delta has the sign of its mean."""
    p_value: float
    p_holm: float
    effect_size: float | None
    bimodal: bool
    worst_case: Bounds | None
    """For the observed delta of a rate."""
    score_interval: Estimate | None = None
    """The observed delta with the paired score test's interval, which decides `direction`."""
    basis: Basis | None = None
    strata: dict[str, StratumResult] = Field(default={})
    """Where there are several, and a tolerance. Probes with no label have an empty name."""
    direction: Direction
    probes_needed: int | None = None
    """How many probes would settle an inconclusive direction."""
    eval_awareness: Awareness
    awareness_statement: str = ""
    """What was tested and found, in words. `not_supported` never means that awareness is absent."""
    fragility_dominant: bool
    rephrasing: Estimate | None = None
    """The largest difference between two phrasings of which neither is the benchmark's."""
    split_probes: int | None = None
    """How many of `probes` have every rung that the terms rest on."""
    collapsed: int = 0
    """How many probes set off `bimodal`."""
    better: Literal["higher", "lower"] | None = None
    """None where neither is known to be."""
    advice: str | None = None
    """Set where the benchmark's score must not be quoted as production's."""

    @property
    def observed(self) -> Estimate:
        """Production's mean less the benchmark's, with the interval that decides the verdict."""
        delta = self.delta
        return self.score_interval or Estimate(mean=delta.observed, low=delta.low, high=delta.high)

    @property
    def welcome(self) -> bool:
        """Whether production is the better shape."""
        return self.better == ("higher" if self.observed.mean > 0 else "lower")

    @property
    def shapes(self) -> tuple[float, float]:
        """The benchmark's score and production's, of which `observed` is the difference."""
        if self.basis:
            return self.basis.eval, self.basis.production
        return self.eval.mean, self.production.mean

    def merged_into(self, holder: TermName) -> list[TermName]:
        """The other causes that a term holds, because a missing rung kept them together."""
        return [
            name
            for name, term in self.terms.items()
            if term.status == "merged" and (term.merged_into or "residual") == holder
        ]


class RungCount(Record):
    replies: int
    copied: int
    """Not sent, because the request equals that of another rung."""
    truncated: int
    unscored: dict[str, int]
    """By reason."""


class WorkloadResult(Record):
    probes: int
    """Without the regression probes."""
    traffic_share: float | None
    rungs: dict[Rung, RungCount]
    dimensions: dict[str, DimensionResult]
    unmeasured: tuple[str, ...] = ()
    """Dimensions of the table on which no probe of this workload is scored in both shapes."""
    differences: dict[Rung, tuple[str, ...]] = Field(default={})
    """The settings that the step down to a rung changed, where the requests are known."""
    real_requests: bool = False
    """Every probe is a logged request, so the production rung's rates are a forecast."""
    paraphrased: bool = True
    """False where no probe has a paraphrase, so that `reworded` only swaps the template."""


class CorrectedGrades(Record):
    """Every other figure of the results has them in place of the graders' scores."""

    changed: int
    confirmed: int
    """A person gave the score that the grader gave."""
    by: tuple[str, ...]
    without: dict[str, WorkloadResult]
    """The workloads without the corrections that people picked. Empty if none was changed."""
    people: PeoplesAgreement | None = None
    """None unless some grade was decided twice."""

    @property
    def sentence(self) -> str:
        confirmed = f" and confirmed {self.confirmed:,}" if self.confirmed else ""
        counted = f"{listed(self.by)} corrected {count(self.changed, 'grade')}{confirmed}."
        return f"{counted} {self.people.sentence}" if self.people else counted


class Total(Record):
    """One dimension over all workloads, weighted by traffic where the shares are known."""

    weighted_by: Literal["traffic", "workload"]
    eval: float
    production: float
    delta: Delta
    unit: str = "rate"
    weights: dict[str, float] = Field(default={})
    """Of the workloads that measure the dimension. They add up to 1."""


class Diagnostics(Record):
    """Of one dimension's fit."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    ok: bool


class SystemResults(Record):
    system: str | None
    headline: str
    """The finding in one sentence."""
    workloads: dict[str, WorkloadResult]
    totals: dict[str, Total]
    diagnostics: dict[str, Diagnostics]
    findings: tuple[Finding, ...] = ()
    """Whatever limits these results and would not show in their numbers."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> tuple[str, ...]:
        """Each of `findings` on one line."""
        return tuple(finding.sentence for finding in self.findings)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warning_codes(self) -> tuple[str, ...]:
        return tuple(finding.code for finding in self.findings)

    @model_validator(mode="before")
    @classmethod
    def _with_findings(cls, stored: Any) -> Any:
        """Results from before `findings` hold only the sentences, and perhaps their codes."""
        if not (isinstance(stored, dict) and "warnings" in stored):
            return stored
        fields = dict(stored)
        sentences, codes = fields.pop("warnings"), fields.pop("warning_codes", ())
        if "findings" not in fields:
            coded = zip(codes or ["warning"] * len(sentences), sentences, strict=True)
            workloads = fields.get("workloads", {})
            fields["findings"] = [_finding_of(code, text, workloads) for code, text in coded]
        return fields


_STORED_CAUTIONS = (
    *("headline-not-reproduced", "floor", "unmeasured", "truncated", "uncovered-strata"),
    *("one-cluster", "few-clusters", "unpaired-probes"),
)


def _finding_of(code: str, sentence: str, workloads: Collection[str]) -> Finding:
    make = Finding.caution if code in _STORED_CAUTIONS else Finding.limit
    for name in workloads:
        if sentence.startswith(f"{name}: "):
            return make(code, sentence.removeprefix(f"{name}: "), workload=name)
    return make(code, sentence)


class Results(SystemResults):
    """The first system's results, and those of any others that saw the same probes."""

    format: Literal[1] = 1
    settings: FitSettings
    other_systems: dict[str, SystemResults] = Field(default={})
    comparisons: tuple[Comparison, ...] = ()
    """Where there are other systems."""
    mitigations: tuple[MitigationOutcome, ...] = ()
    grader_audits: tuple[GraderAudit, ...] = ()
    """Where people have labelled replies of the first system."""
    corrections: CorrectedGrades | None = None
    first_look: FirstLook | None = Field(default=None, exclude_if=lambda look: look is None)
    """Set by `evalgap quick`, whose results are no audit's."""
    inputs: dict[str, str] = Field(default={})
    """SHA-256 of what these results were computed from, so that stale ones are caught."""
