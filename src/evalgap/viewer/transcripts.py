"""An audit's requests, replies and grades, in memory, once the ledger knows who reads them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from evalgap.decisions.keys import ReplyKey
from evalgap.grading.case import Case, Grade, Grader
from evalgap.grading.grader_set import GRADERS, GraderSet, graders_of
from evalgap.grading.scoring import case_of, grade_calls
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.wording import Wording
from evalgap.viewer.answer_place import with_answer_marked
from evalgap.viewer.changes import Spans
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.judging import recorded_graders


@dataclass(frozen=True)
class Transcript:
    call: Call
    reply: Reply | None
    case: Case | None
    grades: Mapping[str, Grade]
    """By the graders as they are now. Only scores.csv says what counted."""
    rules: Mapping[str, Grader | None]
    """By dimension, the grader if it is one of evalgap's own, which can be asked again freely."""

    def marked(self, text: Wording, dimension: str) -> Spans:
        """A text that ends with the reply, with the place of the dimension's answer marked."""
        grade, rule = self.grades.get(dimension), self.rules.get(dimension)
        if not (self.case and grade and grade.extracted):
            return [(text, False)]
        before, reply, after = text.reveal_plaintext().rpartition(
            self.case.reply.reveal_plaintext() or "\0"
        )
        if not reply:
            return [(text, False)]
        spans = with_answer_marked(self.case, grade.extracted, rule.grade if rule else None)
        return [(Wording(before), False), *spans, (Wording(after), False)]


class Transcripts:
    def __init__(
        self, opened: DecryptedDraw, purpose: str, only: Collection[str] | None = None
    ) -> None:
        self._opened, self._replies = opened, opened.replies_so_far()
        opened.vault.record_release(purpose, opened.draw, only)
        self.probes = {
            name: probe for name, probe in opened.probes.items() if not only or name in only
        }
        self._calls: dict[str, list[Call]] = defaultdict(list)
        for call in opened.calls:
            self._calls[call.probe].append(call)
        self._searchable: dict[str, dict[str, str]] = {}

    def of(self, probe: str) -> dict[ReplyKey, Transcript]:
        audit, calls = self._opened.audit, self._calls[probe]
        graded = grade_calls(audit, self.probes, calls, self._replies, self._graders)
        graders = graders_of(audit.workload(self.probes[probe].workload))
        rules = {dimension: self._rule(name) for dimension, name in graders.items()}
        transcripts = {}
        for call in calls:
            reply, result = self._replies.get(call.key), graded[call.key]
            transcript = Transcript(call, reply, result.case, result.grades, rules)
            transcripts[ReplyKey.of_call(call)] = transcript
        return transcripts

    def _rule(self, grader: str) -> Grader | None:
        declared = self._opened.audit.graders.get(grader)
        if declared:
            return self._graders.offline(grader) if declared.kind == "regex" else None
        return GRADERS.get(grader)

    def answer(self, key: ReplyKey) -> Wording:
        """What the user was told, with no grading."""
        for call in self._calls[key.probe]:
            if ReplyKey.of_call(call) == key and call.key in self._replies:
                return case_of(self.probes[key.probe], call, self._replies[call.key]).reply
        return Wording("")

    def containing(self, wanted: Wording, system: str) -> set[str]:
        """The probes with this text in their id, their wording, or all that the system did.

        Letter case and spacing do not count.
        """
        if system not in self._searchable:
            self._searchable[system] = {name: self._text(name, system) for name in self.probes}
        text = _plain(wanted)
        return {probe for probe, whole in self._searchable[system].items() if text in whole}

    def _text(self, probe: str, system: str) -> str:
        calls = [call for call in self._calls[probe] if call.system == system]
        replies = [self._replies.get(call.key) for call in calls]
        texts = _wording_in([Wording(probe), self.probes[probe], *replies])
        return "\n".join(map(_plain, texts))

    @cached_property
    def _graders(self) -> GraderSet:
        return recorded_graders(self._opened)


def _wording_in(values: list[object]) -> set[Wording]:
    """At any depth, so that a new field of a probe or a reply is searched too."""
    texts, waiting = set(), list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, Wording):
            texts.add(value)
        elif isinstance(value, tuple | list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
        elif hasattr(value, "__dict__"):
            waiting += filter(None, vars(value).values())
    return texts


def _plain(text: Wording) -> str:
    return " ".join(text.reveal_plaintext().casefold().split())
