"""One probe's replies side by side, where a grade can be corrected."""

from flask import abort, redirect, render_template, request, url_for

from evalgap.decisions.records import Opinions
from evalgap.spec.dimensions import column_of
from evalgap.spec.wording import Wording
from evalgap.viewer import forms, opening, probe
from evalgap.viewer.listing import Query, table_for
from evalgap.viewer.page import Page, Response
from evalgap.viewer.probes_page import selected
from evalgap.viewer.session import Session


def show(session: Session, name: str) -> Response:
    viewed, asked = session.viewed, Query.read(request.args)
    table, listed = table_for(viewed, asked), list(selected(session, asked).index)
    query = opening.completed(asked, probe.rows_for(viewed, name))
    shown = probe.replies(viewed, name, query) or abort(404, "There is no such reply.")
    return render_template(
        "probe.html",
        name=name,
        query=query,
        not_sent=asked.compare if asked.compare != query.compare else None,
        facts=table.probes.loc[name],
        unit=table.units[column_of(query.dimension)],
        probe=viewed.transcripts and viewed.transcripts.probes[name],
        shown=shown,
        start=opening.first_card(shown, query),
        listed=listed,
        position=listed.index(name) if name in listed else None,
    )


def what_stands(opinions: Opinions) -> str:
    """For a page that was drawn before these decisions."""
    now = opinions.summary or "its correction was taken back"
    return f"This grade has changed since the page was opened: {now}."


def correct(session: Session, name: str) -> Response:
    form, viewed, corrector = request.form, session.viewed, session.viewed.corrector
    reply = corrector.reply(name, form["rung"], form["system"], forms.whole_number("repeat"))
    dimension = form["dimension"]
    with session.workspace.working_on(viewed.folder.name):
        opinions = corrector.opinions(reply, dimension)
        forms.require_unchanged(dimension, opinions.version, what_stands(opinions))
        if "take-back" in form:
            save, did = corrector.take_back(reply, dimension), "Took back the correction of"
        else:
            score = form.get("score", float("nan"), type=float)
            save = corrector.correct(reply, {dimension: score}, Wording(form["reason"]))
            did = f"Saved {score:g} as the"
    place = {"system": reply.system, "rung": reply.rung, "repeat": reply.repeat}
    address = url_for("probe", name=name, **Query.read(request.args).but(**place))
    forms.offer_undo(session, save, f"{did} {dimension} of {name} on {reply.rung}.", address)
    return redirect(address, 303)


PAGE = Page("probe", "/probes/<name>", show, correct)
