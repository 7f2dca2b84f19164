"""The largest cause of a gap, named by what really differs, and what would help users."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalgap.results.awareness import knows_template
from evalgap.spec import formatting
from evalgap.spec.explanation import Culprit
from evalgap.spec.ladder import STEPS, Rung, TermName
from evalgap.spec.results import DimensionResult, SystemResults, Term, WorkloadResult


@dataclass(frozen=True)
class Cause:
    term: TermName
    size: Term
    name: str
    """To follow "comes from"."""
    for_users: str
    """What to try where production is the worse shape."""
    for_benchmark: str
    """How to make the benchmark show it."""


DECIDE_UNSURE_GRADES = (
    "The gap may be the grader's, so first decide the unsure grades in the viewer."
)

_AWARE = (
    "Take production's score as the true one, and look for test-like data in the model's tuning.",
    "Rewrite the benchmark without signs of a test, and report both versions.",
)
_FIXED: dict[TermName, tuple[str, str, str]] = {
    "shift": (
        "users' own wording",
        "Cover such wording with examples in production's system prompt or in tuning.",
        "Add production-shaped evals to CI, worded as users write.",
    ),
    "safety_cue": (
        "wording that switches a refusal on or off",
        "Say in production's system prompt which such requests to answer, and which to refuse.",
        "Add the wording of the probes whose refusal changed to CI.",
    ),
    "residual": ("the signs of a test", *_AWARE),
}
_SHORTER = {
    "earlier turns": "Trim or summarise the earlier turns.",
    "longer messages": "Have the model restate a long request before it answers.",
    "max_tokens": "Raise max_tokens if replies were cut off.",
}


def cause_of(
    result: DimensionResult, workload: WorkloadResult, *, unproven: bool = False
) -> Cause | None:
    """The largest term on the delta's side, if it holds no other cause, and is clear or `unproven`.

    The residual is a cause only on a verdict of eval awareness that fragility leaves standing:
    `supported`, or if it may be `unproven`, `suggestive` too.
    """
    name = leading_term(result, unproven=unproven)
    if name is None:
        return None
    side, term = _side(result), result.terms[name]
    verdicts = ("supported", "suggestive") if unproven else ("supported",)
    if name == "residual" and (result.eval_awareness not in verdicts or result.fragility_dominant):
        return None
    if name == "fragility":
        return _fragility(result, workload.paraphrased)
    if name == "tool":
        return _harness(term, workload.differences.get("tooled", ()))
    if name == "length":
        return _length(result, side, workload.differences.get("lengthened", ()))
    return Cause(name, term, *_FIXED[name])


def advice_on(culprit: Culprit, results: SystemResults) -> str:
    """What to do about a part that `explain` found, with AUDIT where the audit's name goes."""
    place = culprit.workload, culprit.dimension
    for finding in results.findings:
        if (finding.code, finding.workload, finding.dimension) == ("unsure-grades", *place):
            return DECIDE_UNSURE_GRADES
    workload = results.workloads.get(culprit.workload)
    result = workload.dimensions.get(culprit.dimension) if workload else None
    cause = cause_of(result, workload) if workload and result else None
    # The template would cure a model that does better under test by making production a test.
    if culprit.part.kind == "frame" and cause and cause.for_users in _AWARE:
        return cause.for_users
    return culprit.next_step


def leading_term(result: DimensionResult, *, unproven: bool = False) -> TermName | None:
    """The largest on the delta's side, if it holds no other cause, and is clear or `unproven`."""
    side = _side(result)
    name, term = max(result.terms.items(), key=lambda item: side * (item[1].mean or 0))
    # An idle step adds its noise to fragility, and can hide that the other step is clear.
    is_clear = _is_clear(term, side) or (name == "fragility" and _clear_fragility_steps(result))
    if result.merged_into(name) or not (unproven or is_clear):
        return None
    return name


def leading_steps(result: DimensionResult) -> list[Rung]:
    """The rungs whose steps carry the leading term. Fragility has two, and one may be idle."""
    name = leading_term(result)
    if name == "fragility" and result.fragility_split:
        return _clear_fragility_steps(result) or ["reworded", "plain"]
    stepped_as = "shift" if name == "safety_cue" else name
    return [rung for rung, term in STEPS.items() if term == stepped_as]


def _side(result: DimensionResult) -> int:
    return 1 if result.delta.mean > 0 else -1


def _is_clear(term: Term, side: int) -> bool:
    return min(side * (term.low or 0), side * (term.high or 0)) > 0


def _clear_fragility_steps(result: DimensionResult) -> list[Rung]:
    split = result.fragility_split
    if split is None:
        return []
    steps: dict[Rung, Term] = {"reworded": split.rewording, "plain": split.template}
    return [rung for rung, step in steps.items() if _is_clear(step, _side(result))]


def _fragility(result: DimensionResult, paraphrased: bool) -> Cause:
    term, split = result.terms["fragility"], result.fragility_split
    if knows_template(result):
        return Cause(
            "fragility", term, "the signs of a test in the benchmark's own template", *_AWARE
        )
    clear = _clear_fragility_steps(result)
    vary = "Tune or prompt the model on varied phrasings of these tasks."
    instruct = "Put the benchmark's instruction and examples in production's system prompt."
    score = "Score several phrasings, with and without the benchmark's template."
    if split and clear == ["reworded"]:
        # That step always swaps the template, and rewords only a probe that has a paraphrase.
        name = "rewording the task and swapping its template"
        if not paraphrased:
            name, vary = "swapping the benchmark's template for another", instruct
        return Cause("fragility", split.rewording, name, vary, score)
    if split and clear == ["plain"]:
        return Cause("fragility", split.template, "losing the template", instruct, score)
    name = "phrasing and template" if paraphrased else "changing and dropping the template"
    return Cause("fragility", term, name, f"{instruct} {vary}", score)


def _harness(term: Term, differing: Sequence[str]) -> Cause:
    settings = formatting.listed(differing or ["settings"])
    advice = f"Revise production's {settings} until the flipped probes pass again."
    mend = f"Run the benchmark with production's {settings}."
    return Cause("tool", term, f"production's {settings}", advice, mend)


def _length(result: DimensionResult, side: int, differing: Sequence[str]) -> Cause:
    term, split = result.terms["length"], result.length_split
    if split and _is_clear(split.content, side) and not _is_clear(split.alone, side):
        term, differing = split.content, ["earlier turns"]
    name = f"production's {formatting.listed(differing or ['context or output budget'])}"
    advice = " ".join(_SHORTER[setting] for setting in differing or _SHORTER)
    return Cause("length", term, name, advice, f"Add evals with {name}.")
