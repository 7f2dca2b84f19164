"""How many probes an audit's tolerances take for the whole audit to pass."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evalgap.inference.power import probes_to_pass
from evalgap.inference.score_test import critical_value, score_test
from evalgap.review.sampling import labels_needed
from evalgap.spec import formatting
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.criteria import Criteria
from evalgap.spec.dimensions import is_amount
from evalgap.spec.plan import Need
from evalgap.spec.probe import Probe

FLIP_RATES = (0.0, 0.05, 0.1, 0.2, 0.3)

_ALIKE = 0.25
"""The correlation within a family that is planned for."""


def needs(
    audit: Audit,
    level: float,
    probes: Sequence[Probe] = (),
    to_pass: Callable[[float, float, float, int, int], int | None] = probes_to_pass,
) -> list[Need]:
    """For the whole audit to pass four times in five. `probes` shows how large families are."""
    checks, sides = gated_rates(audit), 2 if audit.gate.direction == "both" else 1

    def enough(workload: Workload, tolerance: float, flips: float) -> int | None:
        quiet, flipping = (to_pass(tolerance, f, level, checks, sides) for f in (0, flips))
        size = _family_size(probes, workload.name)
        if not (quiet and flipping):
            return None
        # Until flips are seen, a family counts as one probe.
        return math.ceil(max(quiet * size, flipping * (1 + (size - 1) * _ALIKE)))

    def labels(workload: Workload, dimension: str | None) -> int | None:
        apart = labels_needed(audit, workload, level).get(dimension or "*")
        size = _family_size(probes, workload.name)
        return apart and min(math.ceil(apart * size), workload.probes)

    return [
        Need(
            workload=workload.name,
            dimension=dimension,
            tolerance=tolerance,
            drawn=workload.probes,
            by_flips={flips: enough(workload, tolerance, flips) for flips in FLIP_RATES},
            critical=critical_value(level),
            checks=checks,
            labels=labels(workload, dimension),
            family_size=_family_size(probes, workload.name),
        )
        for workload in audit.workloads
        for dimension, tolerance in _rate_tolerances(workload)
    ]


def gated_rates(audit: Audit, workload: str | None = None) -> int:
    """How many rates must all be within tolerance, in one workload or over all."""
    gated = []
    for name, dimensions in Criteria.of(audit, 0).workloads.items():
        if workload in (None, name):
            gated += [dimension for dimension, criteria in dimensions.items() if criteria.gate]
    return max(sum(not is_amount(name) for name in gated), 1)


def _family_size(probes: Sequence[Probe], workload: str) -> float:
    """Of the family that a probe is in, on average."""
    in_workload = [probe for probe in probes if probe.workload == workload and not probe.regression]
    sizes = Counter(probe.family or probe.trajectory or at for at, probe in enumerate(in_workload))
    return sum(size**2 for size in sizes.values()) / len(in_workload) if in_workload else 1.0


def unplanned(audit: Audit) -> list[str]:
    tolerances = (item for workload in audit.workloads for item in workload.tolerances.items())
    return sorted({name for name, tolerance in tolerances if not _is_rate(name, tolerance)})


def too_small(needs: Sequence[Need]) -> list[str]:
    """A warning for each tolerance that its draw would miss even if no probe flipped."""
    return [_warning(need) for need in needs if _margin(need) > need.tolerance]


def _margin(need: Need) -> float:
    return score_test(np.zeros(need.drawn)).interval(need.critical).high


def _rate_tolerances(workload: Workload) -> Iterator[tuple[str | None, float]]:
    for name, tolerance in workload.tolerances.items():
        if _is_rate(name, tolerance):
            yield None if name == "*" else name, tolerance


def _is_rate(name: str, tolerance: float) -> bool:
    return tolerance <= 1 and not is_amount(name)


def _warning(need: Need) -> str:
    subject = f" for {formatting.dimension_phrase(need.dimension)}" if need.dimension else ""
    fewest, likely = need.by_flips[0], need.by_flips[0.1]
    hint = "Widen the tolerance."
    if fewest and likely:
        hint = f"Draw at least {fewest:,} ({likely:,} if one in ten flips), or widen the tolerance."
    return (
        f'Workload "{need.workload}" draws {need.drawn:,} probes, too few to land within its '
        f"tolerance of {formatting.size(need.tolerance, 'rate')}{subject}: with no probe "
        f"flipping, the interval is still about ±{formatting.size(_margin(need), 'rate')}.\n{hint}"
    )
