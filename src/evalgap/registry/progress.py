"""How far a draw has got, by the ledger: its waves, its stops, and what it has shown."""

from collections import Counter
from collections.abc import Iterable, Mapping

from evalgap.spec.draw import Draw, DrawOrder, ItemPin, Pin
from evalgap.spec.ledger import Collected, Drawn, Event, Stopped
from evalgap.spec.sequential import Stop, Waves


def first_waves(events: Iterable[Event]) -> list[Drawn]:
    """One for each draw, oldest first."""
    return [event for event in events if isinstance(event, Drawn) and event.wave == 1]


def waves_of(events: Mapping[str, Event], draw: str) -> dict[str, Drawn]:
    """By commit, in order. Where clones released a wave apart, the ledger's first one stands."""
    waves: dict[int, tuple[str, Drawn]] = {}
    for commit, event in events.items():
        if isinstance(event, Drawn) and event.draw == draw:
            waves.setdefault(event.wave, (commit, event))
    return dict(waves[number] for number in sorted(waves))


def progress(events: Iterable[Event], draw: str) -> Waves:
    """Of a recorded draw. A part's newest stop stands until a wave takes more of its probes."""
    waves: dict[int, Drawn] = {}
    sent: dict[str, tuple[int, ...]] = {}
    stops: dict[str, Stop] = {}
    for event in events:
        if isinstance(event, Drawn) and event.draw == draw and event.wave not in waves:
            waves[event.wave] = event
            for key, strata in event.strata.items():
                before = sent.get(key, ())
                sent[key] = (*before, max(before, default=0) + sum(strata.values()))
                stops.pop(key, None)
        elif isinstance(event, Stopped) and event.draw == draw:
            # In a draw with no parts, the first stop is final.
            stops = stops | event.stops if sent else event.stops | stops
    return Waves(boundaries=waves[1].order.boundaries, stops=stops, released=len(waves), sent=sent)


def strata_sent(waves: Iterable[Drawn], key: str) -> Counter[str]:
    return sum((Counter(wave.strata.get(key, {})) for wave in waves), Counter())


def draws_of(events: Mapping[str, Event], draw: str) -> list[Draw]:
    """More than one only where clones drew the same order before they shared a remote."""
    later = list(waves_of(events, draw).values())[1:]
    draws = []
    for commit, first in events.items():
        if not (isinstance(first, Drawn) and (first.draw, first.wave) == (draw, 1)):
            continue
        waves, order = (first, *later), first.order
        pins = [
            Pin(**pin.model_dump(exclude={"formerly"}), wave=wave.wave)
            for wave in waves
            for pin in wave.probes
        ]
        draws.append(
            Draw(
                id=draw,
                ledger_tip=commit,
                drawn_on=first.on,
                tolerances=order.tolerances,
                criteria=order.criteria,
                probes=tuple(pins),
                waves=progress(events.values(), draw) if order.sequential else None,
                items=tuple(ItemPin(**pin.model_dump()) for wave in waves for pin in wave.items),
                held_out=order.held_out,
                parts=order.parts,
            )
        )
    return draws


def collected(events: Iterable[Event], draw: str) -> set[str]:
    """The marks of the replies that are all in, such as `billing/eval`."""
    marked = (event for event in events if isinstance(event, Collected) and event.draw == draw)
    return {mark for event in marked for mark in event.rungs}


def result_mark(workload: str) -> str:
    """Set once the workload has replies enough for anyone to learn how it went."""
    return f"{workload}/result"


def shows_result(marks: Iterable[str], order: DrawOrder, workload: str) -> bool:
    """Draws with no parts had no mark for that, so any of their replies count."""
    if order.parts:
        return result_mark(workload) in marks
    return any(mark.rpartition("/")[0] == "" or mark.startswith(f"{workload}/") for mark in marks)


def has_finished(events: Iterable[Event], first: Drawn, workload: str) -> bool:
    """Whether the workload has its result, and waits for no more probes."""
    events = list(events)
    if not shows_result(collected(events, first.draw), first.order, workload):
        return False
    if not first.order.sequential:
        return True
    waves = progress(events, first.draw)
    stops = [waves.stops.get(key) for key in waves.of_workload(workload)]
    return all(stop and stop.reason != "pool" for stop in stops)
