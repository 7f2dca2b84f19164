"""The blind random sample that checks a grader."""

from collections.abc import Mapping
from typing import Any

from flask import redirect, render_template, request, url_for

from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import Opinions
from evalgap.review.labelling import add_labels
from evalgap.review.questions import Question
from evalgap.review.wanted import USUAL_SIZE, Wanted, wanted_labels
from evalgap.viewer import forms, queues
from evalgap.viewer.page import Page, Response, with_replies
from evalgap.viewer.queues import Item
from evalgap.viewer.session import Session

_MODES = ("size", "second", "settle")
"""In the address: a sample of another size, second opinions, or people's disagreements."""


def _mode() -> dict[str, Any]:
    return {name: forms.whole_number(name) for name in _MODES if name in request.args}


def _items(session: Session, wanted: Wanted, mode: Mapping[str, int]) -> list[Item]:
    """From this person's own starting place, which is always the first reply of a probe."""
    labels = session.viewed.labels
    asked: dict[ReplyKey, dict[str, Question]] = wanted.asked
    if "second" in mode or "settle" in mode or wanted.enough:
        asked = _labelled(session, wanted, settling="settle" in mode)
    probes = list(dict.fromkeys(reply.probe for reply in asked))
    passed_over = set(probes[: int(session.queue_start * len(probes))])
    return [
        Item(
            id=wanted.item_id(reply),
            reply=reply,
            workload=wanted.workload_of[reply],
            questions=asked[reply],
            opinions={name: labels.get((reply, name), Opinions()) for name in asked[reply]},
        )
        for reply in sorted(asked, key=lambda reply: reply.probe in passed_over)
    ]


def _labelled(
    session: Session, wanted: Wanted, *, settling: bool
) -> dict[ReplyKey, dict[str, Question]]:
    """The questions that have been answered or, for `settling`, answered in different ways."""
    asked: dict[ReplyKey, dict[str, Question]] = {}
    for (reply, dimension), opinions in session.viewed.labels.items():
        questions = wanted.questions.get(wanted.workload_of.get(reply, ""), {})
        contested = opinions.disputed or any(label.settles for label in opinions.standing)
        if dimension in questions and (contested if settling else opinions.history):
            asked.setdefault(reply, {})[dimension] = questions[dimension]
    return {reply: asked[reply] for reply in wanted.in_order(asked)}


def _lacks_second_opinion(item: Item, person: str) -> bool:
    return any(
        len(opinions.standing) == 1 and all(label.by != person for label in opinions.history)
        for opinions in item.opinions.values()
    )


def _waiting(items: list[Item], mode: Mapping[str, int], person: str) -> list[Item]:
    if "settle" in mode:
        return [item for item in items if item.disputed]
    if "second" in mode:
        return [item for item in items if _lacks_second_opinion(item, person)]
    return [item for item in items if not item.decided]


def _version(opinions: Opinions, person: str, mode: Mapping[str, int]) -> str:
    """Labelling is blind, so other people's labels matter only to someone who settles them."""
    return opinions.version if "settle" in mode else Opinions(tuple(opinions.of(person))).version


def _named(session: Session, wanted: Wanted, items: list[Item], item_id: str) -> Item:
    """A reply can leave the sample while it is open, if the gate comes to need fewer labels."""
    if all(item.id != item_id for item in items):
        labels = session.viewed.labels
        for reply, workload in wanted.workload_of.items():
            if wanted.item_id(reply) == item_id:
                questions = wanted.questions[workload]
                opinions = {name: labels.get((reply, name), Opinions()) for name in questions}
                return Item(item_id, reply, workload, questions, opinions)
    return queues.find(items, item_id)


def show(session: Session) -> Response:
    mode, person = _mode(), session.person
    wanted = wanted_labels(session.viewed.files, mode.get("size"))
    items = _items(session, wanted, mode)
    waiting = _waiting(items, mode, person)
    if "item" in request.args:
        item: Item | None = _named(session, wanted, items, request.args["item"])
    else:
        item = queues.current(items, waiting)
        if item is None and wanted.for_gate:
            # The gate may have asked for more than when this person began.
            item = next(
                (due for due in waiting if not queues.was_shown(session, "sample", due)), None
            )
    opinions = item.opinions if item else {}
    labelled = _items(session, wanted, {"second": 1})
    return render_template(
        "sample.html",
        item=item,
        case=queues.for_reading(session, item, marked=False) if item else None,
        given=item.answers_of(person) if item and not ("settle" in mode and item.disputed) else {},
        versions={name: _version(opinions[name], person, mode) for name in opinions},
        previous=queues.previous(session, "sample", [*items, *labelled], item),
        mode=mode,
        wanted=wanted,
        total=len(items),
        waiting=len(waiting),
        larger=2 * mode.get("size", USUAL_SIZE) if not wanted.enough else USUAL_SIZE,
        second_opinions=len(_waiting(labelled, {"second": 1}, person)),
    )


def label(session: Session) -> Response:
    viewed, mode, person = session.viewed, _mode(), session.person
    wanted = wanted_labels(viewed.files, USUAL_SIZE)
    item = _named(session, wanted, [], request.form["item"])
    scores = forms.answers(item.possible_answers)
    with session.workspace.working_on(viewed.folder.name):
        for dimension in scores:
            version = _version(item.opinions[dimension], person, mode)
            forms.require_unchanged(dimension, version, "This label has changed in another tab.")
        labels = {(item.reply, dimension): score for dimension, score in scores.items()}
        save = add_labels(viewed.files, labels, person, "all" if "settle" in mode else "own")
    for dimension in scores:
        opinions = viewed.labels[item.reply, dimension]
        forms.tell_version(dimension, _version(opinions, person, mode))
    forms.offer_undo(session, save, "Saved your label.", url_for("sample", item=item.id, **mode))
    return redirect(url_for("sample", after=item.id, **mode), 303)


PAGE = Page("sample", "/sample", show, label, title="Label", offered=with_replies)
