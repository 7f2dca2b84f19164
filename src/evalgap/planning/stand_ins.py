"""Probes to count calls and tokens on, where those that will be sent are not yet known."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle

from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Session, Turn
from evalgap.spec.errors import NoKeyError
from evalgap.spec.plan import SizedFrom
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.traffic import open_traffic

_GUESS, _OTHER_GUESS = Wording("task " * 50), Wording("chat " * 50)


def stand_ins(
    folder: AuditFolder, audit: Audit, opened: Sequence[Probe]
) -> tuple[list[Probe], SizedFrom]:
    """As many as the draw asks for: the pools' own over again, real requests, or else a guess."""
    like = {
        workload.name: [p for p in opened if p.workload == workload.name and not p.regression]
        for workload in audit.workloads
    }
    lacking = [name for name, known in like.items() if not known]
    sessions: list[Session] = []
    if lacking:
        with suppress(NoKeyError):  # The sample may be sealed too.
            sessions = open_traffic(folder.path / audit.traffic.file, folder.workspace.root, like)
    for session in sessions:
        if session.workload in lacking:
            probe = _as_probe(session.workload, session.messages)
            like[session.workload] += [probe] if probe else []
    probes: list[Probe] = []
    for workload in audit.workloads:
        guess = Probe(workload=workload.name, eval=_GUESS, production=_OTHER_GUESS)
        known = like[workload.name] or [guess]
        spread = cycle(known[:: max(len(known) // workload.probes, 1)])
        for _ in range(workload.probes):
            probes.append(next(spread).model_copy(update={"id": f"stand-in-{len(probes)}"}))
    if not all(like.values()):
        return probes, "guess"
    return probes, "traffic" if lacking else "pool"


def _as_probe(workload: str, messages: Sequence[Turn]) -> Probe | None:
    turns = [turn for turn in messages if turn.role != "system"]
    last = max(at for at, turn in enumerate(turns) if turn.role == "user")
    text = turns[last].content.reveal_plaintext()
    if not text.strip():
        return None
    # A real probe's two wordings differ, and a rung that repeated another would not be counted.
    return Probe(
        workload=workload,
        eval=Wording(f"{text}."),
        production=turns[last].content,
        thread=tuple(turns[:last]),
    )
