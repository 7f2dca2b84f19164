"""Each workload's scores, release after release."""

from flask import render_template

from evalgap.releases.history import history_of
from evalgap.report.history_chart import history_chart
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session


def show(session: Session) -> Response:
    viewed = session.viewed
    history = history_of(viewed.folder, viewed.outputs) if viewed.outputs else None
    charts = [(track, history_chart(track)) for track in history.tracks] if history else []
    return render_template("releases.html", history=history, charts=charts)


def _follows_another(session: Session) -> bool:
    return bool(session.shown and session.shown.outputs and session.shown.audit.follows)


PAGE = Page("releases", "/releases", show, title="Releases", offered=_follows_another)
