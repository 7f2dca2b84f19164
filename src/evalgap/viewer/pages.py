"""The viewer's pages, in the order of its menu. Each is drawn on the server."""

from collections.abc import Callable
from typing import Any

from flask import Flask, g, jsonify, make_response, redirect, request
from jinja2 import StrictUndefined

from evalgap.api.workspace import Workspace
from evalgap.report import labels
from evalgap.spec import formatting, ladder
from evalgap.spec.dimensions import column_of
from evalgap.spec.errors import InputError
from evalgap.viewer import (
    causes_page,
    disagreements_page,
    drafts_page,
    label_page,
    listing,
    overview,
    overview_page,
    probe_page,
    probes_page,
    releases_page,
    unsure_page,
)
from evalgap.viewer.changes import reveal_plaintext_visibly
from evalgap.viewer.code_blocks import blocks
from evalgap.viewer.page import Page, Response
from evalgap.viewer.server import wants_json
from evalgap.viewer.session import Session

_DRAW_IN_A_LINK = 8
"""How much of a draw's id a link holds."""


def _undo(session: Session) -> Response:
    return redirect(session.undo(request.form["done"]).address, 303)


PAGES = (
    overview_page.PAGE,
    causes_page.PAGE,
    probes_page.PAGE,
    probe_page.PAGE,
    unsure_page.PAGE,
    label_page.PAGE,
    disagreements_page.PAGE,
    releases_page.PAGE,
    drafts_page.PAGE,
    Page("undo", "/undo", show=None, change=_undo),
)


def create_app(workspace: Workspace, audit: str | None) -> Flask:
    """The viewer, with no guard of its own: `server.serve` adds that.

    Args:
        workspace: Any of its audits can be opened by a link.
        audit: The one to show where an address names none. Without it, there are only drafts.
    """
    app, session = Flask(__name__), Session(workspace, audit)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= {"reveal_plaintext": reveal_plaintext_visibly, "blocks": blocks}
    app.jinja_env.globals |= {"words": formatting, "labels": labels, "ladder": ladder}
    app.jinja_env.globals |= {"column_of": column_of, "place": overview.place, "PAGE": listing.PAGE}

    @app.template_global()
    def has_part_marks(dimension: str) -> bool:
        return bool(session.shown and dimension in session.shown.with_part_marks)

    @app.context_processor
    def frame() -> dict[str, Any]:
        """Only base.html uses these, and nobody sees that without the token."""
        menu = [page for page in PAGES if page.title and page.offered(session)]
        return {"viewed": session.shown, "viewer": session, "menu": menu}

    @app.url_defaults
    def name_the_audit(endpoint: str, values: dict[str, Any]) -> None:
        """Every link says whose replies it means, since a colleague may have another audit open."""
        if endpoint == "static" or session.shown is None or "audit" in values:
            return
        values["audit"] = session.shown.folder.name
        if endpoint in ("probe", "unsure", "sample"):
            values["draw"] = session.shown.files.draw.id[:_DRAW_IN_A_LINK]

    for page in PAGES:
        methods = ["GET"] * bool(page.show) + ["POST"] * bool(page.change)
        app.add_url_rule(page.address, page.name, _view(session, page), methods=methods)
    return app


def _view(session: Session, page: Page) -> Callable[..., Response]:
    def view(**variables: str) -> Response:
        session.turn_to(request.args.get("audit"))
        draw = request.args.get("draw", "")
        g.other_draw = bool(session.shown and not session.shown.files.draw.id.startswith(draw))
        if page.show and request.method != "POST":
            return page.show(session, **variables)
        assert page.change
        if g.other_draw:
            raise InputError("The audit was drawn again since this page was opened.\nReload it.")
        response = page.change(session, **variables)
        return _for_the_script(session, response) if wants_json() else response

    return view


def _for_the_script(session: Session, redirection: Response) -> Response:
    """The page's script posts a form without leaving it, so that a refusal loses nothing typed."""
    done = (
        {"id": session.done[-1].id, "summary": session.done[-1].summary} if session.done else None
    )
    location = make_response(redirection).location
    return jsonify(location=location, fields=g.get("fields", {}), done=done)
