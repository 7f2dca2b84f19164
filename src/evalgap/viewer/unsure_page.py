"""The grades of which a grader is unsure, in random order, so that a few speak for the rest."""

from typing import Any

from flask import redirect, render_template, request, url_for

from evalgap.decisions.keys import ReplyKey, source_of
from evalgap.decisions.records import Opinions
from evalgap.decisions.unsure_order import distance, in_the_gap
from evalgap.files.records import data_digest
from evalgap.review.questions import question
from evalgap.review.readings import reading_checks
from evalgap.spec.scores import UNSURE
from evalgap.spec.wording import Wording
from evalgap.verdict.rules import Rules
from evalgap.viewer import forms, queues
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.page import Page, Response, with_replies
from evalgap.viewer.probe_page import what_stands
from evalgap.viewer.queues import Item
from evalgap.viewer.session import Session

_NO_REASON = "Read in the queue of unsure grades."


def _items(session: Session) -> tuple[list[Item], set[str]]:
    """Every unsure reply, decided or not, and the ids of those that count towards a gap.

    Those come first: by system and workload, and then from this person's place on the circle.
    """
    viewed, start = session.viewed, session.queue_start
    if UNSURE not in viewed.graded:
        return [], set()
    unsure = viewed.graded[viewed.graded[UNSURE] != ""]
    draw, corrections = viewed.files.draw.id, viewed.scores.corrections
    systems = [system.label for system in viewed.audit.audited]
    workloads = [workload.name for workload in viewed.audit.workloads]

    def order(row: dict[Any, Any]) -> tuple[object, ...]:
        place = systems.index(row["system"]), workloads.index(row["workload"])
        return not row["counts"], place, distance(draw, source_of(row), start)

    items: dict[ReplyKey, Item] = {}
    counting = set()
    for row in sorted(unsure.assign(counts=in_the_gap(unsure)).to_dict("records"), key=order):
        source, dimensions = source_of(row), row[UNSURE].split()
        if source in items:
            continue
        items[source] = Item(
            id="u" + data_digest([draw, *source])[:12],
            reply=ReplyKey.of_row(row),
            workload=row["workload"],
            questions={name: question(viewed.audit, row["workload"], name) for name in dimensions},
            opinions={name: corrections.get((source, name), Opinions()) for name in dimensions},
        )
        if row["counts"]:
            counting.add(items[source].id)
    return list(items.values()), counting


def _needed_by_gate(viewed: ViewedAudit) -> dict[tuple[str, str], int]:
    """By workload and column, about how many more decisions the gate is waiting for."""
    files = viewed.files
    rules = Rules.of(viewed.scores.rows, files.settings.level, files.audit, files.measures)
    checks = reading_checks(rules)
    turning = {(check.workload, check.dimension) for check in checks if check.outcome == "fail"}
    needed = {}
    for place, verdict in rules.verdicts.items():
        settled = verdict.passes or any(ruling.sure for ruling in verdict.rulings.values())
        if place in turning or (
            verdict.dimension.gated and verdict.unsure.estimated and not settled
        ):
            needed[place[0], verdict.dimension.column] = verdict.unsure.to_decide
    return needed


def show(session: Session) -> Response:
    viewed, (items, counting) = session.viewed, _items(session)
    needed, first_system = _needed_by_gate(viewed), viewed.audit.audited[0].label
    undecided = [item for item in items if not item.decided]
    for_gate = [
        item
        for item in undecided
        if item.id in counting
        and item.reply.system == first_system
        and any((item.workload, dimension) in needed for dimension in item.questions)
    ]
    # Someone who came to serve the gate is told when that is done.
    serving_gate = bool(for_gate) or "gate" in request.args
    waiting = for_gate if serving_gate else undecided
    item = queues.current(items, waiting)
    skipped = waiting[: waiting.index(item)] if item in waiting else []
    given = item.answers_of(session.person) if item else {}
    reasons = [viewed.corrector.reason(answer) for answer in given.values()]
    return render_template(
        "unsure.html",
        item=item,
        case=queues.for_reading(session, item, marked=True) if item else None,
        given=given,
        reason=next((text for text in reasons if text and text != Wording(_NO_REASON)), None),
        previous=queues.previous(session, "unsure", items, item),
        mode={"gate": 1} if serving_gate else {},
        total=len(items),
        undecided=len(undecided),
        waiting=len(waiting),
        needed=sum(needed.values()) if for_gate else 0,
        skipped=skipped if for_gate else [],
        disputed=sum(opinions.disputed for opinions in viewed.scores.corrections.values()),
    )


def decide(session: Session) -> Response:
    corrector, (items, counting) = session.viewed.corrector, _items(session)
    item = queues.find(items, request.form["item"])
    scores = forms.answers(item.possible_answers)
    reason = Wording(request.form.get("reason", "").strip() or _NO_REASON)
    start = session.queue_start if item.id in counting else None
    with session.workspace.working_on(session.viewed.folder.name):
        for dimension in scores:
            opinions = item.opinions[dimension]
            forms.require_unchanged(dimension, opinions.version, what_stands(opinions))
        save = corrector.correct(item.reply, scores, reason, start)
    for dimension in scores:
        forms.tell_version(dimension, corrector.opinions(item.reply, dimension).version)
    mode: dict[str, Any] = {"gate": request.args.get("gate")}
    summary = f"Saved your decision on {item.reply.probe}."
    forms.offer_undo(session, save, summary, url_for("unsure", item=item.id, **mode))
    return redirect(url_for("unsure", after=item.id, **mode), 303)


PAGE = Page("unsure", "/unsure", show, decide, title="Unsure", offered=with_replies)
