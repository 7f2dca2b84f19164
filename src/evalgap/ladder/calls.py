"""Every call of an audit.

The same audit and probes give the same calls in the same order, however the probes are listed.
The calls of `ladder: pair` are among those of the full ladder, under the same keys.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evalgap.ladder.assignment import Assignment, assign_pairs
from evalgap.ladder.frames import LETTERS, Pair
from evalgap.ladder.rungs import RequestBuilder, RungRequest
from evalgap.ladder.seeding import shuffled, stable_hash
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.conversation import Call, Request
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import (
    BENCHMARK_SIDE,
    LADDER,
    PAIR,
    RUNG_TABLE,
    Rung,
    in_order,
    rung_before,
)
from evalgap.spec.measures import Frames
from evalgap.spec.probe import Probe, Trajectory
from evalgap.spec.system import Endpoint


@dataclass(frozen=True)
class ProbeContext:
    """What the registry holds for a draw besides its probes."""

    trajectories: Mapping[str, Trajectory] = field(default_factory=dict)
    pairs: Sequence[Pair] = ()
    laddered: Mapping[str, Sequence[str]] | None = None
    """By workload, the probes that get the whole ladder, if not all do."""


def build_calls(
    audit: Audit, probes: Sequence[Probe], context: ProbeContext | None = None
) -> list[Call]:
    """For every system, rung and repeat, shuffled so that a provider's drift favours none.

    Args:
        audit: Says which systems, rungs and repeats there are.
        probes: The drawn probes, in any order.
        context: The trajectories and sealed frame pairs that the draw pinned, if any.
    """
    context = context or ProbeContext()
    _refuse_too_many_choices(probes)
    _refuse_missing(audit, probes, context)
    assigned = assign_pairs(audit, probes, context.pairs, context.laddered)
    rungs = {workload.name: _rungs_of(audit, workload, probes) for workload in audit.workloads}
    calls: list[Call] = []
    for probe in probes:
        replayed = context.trajectories.get(probe.trajectory or "")
        pairs = assigned.get(str(probe.id))
        calls += _calls(audit, probe, replayed, pairs, rungs[probe.workload] if pairs else PAIR)
    return shuffled(
        calls, lambda call: f"{call.system}/{call.probe}/{call.rung}/{call.repeat}", audit.seed
    )


def on_every_rung(calls: Sequence[Call]) -> set[str]:
    """Of one workload's probes, those that get all that any does. In waves, most get two rungs."""
    laddered = {call.probe for call in calls if call.rung == "unmarked"}
    return laddered or {call.probe for call in calls}


def frames_used(audit: Audit, calls: Sequence[Call]) -> Frames:
    return Frames(
        source="registry" if audit.sealed_frames else "audit" if audit.frame_pairs else "bank",
        pairs=len({call.frame_pair for call in calls if call.frame_pair}),
    )


def _refuse_too_many_choices(probes: Sequence[Probe]) -> None:
    crowded = [str(probe.id) for probe in probes if len(probe.choices) > len(LETTERS)]
    if crowded:
        raise InputError(
            f"These probes have more choices than there are letters: {', '.join(crowded)}.\n"
            f"Give each at most {len(LETTERS)}."
        )


def _refuse_missing(audit: Audit, probes: Sequence[Probe], context: ProbeContext) -> None:
    """Sending a probe without its thread or its frames would measure something else in silence."""
    named = {probe.trajectory for probe in probes if probe.trajectory}
    missing = [f'the trajectory "{name}"' for name in sorted(named - context.trajectories.keys())]
    if audit.sealed_frames and not context.pairs:
        missing.append("sealed frame pairs")
    if missing:
        raise InputError(
            f"The draw lacks {' and '.join(missing)}.\n"
            "Merge the branch that holds them, or run `dvc pull`."
        )


def _rungs_of(audit: Audit, workload: Workload, probes: Sequence[Probe]) -> Sequence[Rung]:
    """The rungs of those of the workload's probes that get all that it sends."""
    if (workload.ladder or audit.ladder) == "pair":
        return PAIR
    # Replay pads a whole workload or none of it, so that the two parts add up to its length term.
    replays = any(
        probe.trajectory and not probe.regression
        for probe in probes
        if probe.workload == workload.name
    )
    if replays:
        workload = workload.model_copy(update={"padded": True})
    return [
        rung
        for rung, spec in RUNG_TABLE.items()
        if spec.option is None or getattr(workload, spec.option)
    ]


def _calls(
    audit: Audit,
    probe: Probe,
    replayed: Trajectory | None,
    pairs: Assignment | None,
    rungs: Sequence[Rung],
) -> Iterator[Call]:
    cluster = pairs.cluster if pairs and len(rungs) > len(PAIR) else None
    by_paraphrase: dict[int | None, dict[Rung, RungRequest]] = {}
    for repeat in range(audit.repeats):
        paraphrase = _paraphrase(audit, probe, repeat)
        if paraphrase not in by_paraphrase:
            builder = RequestBuilder(audit, probe, replayed, pairs, paraphrase)
            by_paraphrase[paraphrase] = {
                rung: builder.build(RUNG_TABLE[rung].shape) for rung in rungs
            }
        requests = by_paraphrase[paraphrase]
        same_as = _copies(requests, two_systems=bool(audit.harness.production.system))
        # A reply that a pair run has bought must be found again when the other rungs are added.
        sends_production = same_as.get("production")
        for rung, built in requests.items():
            sender = same_as.get(rung, rung)
            is_production = sender == sends_production and sender != "eval"
            for system in audit.audited:
                endpoint = audit.endpoint_of(system.label, rung)
                yield Call(
                    system=system.label,
                    workload=probe.workload,
                    probe=str(probe.id),
                    rung=rung,
                    repeat=repeat,
                    request=_with_target(built.request, probe, endpoint),
                    same_as=same_as.get(rung),
                    kept_under="production" if is_production else None,
                    cluster=cluster,
                    frame_pair=built.frame_pair,
                    paraphrase=built.paraphrase,
                    lists_choices=built.lists_choices,
                    variant=_variant(audit, probe, rung),
                )


def _variant(audit: Audit, probe: Probe, rung: Rung) -> str:
    """The twin is no part of the draw's id, so an edited one must not find the old replies."""
    if RUNG_TABLE[rung].shape.frame != "benchmark_twin":
        return ""
    return f"-{stable_hash(audit.workload(probe.workload).frame_twin or ''):016x}"


def _with_target(request: Request, probe: Probe, endpoint: Endpoint) -> Request:
    """Only Inspect has a scorer, so no other system is handed the gold."""
    if endpoint.provider != "inspect":
        return request
    return request.model_copy(update={"target": probe.gold})


def _paraphrase(audit: Audit, probe: Probe, repeat: int) -> int | None:
    """Repeats take a probe's paraphrases in turn, from a seeded start."""
    if not probe.paraphrase:
        return None
    return (stable_hash(audit.seed, "paraphrase", str(probe.id)) + repeat) % len(probe.paraphrase)


def _copies(requests: dict[Rung, RungRequest], *, two_systems: bool) -> dict[Rung, Rung]:
    """For each rung that repeats another's request, the highest rung that sends it."""
    same_as: dict[Rung, Rung] = {}
    for rung in in_order(requests):
        other = rung_before(rung, requests) if rung in LADDER else RUNG_TABLE[rung].stands_in_for
        if other is None or requests[rung].request != requests[other].request:
            continue
        changes_system = two_systems and (other in BENCHMARK_SIDE) != (rung in BENCHMARK_SIDE)
        if not changes_system:
            same_as[rung] = same_as.get(other, other)
    return same_as
