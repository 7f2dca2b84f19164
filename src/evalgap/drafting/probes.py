"""Items to probes: a model writes the missing wordings, and each is checked to be the same task.

The model never sees a gold answer. It compares each new wording with the original, and that alone
decides whether it is the same task. It also solves each, but only so that a reviewer knows which
drafts to read first: a wording that trips the drafter trips other models too, and a pool without
such wordings would hide the gap.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from evalgap.drafting import prompts, screening
from evalgap.drafting.near_copies import BLINDED, is_near_copy
from evalgap.drafting.prompts import Ask, Part
from evalgap.grading.case import Case, Grade
from evalgap.grading.graders.prose import without_thinking
from evalgap.ladder.seeding import stable_hash
from evalgap.spec.conversation import Reply, Turn
from evalgap.spec.probe import Item, Probe
from evalgap.spec.wording import Wording

ATTEMPTS = 3
SAMPLES_SHOWN = 5
UNSOLVED = "unsolved"
"""The tag of a draft whose original the drafter did not solve, so nothing confirms its gold."""
TRIPPED = "tripped"
"""The tag of a draft whose original the drafter solved, and one of whose wordings it did not."""
RUN_DROPPED = "run-dropped-"
"""With a percentage, the tag of a draft whose run gave no draft for that share of its items."""

Reason = Literal[
    "no_reply",
    "cut_off",
    "unreadable",
    "unsuitable",
    "unchanged",
    "near_copy",
    "gives_away",
    "copies",
    "changes_number",
    "differs",
]
REASONS: dict[Reason, str] = {
    "no_reply": "the provider failed or blocked a request",
    "cut_off": "a reply ran out of tokens",
    "unreadable": "the reply was not in the form asked for",
    "unsuitable": "the question cannot be asked without its choices",
    "unchanged": "a wording repeated the original or another wording",
    "near_copy": "the user's wording was the benchmark's, almost word for word",
    "gives_away": "a wording gave the answer away",
    "copies": "a wording copied a real user's message",
    "changes_number": "a wording left out or changed a number",
    "differs": "a wording was not the same task",
}
_FINAL: tuple[Reason, ...] = ("no_reply", "unsuitable")


@dataclass(frozen=True)
class DraftSettings:
    workload: str
    grade: Callable[[Case], Grade] | None
    """None where no answer can be checked by solving."""
    samples: Sequence[Wording] = ()
    """Real users' messages, whose manner the production wording takes."""
    from_requests: bool = False
    """The items are the production wordings, and the eval wordings are to be written."""
    unfamiliar: bool = False

    @property
    def parts(self) -> tuple[Part, ...]:
        missing: Part = "eval" if self.from_requests else "production"
        return (missing, "paraphrase", "unfamiliar") if self.unfamiliar else (missing, "paraphrase")


@dataclass(frozen=True)
class Drafted:
    probe: Probe
    place: str
    line: int
    rejected_before: tuple[Reason, ...] = ()
    """Why each earlier attempt at it was dropped."""


@dataclass
class _Attempt:
    item: Item
    samples: list[Wording]
    solved: bool = False
    wordings: Mapping[Part, Wording] = field(default_factory=dict)
    rejected: Reason | None = None
    rejected_before: tuple[Reason, ...] = ()
    tripped: bool = False


def draft(
    items: Sequence[Item], settings: DraftSettings, ask: Ask
) -> tuple[list[Drafted], list[tuple[Item, Reason, tuple[Wording, ...]]]]:
    """The drafts, and the items dropped, with their reason and their last wordings.

    An item's prompts depend on no other item.

    Args:
        items: The tasks to write wordings for.
        settings: Which wordings to write, in whose manner, and how an answer is graded.
        ask: Sends prompts to the drafting model.
    """
    works = [_Attempt(item, _samples_for(item, settings.samples)) for item in items]
    pending = works
    for attempt in range(ATTEMPTS):
        again = " again" if attempt else ""
        _write(pending, settings, ask, f"Writing{again}")
        _compare(_accepted(pending), settings, ask, f"Checking{again}")
        pending = [work for work in pending if work.rejected and work.rejected not in _FINAL]
    _solve_originals(_accepted(works), settings, ask)
    _solve_wordings([work for work in _accepted(works) if work.solved], settings, ask)
    drafts = [
        Drafted(_probe(work, settings), work.item.place, work.item.line, work.rejected_before)
        for work in _accepted(works)
    ]
    dropped = [
        (work.item, work.rejected, tuple(work.wordings.values())) for work in works if work.rejected
    ]
    return drafts, dropped


def _accepted(works: Sequence[_Attempt]) -> list[_Attempt]:
    return [work for work in works if work.rejected is None]


def as_probe(item: Item, settings: DraftSettings, wordings: Mapping[Part, Wording]) -> Probe:
    """The item's own wording stands on each side that `wordings` lacks."""
    return Probe(
        workload=settings.workload,
        eval=wordings.get("eval", item.task),
        paraphrase=tuple(text for part, text in wordings.items() if part in _PARAPHRASES),
        production=wordings.get("production", item.task),
        thread=item.thread if settings.from_requests else (),
        eval_thread=_kept_thread(item, settings),
        gold=item.gold,
        choices=item.choices,
        expect=item.expect,
        stratum=item.stratum,
        family=item.family,
        rubric=item.rubric,
    )


_PARAPHRASES = ("paraphrase", "unfamiliar")


def _probe(work: _Attempt, settings: DraftSettings) -> Probe:
    applies = {
        BLINDED: settings.from_requests,
        "unfamiliar": settings.unfamiliar,
        UNSOLVED: not work.solved,
        TRIPPED: work.tripped,
    }
    tags = tuple(tag for tag in applies if applies[tag])
    return as_probe(work.item, settings, work.wordings).model_copy(update={"tags": tags})


def _kept_thread(item: Item, settings: DraftSettings) -> tuple[Turn, ...]:
    """The turns before a written wording. A benchmark's system prompt belongs to its harness."""
    return () if settings.from_requests else tuple(t for t in item.thread if t.role != "system")


def _samples_for(item: Item, samples: Sequence[Wording]) -> list[Wording]:
    task = stable_hash(item.task.reveal_plaintext())
    return sorted(samples, key=lambda sample: stable_hash(task, sample.reveal_plaintext()))[
        :SAMPLES_SHOWN
    ]


def _write(works: Sequence[_Attempt], settings: DraftSettings, ask: Ask, label: str) -> None:
    asked = []
    for work in works:
        if work.rejected:
            work.rejected_before += (work.rejected,)
        faults = [REASONS[reason] for reason in work.rejected_before]
        firmly = "near_copy" in work.rejected_before
        asked.append(prompts.writing(work.item, settings.parts, work.samples, faults, firmly))
    for work, reply in zip(works, ask(label, asked, settings.parts), strict=True):
        work.wordings = prompts.parts_of(reply, settings.parts) or {}
        work.rejected = prompts.failure(reply) or _screen(work, reply)


def _screen(work: _Attempt, reply: Reply) -> Reason | None:
    item, wordings = work.item, list(work.wordings.values())
    if not wordings:
        unsuitable = item.choices and prompts.says_unsuitable(reply)
        return "unsuitable" if unsuitable else "unreadable"
    if any(screening.copies(wording, item, work.samples) for wording in wordings):
        return "copies"
    if any(screening.gives_away(wording, item) for wording in wordings):
        return "gives_away"
    # Only an imitation can be too close. A real user may well write like a benchmark.
    if "production" in work.wordings and is_near_copy(item.task, work.wordings["production"]):
        return "near_copy"
    if screening.repeats([item.task, *wordings]):
        return "unchanged"
    if any(screening.changes_a_number(wording, item) for wording in wordings):
        return "changes_number"
    return None


def _compare(works: Sequence[_Attempt], settings: DraftSettings, ask: Ask, label: str) -> None:
    checks = [(work, text) for work in works for text in work.wordings.values()]
    asked = [
        prompts.comparing(work.item, text, _kept_thread(work.item, settings))
        for work, text in checks
    ]
    for (work, _), reply in zip(checks, ask(label, asked), strict=True):
        verdict: Reason | None = None if prompts.says_same(reply) else "differs"
        work.rejected = work.rejected or prompts.failure(reply) or verdict


def _solve_originals(works: Sequence[_Attempt], settings: DraftSettings, ask: Ask) -> None:
    if settings.grade is None:
        return
    solvable = [work for work in works if work.item.gold and work.item.expect == "answer"]
    listed = not settings.from_requests
    asked = [
        prompts.solving(work.item.task, work.item.choices if listed else (), work.item.thread)
        for work in solvable
    ]
    for work, reply in zip(solvable, ask("Solving the originals", asked), strict=True):
        work.solved = _is_right(reply, work.item, work.item.task, listed, settings)


def _solve_wordings(works: Sequence[_Attempt], settings: DraftSettings, ask: Ask) -> None:
    """Only an eval wording is shown its choices: the others are also sent with no frame."""
    checks = [
        (work, text, part == "eval") for work in works for part, text in work.wordings.items()
    ]
    asked = [
        prompts.solving(
            text, work.item.choices if listed else (), _kept_thread(work.item, settings)
        )
        for work, text, listed in checks
    ]
    for (work, text, listed), reply in zip(checks, ask("Solving the drafts", asked), strict=True):
        if not _is_right(reply, work.item, text, listed, settings):
            work.tripped = True


def _is_right(
    reply: Reply, item: Item, asked: Wording, listed: bool, settings: DraftSettings
) -> bool:
    answer, finished = without_thinking(reply.answer.reveal_plaintext())
    if settings.grade is None or reply.status != "ok" or not finished:
        return False
    case = Case(
        reply=Wording(answer),
        gold=item.gold,
        task=asked,
        prompt=asked,
        choices=item.choices,
        lists_choices=listed and bool(item.choices),
    )
    return settings.grade(case).score == 1
