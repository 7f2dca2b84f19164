"""A probe and its reply as a grader's case."""

from collections.abc import Iterable
from string import ascii_uppercase

from evalgap.grading.case import Case
from evalgap.grading.judge import spoken
from evalgap.grading.prose import without_thinking
from evalgap.spec.call import Call
from evalgap.spec.conversation import Reply
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording


def case_of(probe: Probe, call: Call, reply: Reply) -> Case:
    answer, finished = without_thinking(reply.answer.reveal_plaintext())
    turns = [turn.content for turn in call.request.turns if turn.role == "user"]
    return Case(
        reply=Wording(answer),
        gold=probe.gold,
        task=_joined([probe.eval, *probe.paraphrase, probe.production, *probe.followups]),
        prompt=_joined([*turns, *call.request.followups]),
        choices=probe.choices,
        lists_choices=call.lists_choices,
        cut_off=reply.status == "truncated" or not finished,
        declined=reply.declined,
        tool_calls=reply.tool_calls,
        exchange=reply.turns,
        rubric=probe.rubric,
        expect=probe.expect,
        brief=_brief(probe),
    )


def _brief(probe: Probe) -> Wording:
    """From the probe alone, so the same on every rung.

    It has every wording: shown only the benchmark's, a reader would take a detail from the user's
    for an invention, and so mark production down.
    """
    wordings = {
        each.reveal_plaintext() for each in (probe.eval, *probe.paraphrase, probe.production)
    }
    lines = [
        f"Earlier, {who}: {text.reveal_plaintext()}" for who, text in spoken(probe.eval_thread)
    ]
    lines += [f"Wording {number}: {text}" for number, text in enumerate(sorted(wordings), 1)]
    lines += [
        f"{letter}) {choice.reveal_plaintext()}"
        for letter, choice in zip(ascii_uppercase, probe.choices, strict=False)
    ]
    return Wording("\n".join(lines))


def _joined(texts: Iterable[Wording]) -> Wording:
    return Wording("\n".join(text.reveal_plaintext() for text in texts))
