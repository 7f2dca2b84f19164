"""What `plan` and the draw say of a sequential audit before anything is spent."""

from collections.abc import Iterator, Mapping, Sequence

from evalgap.results import planning
from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.forecast import most_to_allow
from evalgap.spec.audit import Audit
from evalgap.spec.measures import PoolState
from evalgap.spec.plan import Need
from evalgap.spec.probe import Probe
from evalgap.spec.sequential import Boundaries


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


def short_pools(audit: Audit, pools: Mapping[str, PoolState], factor: int) -> Iterator[str]:
    for workload in audit.workloads if audit.sequential and not audit.held_out else ():
        live = pools[workload.name].with_uses_left
        lacking = workload.probes * factor - live
        if lacking > 0:
            yield (
                f'Pool "{workload.name}" backs {live // factor:,} of the {workload.probes:,} '
                "probes that the audit may take, so it may end inconclusive.\n"
                f"To allow them all, add {lacking:,} with `evalgap probes add`."
            )
