"""`probes replay`: a log's conversations, sealed as trajectories. The same log again adds none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgap.probing.replay import trajectory_of
from evalgap.readers.logs import stream_sessions
from evalgap.readers.redaction import Redactor
from evalgap.readers.text import name_of
from evalgap.registry.items import NewItem
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.spec.trajectory import Trajectory
from evalgap.stages.workspace import Workspace

MOST_AT_ONCE = 200
"""More is likely a whole production log, given by mistake, and git never forgets."""


@dataclass(frozen=True)
class Sealed:
    position: int
    """Among the log's conversations, from 1."""
    id: str | None
    """None where the conversation cannot be replayed."""
    trajectory: Trajectory | None


def seal_trajectories(
    workspace: Workspace,
    log: Path,
    name: str,
    *,
    only: Sequence[int] = (),
    turns: int | None = None,
    redact: bool = True,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> list[Sealed]:
    """One conversation takes `name` as its id; several take `name` and their position."""
    vault = Registry.at(workspace.root).unlock()
    found: dict[int, Trajectory | None] = {}
    position = 0
    for position, session in enumerate(stream_sessions(log, columns=columns, sheet=sheet), 1):
        if not only or position in only:
            redacted = Redactor().session(session) if redact else session
            found[position] = trajectory_of(session, redacted, turns)
        if len(found) > MOST_AT_ONCE:
            raise InputError(
                f"{name_of(log)} has over {MOST_AT_ONCE} conversations.\nPick some with --only N."
            )
    if set(only) - found.keys():
        raise InputError(f"{name_of(log)} has conversations 1 to {position}.\nCorrect --only.")
    if not any(found.values()):
        raise InputError(
            f"{name_of(log)} has no conversation in which the assistant answers a user"
            f"{f' within {turns} turns' if turns else ''}.\nGive a log that holds the replies too."
        )
    ids: dict[Trajectory, str] = {}
    for at, trajectory in found.items():
        if trajectory:
            ids.setdefault(trajectory, name if len(found) == 1 else f"{name}-{at}")
    vault.add([], items=[NewItem("trajectory", each, given) for each, given in ids.items()])
    return [Sealed(at, ids[each] if each else None, each) for at, each in found.items()]
