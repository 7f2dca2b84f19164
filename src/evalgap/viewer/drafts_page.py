"""Drafts that wait for review, those that were decided, and those that were dropped."""

from collections import Counter

from flask import redirect, render_template, request, url_for

from evalgap.drafting.dropped import read_dropped
from evalgap.spec.errors import InputError
from evalgap.viewer import forms
from evalgap.viewer.draft_review import Drafts
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session

_DID = {"approve": "Approved", "reject": "Rejected", "reopen": "Reopened"}


def _drafts(session: Session) -> Drafts:
    return Drafts(session.vault, session.drafts_read)


def show(session: Session) -> Response:
    drafts = _drafts(session)
    queue = drafts.queue(session.queue_start)
    after = request.args.get("after", "")
    later = queue[queue.index(after) + 1 :] if after in queue else queue
    wanted = [request.args.get("draft", ""), *later]
    name = next((name for name in wanted if name in drafts.waiting), None)
    dropped = read_dropped(session.workspace.root, session.vault)
    return render_template(
        "drafts.html",
        waiting=len(drafts.waiting),
        draft=drafts.open(name) if name else None,
        decided=drafts.decided,
        dropped=dropped,
        reasons=Counter(item.why for item in dropped).most_common(),
    )


def decide(session: Session) -> Response:
    name, verdict = request.form["id"], request.form["verdict"]
    if verdict not in _DID:
        raise InputError("Approve the draft, or reject it.")
    before = _drafts(session)
    before.decide(name, forms.whole_number("version"), verdict)
    opposite = "reopen" if verdict != "reopen" else before.verdict_on(name)
    address = url_for("drafts", draft=name)
    summary = f"{_DID[verdict]} {name}."
    session.did(summary, address, lambda: _drafts(session).decide(name, None, opposite))
    return redirect(address if verdict == "reopen" else url_for("drafts", after=name), 303)


def _has_registry(session: Session) -> bool:
    return bool(session.key and not (session.shown and session.shown.first_look))


PAGE = Page("drafts", "/drafts", show, decide, title="Drafts", offered=_has_registry)
