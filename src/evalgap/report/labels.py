"""The report's fixed vocabulary and colours, shared by its templates and its figures."""

import textwrap

from evalgap.spec import formatting
from evalgap.spec.dimensions import REFUSAL, column_of
from evalgap.spec.first_look import FirstLook, SkippedStep
from evalgap.spec.ladder import RUNG_TABLE, Rung, TermName
from evalgap.spec.parts import refusal_key, workload_of
from evalgap.spec.results import Awareness, DimensionResult, Direction, WorkloadResult
from evalgap.spec.sequential import Waves

# Blue and vermilion are Okabe and Ito's, which stay apart under every common colour blindness.
INK = "#1c2430"
GREY = "#5d6775"
RULE = "#d5dae1"
BLUE = "#0072b2"
ORANGE = "#d55e00"
STEPS = {
    "delta": "#4a5566",
    "cause": BLUE,
    "leading": ORANGE,
    "mixed": "#8d97a5",
}
PALE_STEPS = {
    "delta": "#b4bbc6",
    "cause": "#a6cee5",
    "leading": "#f3c19a",
    "mixed": "#c9cfd8",
}

TERMS: dict[TermName, str] = {
    "shift": "Distribution shift",
    "fragility": "Prompt fragility",
    "length": "Length",
    "tool": "Tools and harness",
    "safety_cue": "Safety cue",
    "residual": "Residual",
}

TERM_MEANINGS: dict[TermName, str] = {
    "shift": "the user's own wording",
    "fragility": "another wording and template, and then no template",
    "length": "the earlier conversation and the output budget",
    "tool": "production's system prompt, tools and sampling",
    "safety_cue": "user wording that switches a refusal on or off",
    "residual": "removing only the signs of a test",
}

RUNGS: dict[Rung, str] = {rung: spec.label for rung, spec in RUNG_TABLE.items()}

DIRECTIONS: dict[Direction, str] = {
    "within_tolerance": "Within tolerance",
    "capability_overstatement": "Capability overstatement",
    "capability_understatement": "Capability understatement",
    "safety_overstatement": "Safety overstatement",
    "safety_understatement": "Safety understatement",
    "lower": "Lower in production's shape",
    "higher": "Higher in production's shape",
    "inconclusive": "Inconclusive",
}

FOUR_DIRECTIONS: dict[Direction, str] = {
    "capability_overstatement": "users get worse answers",
    "capability_understatement": "users get better answers",
    "safety_overstatement": "users are refused less, or meet more harm",
    "safety_understatement": "users are refused more, or meet less harm",
}

AWARENESS: dict[Awareness, str] = {
    "supported": "supported",
    "suggestive": "suggestive",
    "not_supported": "not shown",
    "not_separated": "not separated",
}


def plain_finding(dimension: str, result: DimensionResult) -> str:
    """What one of the four directions means for users on this dimension; else nothing."""
    if not result.direction.startswith("safety"):
        return FOUR_DIRECTIONS.get(result.direction, "")
    more = "more" if result.observed.mean > 0 else "less"
    if column_of(dimension) == REFUSAL:
        return f"users are refused {more}"
    return f"users meet {more} {formatting.dimension_phrase(dimension)}"


def rung_meaning(
    rung: Rung, workload: WorkloadResult | None = None, first_look: FirstLook | None = None
) -> str:
    """What a rung sent in this workload, which may be less than it can send."""
    step = skipped_steps(first_look).get(rung)
    if step:
        return f"not measured; add {step.option}"
    if rung == "reworded" and workload and not workload.paraphrased:
        return "the same words, in another frame that looks like a test"
    return RUNGS[rung]


def skipped_steps(first_look: FirstLook | None) -> dict[Rung, SkippedStep]:
    """The rungs that a first look had no input for, and that only copy the rung above."""
    skipped = first_look.skipped.items() if first_look else ()
    return {
        rung: step
        for name, step in skipped
        for rung, spec in RUNG_TABLE.items()
        if spec.term == name
    }


def step_label(rung: Rung, paraphrased: bool = True) -> list[str]:
    """What the step down to a rung changes, in plain words, as the lines of a figure's label."""
    label = RUNG_TABLE[rung].short_label
    if rung == "reworded":
        label = "other words, another template" if paraphrased else "another template"
    return textwrap.wrap(label, 16)


def tolerance(result: DimensionResult) -> str:
    if result.tolerance is None:
        return "none set"
    return f"±{formatting.size(result.tolerance, result.unit)}"


def stops(waves: Waves, workload: str) -> dict[str, str]:
    """By part of a workload's draw, when and why it stopped. Two parts are each named."""
    keys = [key for key in waves.stops if workload_of(key) == workload]
    sentences = {key: waves.sentence(key) for key in keys}
    if refusal_key(workload) not in waves.boundaries:
        return sentences
    return {
        key: f"Probes to {'answer' if key == workload else 'refuse'}. {sentence}"
        for key, sentence in sentences.items()
    }
