"""An audit's requests, replies and grades, in memory, once the ledger knows who reads them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from evalgap.decisions.keys import ReplyKey
from evalgap.grading.case import Case, Grade
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.scoring import grade_calls
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.wording import Wording
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.judging import recorded_graders


@dataclass(frozen=True)
class Transcript:
    call: Call
    reply: Reply | None
    case: Case | None
    grades: Mapping[str, Grade]
    """By the graders as they are now. Only scores.csv says what counted."""


class Transcripts:
    def __init__(
        self, opened: DecryptedDraw, purpose: str, only: Collection[str] | None = None
    ) -> None:
        self._opened, self._replies = opened, opened.replies_so_far()
        opened.vault.record_release(purpose, opened.draw, only)
        self.probes = {name: p for name, p in opened.probes.items() if not only or name in only}
        self._calls: dict[str, list[Call]] = defaultdict(list)
        for call in opened.calls:
            self._calls[call.probe].append(call)

    def of(self, probe: str) -> dict[ReplyKey, Transcript]:
        calls = self._calls[probe]
        graded = grade_calls(self._opened.audit, self.probes, calls, self._replies, self._graders)
        return {
            ReplyKey.of_call(call): Transcript(
                call, self._replies.get(call.key), graded[call.key].case, graded[call.key].grades
            )
            for call in calls
        }

    def containing(self, wanted: Wording) -> set[str]:
        """The probes that have this text in their id, wording or replies, in any letter case."""
        text = _searchable(wanted.reveal_plaintext())
        return {probe for probe, whole in self._texts.items() if text in whole}

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {
            name: "\n".join({_searchable(text.reveal_plaintext()) for text in self._wording(name)})
            for name in self.probes
        }

    def _wording(self, name: str) -> Iterator[Wording]:
        probe = self.probes[name]
        yield from (Wording(name), probe.eval, probe.production, probe.gold or Wording(""))
        yield from (*probe.paraphrase, *probe.choices, *probe.followups)
        yield from (turn.content for turn in (*probe.thread, *probe.eval_thread))
        for reply in filter(None, (self._replies.get(call.key) for call in self._calls[name])):
            yield from (reply.answer, reply.reasoning, *(turn.content for turn in reply.turns))

    @cached_property
    def _graders(self) -> GraderSet:
        return recorded_graders(self._opened)


def _searchable(text: str) -> str:
    return " ".join(text.casefold().split())
