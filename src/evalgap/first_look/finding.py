"""An audit's results as those of a first look: no step that was not taken reads as zero."""

from collections.abc import Collection, Iterator

from evalgap.first_look.messages import in_terms_of_options
from evalgap.spec import formatting
from evalgap.spec.findings import Finding
from evalgap.spec.first_look import FirstLook, SkippedStep, Step
from evalgap.spec.ladder import STEPS, TermName
from evalgap.spec.results import DimensionResult, Results, Term

NOT_MEASURED = Term(status="not_measured", mean=None, low=None, high=None)

_SKIPPED: dict[Step, SkippedStep] = {
    "tool": SkippedStep(what="your system prompt", option="--system-prompt"),
    "length": SkippedStep(what="long conversations", option="--traffic"),
    "shift": SkippedStep(what="your users' wording", option="--writer"),
}
_HINTS = {
    "floor": "Read some replies. If right answers are marked wrong, change --grader or "
    "--instruction; if not, these items are too hard for this model.",
    "truncated": "Raise --max-tokens.",
    "unscored": "The replies show why. The same command retries any call that failed.",
    "failed-fit": "Try another --seed.",
}
"""By a finding's code, what someone with no audit.yaml can do."""


def skipped_steps(taken: Collection[Step], *, has_traffic: bool) -> dict[Step, SkippedStep]:
    skipped = {step: lacking for step, lacking in _SKIPPED.items() if step not in taken}
    if has_traffic and "length" in skipped:
        skipped["length"] = SkippedStep(what="long conversations", option="--traffic with replies")
    return skipped


def audit_needs(*, has_prompt: bool, has_traffic: bool, has_writer: bool) -> tuple[str, ...]:
    wording = "a person's approval of the writer's probes"
    if not has_writer:
        wording = "probes in your users' words, which a person has approved"
    return (
        wording,
        "consent for the traffic" if has_traffic else "a sample of real traffic, with consent",
        "the name of production's harness" + ("" if has_prompt else ", and its system prompt"),
        "the workload's share of traffic, and what a failure costs",
        "the tolerance and the safety dimensions, chosen before the run",
    )


def as_first_look(results: Results, first_look: FirstLook) -> Results:
    workloads = {}
    for name, workload in results.workloads.items():
        dimensions = {
            key: _marked(result, first_look.skipped) for key, result in workload.dimensions.items()
        }
        workloads[name] = workload.model_copy(update={"dimensions": dimensions})
    headline = results.headline
    if first_look.skipped:
        steps = [f"{step.what} ({step.option})" for step in first_look.skipped.values()]
        headline += f" Not measured: {formatting.listed(steps)}."
    update = {"headline": headline, "workloads": workloads, "first_look": first_look}
    return results.model_copy(update=update | {"findings": tuple(_findings(results))})


def _findings(results: Results) -> Iterator[Finding]:
    has_accuracy = all("accuracy" in workload.dimensions for workload in results.workloads.values())
    for finding in results.findings:
        # That a server counts no tokens is no reason to doubt the accuracy.
        if finding.code != "unmeasured" or not has_accuracy:
            hint = _HINTS.get(finding.code) or in_terms_of_options(finding.hint)
            yield finding.model_copy(update={"hint": hint})


def _marked(result: DimensionResult, skipped: Collection[Step]) -> DimensionResult:
    terms: list[TermName] = list(skipped)
    if "shift" in skipped:
        terms.append("safety_cue")  # It is a part of the same step.
    # A skipped rung is a copy of the one above. The last stays, since it is one end of the gap.
    copies = {rung for rung, term in STEPS.items() if term in terms} - {"production"}
    taken = {rung: mean for rung, mean in result.rung_means.items() if rung not in copies}
    update = {"terms": result.terms | dict.fromkeys(terms, NOT_MEASURED), "rung_means": taken}
    return result.model_copy(update=update)
