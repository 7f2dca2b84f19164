"""A queue of replies with questions to answer, as Unsure and Label both show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flask import abort, request

from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import Decision, Opinions
from evalgap.review.questions import Question, reveal_plaintext_parts
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.viewer.session import Session


@dataclass(frozen=True)
class Item:
    id: str
    """It tells neither the probe nor the rung."""
    reply: ReplyKey
    workload: str
    questions: Mapping[str, Question]
    opinions: Mapping[str, Opinions]
    """By dimension, as are the questions."""

    @property
    def decided(self) -> bool:
        return all(opinions.standing for opinions in self.opinions.values())

    @property
    def disputed(self) -> bool:
        return any(opinions.disputed for opinions in self.opinions.values())

    def answers_of(self, person: str) -> dict[str, Decision]:
        given = {dimension: opinions.of(person) for dimension, opinions in self.opinions.items()}
        return {dimension: decisions[-1] for dimension, decisions in given.items() if decisions}

    @property
    def possible_answers(self) -> dict[str, Mapping[str, float]]:
        return {dimension: question.answers for dimension, question in self.questions.items()}


def find(items: Sequence[Item], item_id: str) -> Item:
    for item in items:
        if item.id == item_id:
            return item
    raise InputError("That reply is not in this queue any more.\nOpen the queue again.")


def current(items: Sequence[Item], waiting: Sequence[Item]) -> Item | None:
    """The one that the address names as `item`, or the first that waits `after` another."""
    if "item" in request.args:
        return find(items, request.args["item"])
    ids = [item.id for item in items]
    after = request.args.get("after", "")
    later = set(ids[ids.index(after) + 1 :] if after in ids else ids)
    return next((item for item in waiting if item.id in later), None)


def previous(session: Session, queue: str, items: Sequence[Item], item: Item | None) -> str | None:
    """The id of the reply that was shown before. It reaches back into earlier sittings too."""
    key = queue, session.viewed.files.draw.id
    if key not in session.trails:
        times = {}
        for earlier in items:
            for answer in earlier.answers_of(session.person).values():
                times[earlier.id] = answer.at.timestamp() if answer.at else 0
        session.trails[key] = sorted(times, key=times.__getitem__)
    trail, known = session.trails[key], {listed.id for listed in items}
    if item and item.id not in trail:
        trail.append(item.id)
    before = trail[: trail.index(item.id)] if item else trail
    return next((item_id for item_id in reversed(before) if item_id in known), None)


def was_shown(session: Session, queue: str, item: Item) -> bool:
    return item.id in session.trails.get((queue, session.viewed.files.draw.id), [])


def for_reading(session: Session, item: Item, *, marked: bool) -> dict[str, Any]:
    """The reply's parts, as a sheet has them. `marked` shows where the grader found its answer."""
    transcript = session.transcripts.of(item.reply.probe)[item.reply]
    case = transcript.case or abort(404, "This reply is missing from the transcripts.")
    compares = any(question.compares for question in item.questions.values())
    texts = reveal_plaintext_parts(case, with_reference=compares)
    parts = {name: Wording(text) for name, text in texts.items()}
    reply = [(parts["reply"], False)]
    if marked:
        reply = transcript.marked(parts["reply"], next(iter(item.questions)))
    return {**parts, "reply": reply}
