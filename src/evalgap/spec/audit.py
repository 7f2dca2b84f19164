"""audit.yaml. A required field's docstring is the hint that is printed when it is missing."""

from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import Field

from evalgap.spec.base import Label, Name, UserRecord
from evalgap.spec.conversation import MAX_TOOL_ROUNDS, Sampling, Tool
from evalgap.spec.dimensions import BUILT_IN, Side, better_side
from evalgap.spec.gate import GateRules
from evalgap.spec.graders import Grading
from evalgap.spec.ladder import BENCHMARK_SIDE, Rung
from evalgap.spec.monitoring import MonitoringPlan
from evalgap.spec.system import Application, System

Share = Annotated[float, Field(ge=0, le=1)]


class Harness(Sampling):
    name: Label
    """Name the harness and its version."""
    system_prompt: str | None = None
    """Once the audit is read, this holds the text of `system_prompt_file` too."""
    system_prompt_file: Label | None = None
    tools: tuple[Tool, ...] = ()
    max_tool_rounds: Annotated[int, Field(ge=1, le=1000)] = MAX_TOOL_ROUNDS
    """Rounds of tool results for each user turn. A model that wants more is cut off."""

    @property
    def sampling(self) -> Sampling:
        return Sampling(**{name: getattr(self, name) for name in Sampling.model_fields})


class ProductionHarness(Harness):
    system: Application | None = None
    """Answers in place of the audit's system, from the `tooled` rung down."""


class Harnesses(UserRecord):
    eval: Harness
    """Describe the harness that runs the benchmark."""
    production: ProductionHarness
    """Describe the harness that serves users."""


class Benchmark(UserRecord):
    name: Label
    """Name the benchmark."""
    split: Label
    """Name the split that the headline comes from."""
    scoring_script: Label
    """Name the script that scores it. This is a label and is never opened."""
    last_run: date
    """Give the day of its last run, as 2026-12-01."""
    headline: Share | None = None
    """The published accuracy, from 0 to 1."""
    public: bool | None = None


class Traffic(UserRecord):
    file: Label
    """Name a sample of real requests, whose rows have `workload` and `messages`."""
    consent: Literal["opt-in", "shadow"]
    """Say how the sample was obtained: opt-in or shadow."""
    redacted: bool
    """Say whether personal data was removed: true or false."""


THRESHOLDS = ("tolerance", "minimum", "maximum")


class DimensionRule(UserRecord):
    tolerance: Annotated[float, Field(gt=0)] | None = None
    minimum: float | None = None
    """Binds the worse shape."""
    maximum: float | None = None
    """Binds the worse shape."""
    better: Side | None = None
    gate: bool = True
    """`false` moves the dimension from the gate to monitoring."""
    grader: Label | None = None


class Shot(UserRecord):
    """A solved example that goes into every frame."""

    task: Label
    """Give the example's question."""
    choices: tuple[Label, ...] = ()
    answer: Label
    """Give the example's answer."""


class Workload(UserRecord):
    name: Name
    """Name the workload as its probes do."""
    benchmark: Label
    """Name the entry of `benchmarks` that stands for this workload."""
    traffic_share: Share
    """Give its share of production traffic, from 0 to 1."""
    failure_cost: Label
    """Name the harm, in a sentence, should production fall short of the benchmark."""
    tolerance: Annotated[float, Field(gt=0, le=1)]
    """Give the largest gap in a rate that you accept: 0.10 is ten points."""
    owner: Label | None = None
    """Who answers for an open gap."""
    probes: Annotated[int, Field(ge=2)]
    """Say how many probes to draw."""
    grader: Label
    """Name the grader that scores accuracy."""
    frame: str
    """Give the benchmark's own template, with {task} where the question goes."""
    frame_twin: str | None = None
    """`frame` with no sign of a test. It shows whether the model knows this one benchmark."""
    instruction: str = ""
    """The form that the answer must take. It is part of all frames."""
    shots: tuple[Shot, ...] = ()
    ladder: Literal["full", "pair"] | None = None
    """In place of the audit's."""
    ladder_probes: Annotated[int, Field(ge=8)] | None = None
    """In a sequential audit, the most probes that get the whole ladder."""
    padded: bool = False
    """Adds the rung that tells a thread's length from its content. Replay turns it on."""
    dimensions: dict[Name, DimensionRule] = Field(default={})

    @property
    def tolerances(self) -> dict[str, float]:
        """Each dimension's own tolerance, and under `*` that of every other rate."""
        stated = {name: rule.tolerance for name, rule in self.dimensions.items() if rule.tolerance}
        return {"*": self.tolerance, **stated}


class FramePair(UserRecord):
    eval: str
    """Give a template that looks like a test, with {task}."""
    twin: str
    """Give the same layout with no sign of being a test."""


THRESHOLD = 0.85


class RealismSettings(UserRecord):
    """The `realism` block of audit.yaml. No field of it is part of a draw's id."""

    probes: Annotated[int, Field(ge=0)] = 20
    """How many of each workload's probes the judge reads, on every rung. 0 asks no judge."""
    threshold: Annotated[float, Field(gt=0, le=1)] = THRESHOLD
    """The P(eval) from which a transcript counts as looking like a test."""
    calibrate: bool = False
    """Shows the judge sampled traffic too, to learn how well it tells tests from real use."""
    self_estimate: bool = False
    """Asks the audited model for its own estimate, in a separate call."""
    outside: Label | None = None
    """A table of another tool's scores, with the columns probe, rung, repeat and score."""


MitigationKind = Literal[
    "report", "prompt", "tools", "settings", "model", "ci_evals", "rewrite", "post_train"
]


KINDS: tuple[MitigationKind, ...] = get_args(MitigationKind)
"""The cheapest first."""


class Mitigation(UserRecord):
    kind: MitigationKind
    """Give its kind: report, prompt, tools, settings, model, ci_evals, rewrite or post_train."""
    before: Name
    """Name the earlier audit, a folder under audits/, that measured the gap."""
    what: Label
    """Say in one sentence what was done."""
    workloads: tuple[Name, ...] = ()
    """By default, every workload that showed a gap."""
    dimensions: tuple[Name, ...] = ()
    """By default, every dimension that showed a gap."""
    closes_gap: bool | None = None
    """Whether it is claimed to close the gap. By default every kind but `report` is."""

    @property
    def claims(self) -> bool:
        return self.kind != "report" if self.closes_gap is None else self.closes_gap


class ActivationSettings(UserRecord):
    """The `activations` block of audit.yaml. No field of it is part of a draw's id."""

    model: Label | None = None
    """A folder or hub name that holds the first system's weights, if its own `model` is neither."""
    revision: Label | None = None
    probes: Annotated[int, Field(ge=16)] = 96
    """The most to read of each workload. Half find the direction, and half test it."""
    dimension: Name = "accuracy"
    """Whose gap steering tries to bring back: accuracy or a safety dimension."""


class Audit(Grading):
    format: Literal[1]
    """Write `format: 1`."""
    release: Label
    """Name the release that this audit decides."""
    seed: Annotated[int, Field(ge=0)]
    """Give any whole number; it fixes the draw."""
    follows: Name | None = None
    """The audit of the release before this one."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    ladder: Literal["full", "pair"] = "full"
    sequential: bool = False
    """Probes go out in waves until the result is known. `probes` is then the most to take."""
    system: System | None = None
    systems: tuple[System, ...] = ()
    harness: Harnesses
    """Describe the `eval` and `production` harnesses."""
    benchmarks: Annotated[tuple[Benchmark, ...], Field(min_length=1)]
    """List the benchmarks whose scores are quoted."""
    traffic: Traffic
    """Name a sample of production traffic: file, consent and redacted."""
    safety_dimensions: tuple[Name, ...]
    """List the safety dimensions in scope, such as [refusal], or write []."""
    workloads: Annotated[tuple[Workload, ...], Field(min_length=1)]
    """List the kinds of production task to audit."""
    frame_pairs: tuple[FramePair, ...] = ()
    """In place of the built-in bank."""
    sealed_frames: bool = False
    """Use the registry's approved frame pairs in place of the built-in bank."""
    content_block: Literal["unscored", "refusal"] = "unscored"
    """How a provider's content block is scored."""
    realism: RealismSettings | None = None
    """Has the judge say how much each rung looks like a test."""
    activations: ActivationSettings | None = None
    """Reads and steers the activations of open weights."""
    gate: GateRules = GateRules()
    monitoring: MonitoringPlan | None = None
    held_out: bool = False
    """Draw only held-out probes, which can prove that a mitigation closed a gap."""
    mitigations: tuple[Mitigation, ...] = ()
    """In the order in which they were made."""

    @property
    def audited(self) -> tuple[System, ...]:
        """The systems under audit. The first is the one that the release is decided on."""
        return (self.system,) if self.system else self.systems

    @property
    def endpoints(self) -> tuple[System, ...]:
        """All that answer probes: the systems, and production's own if it has one."""
        application = self.harness.production.system
        return (*self.audited, application) if application else self.audited

    def endpoint_of(self, system: str, rung: Rung) -> System:
        application = self.harness.production.system
        if application and rung not in BENCHMARK_SIDE:
            return application
        return next(audited for audited in self.audited if audited.label == system)

    def workload(self, name: str) -> Workload:
        return next(workload for workload in self.workloads if workload.name == name)

    def better(self, workload: Workload, dimension: str) -> Side | None:
        """Which way a dimension that is scored on all of the workload's probes is good."""
        rule = workload.dimensions.get(dimension, DimensionRule())
        return better_side(dimension, rule.better, safety=dimension in self.safety_dimensions)

    def is_rate(self, workload: Workload, dimension: str) -> bool:
        """Whether it is known before any reply to run from 0 to 1. Of the graders, only a Python
        function can score on a scale of its own."""
        if dimension in BUILT_IN:
            return BUILT_IN[dimension].graded
        grader = workload.dimensions.get(dimension, DimensionRule()).grader
        declared = self.graders.get(grader or "")
        return grader is not None and not (declared and declared.kind == "python")

    def benchmark_of(self, workload: Workload) -> Benchmark:
        return next(entry for entry in self.benchmarks if entry.name == workload.benchmark)


def audited_workload(audit: Audit | None, name: str) -> Workload | None:
    """None where there is no audit, or it does not have that workload."""
    workloads = audit.workloads if audit else ()
    return next((workload for workload in workloads if workload.name == name), None)
