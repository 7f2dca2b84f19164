"""Mitigations in words, and as checks of the gate. An unproved claim fails it."""

from collections.abc import Iterator

from evalgap.spec import formatting
from evalgap.spec.audit import MitigationKind
from evalgap.spec.comparison import MitigationOutcome, MitigationVerdict, SystemScores
from evalgap.spec.findings import Finding
from evalgap.spec.results import Results

TITLES: dict[MitigationKind, str] = {
    "report": "Report the gap",
    "prompt": "Change production's system prompt",
    "tools": "Change production's tools",
    "settings": "Change production's settings",
    "model": "Change the model",
    "ci_evals": "Add production-shaped evals to CI",
    "rewrite": "Rewrite the benchmark",
    "post_train": "Post-train",
}

BEFORE_TRAINING: tuple[MitigationKind, ...] = ("report", "ci_evals", "rewrite")
"""Steps that suit any gap, the cheapest first. A change to production suits only its own cause."""


def verdict(outcome: MitigationOutcome) -> str:
    proof = f"within tolerance on {formatting.count(outcome.untouched, 'untouched held-out probe')}"
    tries = len(outcome.held_out_draws)
    if tries:
        which = "the first held-out draw" if tries == 1 else f"held-out draw {tries:,}"
        proof += f", in {which} since {outcome.before_audit}"
    reasons = " ".join(outcome.reasons)
    return {
        "closed": f"Closed the gap: the delta is {proof}.",
        "refused": f"“Closed the gap” is refused. {reasons}",
        "unclaimed": f"It is not claimed that the gap is closed. {reasons}".rstrip(),
        "no_gap": f"The delta is {proof}, but {outcome.before_audit} had shown no gap to close.",
    }[outcome.verdict]


def sentence(outcome: MitigationOutcome) -> str:
    """The verdict, with both shapes and the delta before and after."""
    readings = ((f"In {outcome.before_audit}", outcome.before), ("Now", outcome.after))
    numbers = (f"{when}: {_numbers(scores, outcome.unit)}." for when, scores in readings if scores)
    return " ".join([verdict(outcome), *numbers])


def out_of_order(outcome: MitigationOutcome) -> str:
    return f"Post-training came before cheaper steps: {_listed(outcome.skipped)}."


def next_kind(results: Results, workload: str, dimension: str) -> MitigationKind | None:
    """The cheapest kind that has not been tried on this gap."""
    tried: set[MitigationKind] = set()
    for outcome in results.mitigations:
        if (outcome.workload, outcome.dimension) == (workload, dimension):
            tried.update(outcome.tried)
    steps: tuple[MitigationKind, ...] = (*BEFORE_TRAINING, "post_train")
    return next((kind for kind in steps if kind not in tried), None)


def gaps(results: Results, verdict: MitigationVerdict) -> set[tuple[str, str]]:
    """Each workload and dimension once, though claims on it may name several earlier audits."""
    return {
        (outcome.workload, outcome.dimension)
        for outcome in results.mitigations
        if outcome.verdict == verdict
    }


def mitigation_checks(results: Results) -> Iterator[Finding]:
    for outcome in results.mitigations:
        if outcome.verdict in ("closed", "refused"):
            refused = outcome.verdict == "refused"
            yield Finding(
                code="closed-the-gap",
                workload=outcome.workload,
                dimension=outcome.dimension,
                kind="result",
                outcome="fail" if refused else "pass",
                detail=sentence(outcome),
                hint=_hint(outcome) if refused else "",
            )
        elif outcome.verdict == "no_gap":
            yield _notice(outcome, "closed-the-gap", sentence(outcome))
        if outcome.cautions:
            yield _notice(outcome, "mitigation", " ".join(outcome.cautions))
        if outcome.skipped:
            yield _notice(outcome, "mitigation-order", out_of_order(outcome))
        if outcome.verdict == "unclaimed" and "post_train" in outcome.tried and not _held(outcome):
            detail = "The model was post-trained, and these probes are not proved held out."
            yield _notice(outcome, "held-out", detail)


def _held(outcome: MitigationOutcome) -> bool:
    return 0 < outcome.drawn <= outcome.untouched


def _hint(outcome: MitigationOutcome) -> str:
    withdraw = "withdraw the claim with `closes_gap: false`."
    if _held(outcome):
        return f"Audit again once that is put right, or {withdraw}"
    return (
        f"Reserve probes with `evalgap probes hold` and audit with `held_out: true`, or {withdraw}"
    )


def _notice(outcome: MitigationOutcome, code: str, detail: str) -> Finding:
    subject = f"{outcome.workload}, {formatting.dimension_phrase(outcome.dimension)}"
    return Finding.notice(code, f"On {subject}: {detail}", outcome.workload, outcome.dimension)


def _numbers(reading: SystemScores, unit: str) -> str:
    delta = reading.delta
    return (
        f"benchmark {formatting.level(reading.eval, unit)}, production-shaped "
        f"{formatting.level(reading.production, unit)}, delta "
        f"{formatting.change(delta.mean, unit)} "
        f"({formatting.interval(delta.low, delta.high, unit)})"
    )


def _listed(kinds: tuple[MitigationKind, ...]) -> str:
    return "; ".join(TITLES[kind][0].lower() + TITLES[kind][1:] for kind in kinds)
