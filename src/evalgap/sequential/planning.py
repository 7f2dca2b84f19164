"""What `plan` and the draw say of a sequential audit before anything is spent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalgap.results import planning
from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.forecast import Threshold, forecast, most_to_allow
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call
from evalgap.spec.criteria import Criteria
from evalgap.spec.draw import DrawOrder
from evalgap.spec.ladder import PAIR
from evalgap.spec.measures import PoolState
from evalgap.spec.plan import Expected, Need
from evalgap.spec.probe import Probe
from evalgap.spec.sequential import Boundaries
from evalgap.systems.cost import costs

_CASES = ((0.1, 0), (0.3, 0), (0.1, 2))
"""The share of probes that flip, and the gap in tolerances."""


def with_boundaries(order: DrawOrder, audit: Audit, level: float) -> DrawOrder:
    if not audit.sequential:
        return order
    bounds = {name: design(audit, name, most, level) for name, most in order.sizes.items()}
    return order.model_copy(update={"boundaries": bounds})


def design(audit: Audit, workload: str, most: int, level: float) -> Boundaries:
    """For up to `most` probes of the workload, with no more on the ladder than it allows."""
    bounds, laddered = boundaries(most, level), audit.workload(workload).ladder_probes
    if laddered is None:
        return bounds
    ladder = {"ladder": min(bounds.ladder, laddered), "ladder_if_open": min(most, laddered)}
    return bounds.model_copy(update=ladder)


def needs(audit: Audit, level: float, probes: Sequence[Probe] = ()) -> list[Need]:
    """Of either design."""
    if not audit.sequential:
        return planning.needs(audit, level, probes)
    return [
        need.model_copy(update={"critical": boundaries(need.drawn, level).critical})
        for need in planning.needs(audit, level, probes, most_to_allow)
    ]


def first_of(probes: Sequence[Probe], counts: Mapping[str, int]) -> dict[str, list[str]]:
    """By workload, the ids of as many probes as get the whole ladder."""
    return {
        name: [str(p.id) for p in probes if p.workload == name and not p.regression][:count]
        for name, count in counts.items()
    }


def expected(audit: Audit, level: float, largest: Sequence[Call]) -> Iterator[Expected]:
    """`largest` are the calls of the audit if every workload runs to its last look."""
    direction = Criteria.of(audit, level).rule
    for flips, tolerances in _CASES:
        passes, probes, calls = [], 0.0, 0.0
        for workload in audit.workloads:
            rule = workload.dimensions.get("accuracy")
            tolerance = min((rule and rule.tolerance) or workload.tolerance, 0.5)
            checks = planning.gated_rates(audit, workload.name)
            clean = Threshold("", tolerance, flips, direction=direction)
            thresholds = [replace(clean, gap=tolerances * tolerance), *[clean] * (checks - 1)]
            found = forecast(thresholds, workload.probes, level)
            own = [call for call in largest if call.workload == workload.name]
            ends = _count([call for call in own if call.rung in PAIR])
            laddered = found.laddered / boundaries(workload.probes, level).ladder_if_open
            calls += ends * found.probes / workload.probes + (_count(own) - ends) * laddered
            probes += found.probes
            passes.append(found.passes)
        yield Expected(
            flips=flips,
            tolerances=tolerances,
            passes=math.prod(passes),
            probes=round(probes),
            calls=round(calls),
        )


def _count(calls: Sequence[Call]) -> int:
    return sum(cost.calls for cost in costs(calls))


def short_pools(audit: Audit, pools: Mapping[str, PoolState], factor: int) -> Iterator[str]:
    for workload in audit.workloads if audit.sequential and not audit.held_out else ():
        live = pools[workload.name].with_uses_left
        if (lacking := workload.probes * factor - live) > 0:
            yield (
                f'Pool "{workload.name}" backs {live // factor:,} of the {workload.probes:,} '
                "probes that the audit may take, so it may end inconclusive.\n"
                f"To allow them all, add {lacking:,} with `evalgap probes add`."
            )
