"""Which settings a step of the ladder really changed, by the requests that were sent."""

from collections.abc import Sequence

from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call, Request
from evalgap.spec.ladder import Rung, step_to

_MANY_SETTINGS: tuple[Rung, ...] = ("tooled", "lengthened")
"""The rungs whose step can change several settings at once."""


def differences(audit: Audit, calls: Sequence[Call]) -> dict[Rung, tuple[str, ...]]:
    """For the steps that can change several things, by their lower rung."""
    sent = {(call.probe, call.rung): _settings(call.request) for call in calls}
    changed: dict[Rung, set[str]] = {rung: set() for rung in _MANY_SETTINGS}
    for (probe, rung), settings in sent.items():
        if rung in changed:
            parent, _ = step_to(rung)
            before = sent[probe, parent]
            changed[rung] |= {name for name in settings if settings[name] != before[name]}
    if audit.harness.production.system:
        changed["tooled"] = {"application"}
    return {rung: tuple(sorted(names)) for rung, names in changed.items()}


def _settings(request: Request) -> dict[str, object]:
    return {
        "system prompt": request.system_prompt,
        "tools": request.tools,
        "earlier turns": request.turns[:-1],
        "longer messages": request.turns[-1],
        **dict(request.sampling),
    }
