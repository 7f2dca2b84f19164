"""Sets the gate's forecast up from a workspace: its pools, and the audit that this one follows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from evalgap.planning.forecast import Forecaster, Pairing, Supply
from evalgap.registry.preview import Preview
from evalgap.registry.sampling import PAIRED_SHARE, parts_of
from evalgap.sequential.planning import design
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.conversation import Call
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import PAIR
from evalgap.spec.parts import Part
from evalgap.spec.plan import Expected
from evalgap.systems.cost import costs
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import predecessors
from evalgap.workspace.outputs import read_earlier
from evalgap.workspace.resending import earlier_system

_CASES = ((0.1, 0), (0.3, 0), (0.1, 2))
"""The share of probes that flip, and the gap in tolerances."""


def forecaster(folder: AuditFolder, audit: Audit, level: float, foreseen: Preview) -> Forecaster:
    """With the rates of the latest audit before this one that has results."""
    supplies = [supply for load in audit.workloads for supply in _supplies(load, foreseen)]
    alone = Forecaster(audit, level, supplies, refused=bool(foreseen.refusal))
    for earlier in predecessors(folder, audit):
        with suppress(InputError):
            followed = read_earlier(earlier)
            pairing = Pairing()
            if earlier_system(followed.audit, audit) is None:
                drawn = {name: result.probes for name, result in followed.results.workloads.items()}
                pairing = Pairing(PAIRED_SHARE, drawn)
            return replace(alone, followed=followed, followed_name=earlier.name, pairing=pairing)
    return alone


def _supplies(workload: Workload, foreseen: Preview) -> Iterator[Supply]:
    """A draw that is refused has no parts, and is advised as if the pool were filled up."""
    name, candidates = workload.name, foreseen.candidates.get(workload.name, [])
    parts = {key: part for key, part in foreseen.parts.items() if part.workload == name}
    parts = parts or parts_of(name, workload.probes, candidates, {})
    parts = parts or {name: Part(workload=name, expect="answer", most=workload.probes)}
    for key, part in parts.items():
        of_kind = [candidate for candidate in candidates if candidate.expect == part.expect]
        families = Counter(candidate.family or candidate.id for candidate in of_kind)
        in_pool = sum(size**2 for size in families.values()) / max(len(of_kind), 1)
        # A draw takes only its share of a probe's relatives.
        drawn_share = min(part.most / max(len(of_kind), 1), 1)
        yield Supply(
            part,
            backed=part.most if foreseen.recorded else foreseen.backed.get(key, part.most),
            strata={} if foreseen.recorded else Counter(probe.stratum for probe in of_kind),
            family_size=1 + max(in_pool - 1, 0) * drawn_share,
        )


def expected(forecaster: Forecaster, largest: Sequence[Call]) -> Iterator[Expected]:
    """`largest` are the calls of a sequential audit if every workload runs to its last look."""
    audit = forecaster.audit
    for flips, tolerances in _CASES:
        case = replace(forecaster, supposed=(flips, tolerances))
        calls = 0.0
        for supply, part in zip(case.supplies, case.parts, strict=True):
            workload = audit.workload(supply.part.workload)
            its_calls = [call for call in largest if call.workload == workload.name]
            ends = _count([call for call in its_calls if call.rung in PAIR])
            most_laddered = design(audit, workload.name, workload.probes, case.level).ladder_if_open
            calls += ends * part.probes / workload.probes
            calls += (_count(its_calls) - ends) * min(part.laddered / most_laddered, 1)
        yield Expected(
            flips=flips,
            tolerances=tolerances,
            passes=case.passes,
            probes=round(sum(part.probes for part in case.parts)),
            calls=round(calls),
        )


def _count(calls: Sequence[Call]) -> int:
    return sum(cost.calls for cost in costs(calls))
