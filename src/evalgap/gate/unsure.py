"""The unsure grades that the gate is waiting for a person to decide."""

from evalgap.gate.against_earlier import changes
from evalgap.review.readings import reading_checks
from evalgap.spec.baseline import BaselineScores
from evalgap.verdict.rules import Place, Rules


def decisions_wanted(rules: Rules, baseline: BaselineScores | None) -> dict[Place, int]:
    """By workload and column, how many more could settle a check that does not pass."""
    checks = reading_checks(rules)
    turning = {(check.workload, check.dimension) for check in checks if check.outcome == "fail"}
    wanted = {}
    for (workload, name), verdict in rules.verdicts.items():
        if not (verdict.dimension.gated and verdict.unsure.undecided):
            continue
        is_settled = verdict.passes or any(ruling.sure for ruling in verdict.rulings.values())
        is_wanted = (workload, name) in turning or (verdict.unsure.estimated and not is_settled)
        if baseline and not is_wanted:
            change = changes(rules, baseline, workload).get(name)
            is_wanted = bool(change and change.awaits_decisions)
        if is_wanted:
            wanted[workload, verdict.dimension.column] = verdict.unsure.to_decide
    return wanted
