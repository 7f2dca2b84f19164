"""A logged request as a probe: redacted, and otherwise as it was.

The log's system prompt and tools are left behind, since the audit's own are what is tested. Nobody
can tell which earlier turns a request depends on, so every rung gets them all.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from itertools import dropwhile

from evalgap.grading.graders.prose import without_thinking
from evalgap.readers.redaction import Redactor
from evalgap.real_requests.sampling import LoggedRequest
from evalgap.registry.public_fields import stratum_reveals_wording
from evalgap.sealing.keyring import Keyring
from evalgap.spec.base import today
from evalgap.spec.conversation import NO_TEXT, Step, Turn
from evalgap.spec.probe import Consent, Origin, Probe
from evalgap.spec.wording import Wording
from evalgap.systems.history import repair_history


def as_probe(
    request: LoggedRequest,
    workload: str,
    consent: Consent,
    keyring: Keyring,
    redactor: Redactor,
    public_strata: Collection[str],
) -> Probe:
    """The probe, with the user's own words on both sides.

    Args:
        request: From the sample.
        workload: Its pool.
        consent: How the log was obtained.
        keyring: Tags the log's ids, which may name a customer.
        redactor: Takes out identifiers, and counts them.
        public_strata: The labels that are safe to publish.
    """
    shown = request.logged.messages[: request.position + 1 + len(request.reply)]
    session = redactor.session(replace(request.logged, messages=shown, tools={}).session())
    *thread, message = sendable(session.messages[: request.position + 1])
    reply = session.messages[request.position + 1 :]
    day = session.timestamp.date() if session.timestamp else None
    probe = Probe(
        workload=workload,
        eval=message.content,
        production=message.content,
        eval_thread=tuple(thread),
        reference=_reference(reply) if request.is_answered else None,
        stratum=session.stratum if request.stratum in public_strata else None,
        written_on=_unless_future(day),
        origin=Origin(
            consent=consent,
            on=day,
            log_ids=tuple(id_tag(keyring, log_id) for log_id in request.log_ids),
            calls=_answered_calls(reply),
        ),
    )
    return probe.model_copy(update={"stratum": None}) if stratum_reveals_wording(probe) else probe


def id_tag(keyring: Keyring, log_id: str) -> str:
    return keyring.tag("conversation", log_id)


def sendable(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """Without the system prompt and the thinking, and in a form that any provider takes."""
    spoken = dropwhile(lambda turn: turn.role == "system", turns)
    unreasoned = [turn.model_copy(update={"reasoning": NO_TEXT}) for turn in spoken]
    return repair_history(unreasoned, drop_unpaired=True).turns


def _unless_future(day: date | None) -> date | None:
    return day if day and day <= today() else None


def _reference(reply: Sequence[Turn]) -> Wording | None:
    """What the user was told once the tool calls were over."""
    parts: list[str] = []
    for turn in reply:
        if turn.role == "assistant" and not turn.tool_calls:
            parts.append(without_thinking(turn.content.reveal_plaintext())[0])
        else:
            parts.clear()
    text = "\n\n".join(parts)
    return Wording(text) if text.strip() else None


def _answered_calls(reply: Sequence[Turn]) -> tuple[Step, ...]:
    turns = repair_history(reply, drop_unpaired=True).turns
    results = {turn.tool_call_id: turn.content for turn in turns if turn.role == "tool"}
    return tuple(
        Step(name=call.name, arguments=call.arguments or Wording("{}"), result=results[call.id])
        for turn in turns
        for call in turn.tool_calls
    )
