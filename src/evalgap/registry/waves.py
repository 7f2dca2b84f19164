"""What follows a look of a sequential draw, as pure functions of metadata and the ledger.

Each wave is a draw event of its own, so every rule counts its uses as it does any draw's. It takes
its probes from the pools as they are then, in their newest wording.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from evalgap.registry.choosing import Chooser, Shortage
from evalgap.registry.ledger import Events
from evalgap.registry.progress import first_waves, progress, waves_of
from evalgap.registry.sampling import Candidate
from evalgap.spec.draw import Draw, normalise_release
from evalgap.spec.ledger import Drawn, Stopped
from evalgap.spec.parts import workload_of
from evalgap.spec.sequential import Stop, Waves


@dataclass(frozen=True)
class Looked:
    """What a look found, by part. A running part that is not stopped here goes on."""

    stops: Mapping[str, Stop] = field(default_factory=dict)
    reopened: Collection[str] = ()
    """Stopped parts that want more probes after all."""
    rests_on: Mapping[str, str] = field(default_factory=dict)
    """A hash of what decided each part's scores, which its stop will carry."""


@dataclass
class Step:
    """The stops go on record first, and the next wave once there are none to add."""

    stops: dict[str, Stop] = field(default_factory=dict)
    taken: dict[str, list[Candidate]] = field(default_factory=dict)


def next_step(chooser: Chooser, draw: Draw, looked: Looked) -> Step:
    """Empty once all that follows the look is recorded, here or by a clone that was faster."""
    now, step = progress(chooser.events.values(), draw.id), Step()
    if draw.waves is None or now.released != draw.waves.released:
        return step
    waves = list(waves_of(chooser.events, draw.id).values())
    # The probes to refuse go first, and so get what a short pool still backs.
    for key in sorted(now.boundaries, reverse=True):
        if now.stops.get(key) != draw.waves.stops.get(key):
            continue
        if key in looked.stops:
            outcome: Stop | list[Candidate] = looked.stops[key]
        elif key in now.running or key in looked.reopened:
            outcome = _going_on(chooser, waves, now, key, step)
        else:
            continue
        if not isinstance(outcome, Stop):
            step.taken[key] = outcome
            continue
        diagnosed = outcome.diagnosed or _was_diagnosed(chooser.events, draw.id, key)
        rests_on = looked.rests_on.get(key, "")
        stop = outcome.model_copy(update={"diagnosed": diagnosed, "rests_on": rests_on})
        if stop != now.stops.get(key):
            step.stops[key] = stop
    return step


def _was_diagnosed(events: Events, draw: str, key: str) -> bool:
    """Whether any stop so far sent the ladder to more probes, whose replies must not be dropped."""
    stopped = (event for event in events.values() if isinstance(event, Stopped))
    stops = (event.stops.get(key) for event in stopped if event.draw == draw)
    return any(stop and stop.diagnosed for stop in stops)


def later_release(events: Events, draw: Draw, workload: str) -> str | None:
    """The audit that has since drawn the workload for another release, or in this one's place."""
    firsts = first_waves(events.values())
    at = next(place for place, event in enumerate(firsts) if event.draw == draw.id)
    own = firsts[at].order
    for order in (event.order for event in firsts[at + 1 :]):
        same_release = normalise_release(order.release) == normalise_release(own.release)
        if workload in order.sizes and (order.audit == own.audit or not same_release):
            return order.audit
    return None


def strata_of(taken: Mapping[str, Sequence[Candidate]]) -> dict[str, dict[str, int]]:
    return {
        key: dict(sorted(Counter(candidate.stratum for candidate in candidates).items()))
        for key, candidates in sorted(taken.items())
    }


def _going_on(
    chooser: Chooser, waves: Sequence[Drawn], now: Waves, key: str, step: Step
) -> Stop | list[Candidate]:
    """The part's next wave, or why it can have none."""
    order, workload, look = waves[0].order, workload_of(key), now.look(key)
    looks = now.boundaries[key].looks
    others = sum(
        now.sizes(other)[-1] + len(step.taken.get(other, ()))
        for other in now.of_workload(workload)
        if other != key
    )
    room = order.sizes[workload] - others
    if look == len(looks) or room <= now.sizes(key)[-1]:
        return Stop(reason="largest", look=look, diagnosed=True)
    if order.parts:
        wave = chooser.next_wave(waves, key, min(looks[look], room), others)
    else:
        wave = _from_queue(chooser, waves, workload)
    if isinstance(wave, Shortage):
        lacking = max(wave.lacking, 1)
        return Stop(
            reason="pool", look=look, diagnosed=True, lacking=lacking, lacking_kind=wave.kind
        )
    return wave


def _from_queue(
    chooser: Chooser, waves: Sequence[Drawn], workload: str
) -> list[Candidate] | Shortage:
    """A draw with no parts registered the order of its later probes."""
    order, factor = waves[0].order, chooser.policy.pool_factor
    looks = order.boundaries[workload].looks
    sent, wanted = looks[len(waves) - 1], looks[len(waves)]
    free = {candidate.id: candidate for candidate in chooser.candidates(order, workload, waves)}
    waiting = [free[pin.id] for pin in waves[0].queue if pin.id in free]
    backing = chooser.backing(order, workload, waves)
    if backing < wanted * factor or len(waiting) < wanted - sent:
        return Shortage(max(looks[-1] * factor - backing, looks[-1] - len(free)))
    return waiting[: wanted - sent]
