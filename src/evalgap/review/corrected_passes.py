"""A pass that rests on corrected grades is a change of grading after the draw."""

from collections.abc import Callable, Iterator, Sequence

from evalgap.review.rescoring import AnyRules, rescored
from evalgap.spec.findings import Finding
from evalgap.spec.results import Results


def correction_checks(
    rules: AnyRules, results: Results, failures: Callable[[AnyRules, Results], Sequence[Finding]]
) -> Iterator[Finding]:
    """Counts the corrections, and fails each dimension that would fail without them.

    Args:
        rules: Over the scores with their corrections.
        results: Of those scores.
        failures: Runs every other check of the gate, and gives those that fail and are not waived.
    """
    corrections = results.corrections
    if not corrections:
        return
    yield Finding.notice("corrected-grades", corrections.sentence)
    if not corrections.changed:
        return
    results_without = results.model_copy(update={"workloads": corrections.without})
    failing_anyway = {check.id for check in failures(rules, results)}
    cured: dict[tuple[str | None, str | None], list[Finding]] = {}
    for check in failures(rescored(rules, "uncorrected"), results_without):
        # Deciding unsure grades is what `reading` asks for, so that cure is no cause for doubt.
        if check.id not in failing_anyway and check.kind != "owner" and check.code != "reading":
            cured.setdefault((check.workload, check.dimension), []).append(check)
    for place, checks in cured.items():
        yield Finding.waivable(
            "corrections",
            f"Without the corrected grades, {' and '.join(check.id for check in checks)} would "
            f"fail. {checks[0].detail}",
            "Have someone else read the corrections in `evalgap view`, then waive this check.",
            *place,
        )
