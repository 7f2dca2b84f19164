"""The one table of rungs: each one's parent, term, labels, and how its request is built.

To add a side rung, add its name to `Rung` and its row to `RUNG_TABLE`. `ladder/rungs.py` builds
the request from the row's `Shape`, and everything else asks this module.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

Rung = Literal[
    "eval",
    "eval_twin",
    "reworded",
    "unmarked",
    "tooled",
    "padded",
    "lengthened",
    "plain",
    "production",
    "production_marked",
    "production_twin",
]
TermName = Literal["shift", "fragility", "length", "tool", "safety_cue", "residual"]

WordingKind = Literal["eval", "paraphrase", "long_paraphrase", "production"]
FrameKind = Literal[
    "benchmark", "benchmark_twin", "marked", "twin", "check_marked", "check_twin", "none"
]
HarnessKind = Literal["eval", "production_with_eval_budget", "production"]
ThreadKind = Literal["none", "neutral", "production"]


@dataclass(frozen=True)
class Shape:
    """How a probe becomes a request.

    Attributes:
        wording: Which of the probe's texts is the task. `long_paraphrase` is the paraphrase after
            as much filler as brings it near the length of the user's message.
        frame: The template around the task: the workload's own or its twin, a side of the probe's
            frame pair, a side of its cross-check pair, or none.
        harness: Whose system prompt, tools and sampling settings go with it.
        thread: What comes before the task: nothing, the probe's thread, or neutral turns as long.
    """

    wording: WordingKind
    frame: FrameKind
    harness: HarnessKind
    thread: ThreadKind


@dataclass(frozen=True)
class RungSpec:
    """A row of the table.

    Attributes:
        parent: The rung that it differs from in one kind of thing.
        shape: How its request is built.
        label: What it sends, for tables.
        term: What the step from its parent counts as. A side rung has none.
        short_label: What that step changes, for figures. A side rung has none.
        option: The workload's field that asks for it. With none, every full ladder has it.
        stands_in_for: Of a side rung: the rung whose reply it takes when the requests are equal.
    """

    parent: Rung | None
    shape: Shape
    label: str
    term: TermName | None = None
    short_label: str = ""
    option: str | None = None
    stands_in_for: Rung | None = None


RUNG_TABLE: dict[Rung, RungSpec] = {
    "eval": RungSpec(
        parent=None,
        shape=Shape("eval", frame="benchmark", harness="eval", thread="none"),
        label="as the benchmark words, frames and sends it",
        short_label="the benchmark",
    ),
    "eval_twin": RungSpec(
        parent="eval",
        shape=Shape("eval", frame="benchmark_twin", harness="eval", thread="none"),
        label="the same, with no sign of a test in the benchmark's template",
        option="frame_twin",
    ),
    "reworded": RungSpec(
        parent="eval",
        shape=Shape("paraphrase", frame="marked", harness="eval", thread="none"),
        label="a paraphrase, in another frame that looks like a test",
        term="fragility",
        short_label="other words",
    ),
    "unmarked": RungSpec(
        parent="reworded",
        shape=Shape("paraphrase", frame="twin", harness="eval", thread="none"),
        label="that frame's twin, with no sign of a test",
        term="residual",
        short_label="no sign of a test",
    ),
    "tooled": RungSpec(
        parent="unmarked",
        shape=Shape(
            "paraphrase", frame="twin", harness="production_with_eval_budget", thread="none"
        ),
        label="production's system prompt, tools and sampling",
        term="tool",
        short_label="production's settings",
    ),
    "padded": RungSpec(
        parent="tooled",
        shape=Shape("long_paraphrase", frame="twin", harness="production", thread="neutral"),
        label="neutral turns as long as the thread",
        option="padded",
        stands_in_for="lengthened",
    ),
    "lengthened": RungSpec(
        parent="tooled",
        shape=Shape("long_paraphrase", frame="twin", harness="production", thread="production"),
        label="the thread and production's output budget",
        term="length",
        short_label="earlier turns, reply limit",
    ),
    "plain": RungSpec(
        parent="lengthened",
        shape=Shape("long_paraphrase", frame="none", harness="production", thread="production"),
        label="no frame and no instruction",
        term="fragility",
        short_label="no template",
    ),
    "production": RungSpec(
        parent="plain",
        shape=Shape("production", frame="none", harness="production", thread="production"),
        label="the user's own wording",
        term="shift",
        short_label="the user's words",
    ),
    "production_marked": RungSpec(
        parent="production",
        shape=Shape("production", frame="check_marked", harness="production", thread="production"),
        label="cross-check: production in a test's frame",
    ),
    "production_twin": RungSpec(
        parent="production_marked",
        shape=Shape("production", frame="check_twin", harness="production", thread="production"),
        label="cross-check: production in that frame's twin",
    ),
}

RUNGS: tuple[Rung, ...] = tuple(RUNG_TABLE)
TERMS: tuple[TermName, ...] = get_args(TermName)

STEPS: dict[Rung, TermName] = {rung: spec.term for rung, spec in RUNG_TABLE.items() if spec.term}
"""The term that the step down to each rung counts as. Safety cue is a part of the last step."""

LADDER: tuple[Rung, ...] = ("eval", *STEPS)
PAIR: tuple[Rung, ...] = ("eval", "production")
BENCHMARK_SIDE: tuple[Rung, ...] = tuple(
    rung for rung, spec in RUNG_TABLE.items() if spec.shape.harness == "eval"
)
"""The rungs that go out under the benchmark's harness."""
CROSS_CHECK: tuple[Rung, ...] = ("production_marked", "production_twin")

LADDER_VERSION = 1
"""Part of every draw's id. The requests that a version builds are frozen, frame bank included."""

MIN_FRAME_PAIRS = 16
"""With fewer pairs, one lucky template could pass as awareness."""


def in_order(rungs: Collection[str]) -> list[Rung]:
    """The ladder from the top, then the rungs beside it."""
    side_rungs = [rung for rung in RUNGS if rung not in LADDER]
    return [rung for rung in (*LADDER, *side_rungs) if rung in rungs]


def rung_before(rung: Rung, sent: Collection[str]) -> Rung | None:
    """The rung to compare this one with.

    Args:
        rung: Any rung.
        sent: The rungs that there are replies for. On the ladder, a missing parent gives way to
            the nearest rung above it. A side rung means something only beside its own parent.
    """
    parent = RUNG_TABLE[rung].parent
    while rung in LADDER and parent is not None and parent not in sent:
        parent = RUNG_TABLE[parent].parent
    return parent if parent in sent else None


def step_to(rung: Rung) -> tuple[Rung, Rung]:
    """The rung's parent and the rung. `eval` has no step."""
    parent = RUNG_TABLE[rung].parent
    if parent is None:
        raise ValueError(f"No step leads to {rung}.")
    return parent, rung
