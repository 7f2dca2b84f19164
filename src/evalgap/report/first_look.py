"""A first look's ladder, a row a step, in words that need no manual."""

from dataclasses import dataclass

from evalgap.report import labels
from evalgap.results.causes import cause_of
from evalgap.spec import formatting
from evalgap.spec.first_look import FirstLook
from evalgap.spec.ladder import Rung
from evalgap.spec.results import DimensionResult, Results, Term


@dataclass(frozen=True)
class Row:
    step: str
    score: str = ""
    change: str = ""
    is_clear: bool = False
    """The change's interval excludes zero."""


def ladder_rows(result: DimensionResult, first_look: FirstLook) -> list[Row]:
    terms, split = result.terms, result.fragility_split
    reworded = "Paraphrased, in another template" if first_look.writer else "In another template"
    steps: list[tuple[str, Rung, Term | None]] = [
        (reworded, "reworded", split.rewording if split else None),
        ("With no sign of a test", "unmarked", terms["residual"]),
        ("With your system prompt and tools", "tooled", terms["tool"]),
        ("After a real conversation", "lengthened", terms["length"]),
        ("With no template", "plain", split.template if split else None),
        ("In your users' words", "production", terms["shift"]),
    ]
    rows = [Row("As the benchmark asks", _score(result, "eval"))]
    for title, rung, term in steps:
        if rung in labels.skipped_steps(first_look):
            rows.append(Row(title, change=labels.rung_meaning(rung, first_look=first_look)))
        else:
            is_clear = bool(term and term.clear)
            rows.append(Row(title, _score(result, rung), _change(term, result.unit), is_clear))
    return rows


def caption(result: DimensionResult) -> str:
    """Why the ladder's ends may differ from the finding's."""
    laddered = result.split_probes or result.probes
    which = f"the same {formatting.count(laddered, 'item')}"
    if laddered != result.probes:
        which = f"{laddered:,} of the {result.probes:,} items behind the finding"
    return f"Accuracy is as observed on {which}. A change is a statistical estimate."


def cautions(results: Results) -> list[str]:
    """What undermines the finding. The report's last section has the lesser warnings too."""
    return [
        f"{finding.detail} {finding.hint}".rstrip()
        for finding in results.findings
        # Where unpaired probes could hide a gap, `unscored` says so.
        if finding.kind == "caution" and finding.code != "unpaired-probes"
    ]


def what_to_try(results: Results) -> str:
    """Empty where there is nothing to mend, or a caution says what to do first."""
    (workload,) = results.workloads.values()
    accuracy = workload.dimensions.get("accuracy")
    if accuracy is None or not {"floor", "unsure-grades"}.isdisjoint(results.warning_codes):
        return ""
    if accuracy.direction == "inconclusive":
        return "Send more items, or accept a larger gap with --tolerance."
    if accuracy.direction != "capability_overstatement":
        return ""
    cause = cause_of(accuracy, workload)
    if cause:
        return cause.for_users
    likeliest = cause_of(accuracy, workload, unproven=True)
    if likeliest:
        doubt = f"The likeliest cause is {likeliest.name}, though these items do not prove it."
        return f"{doubt} {likeliest.for_users}"
    return "No one step stands out. Read the replies that flipped."


def _score(result: DimensionResult, rung: Rung) -> str:
    mean = result.rung_means.get(rung)
    return "" if mean is None else formatting.level(mean, result.unit)


def _change(term: Term | None, unit: str) -> str:
    estimate = term.estimate if term else None
    if term and term.status == "none":
        return "the same request"
    if estimate is None:
        return "not separated from the other steps"
    interval = formatting.interval(estimate.low, estimate.high, unit).removesuffix(" points")
    return f"{formatting.change(estimate.mean, unit)} ({interval})"
