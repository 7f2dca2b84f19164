"""The list of probes."""

import secrets

import pandas as pd
from flask import redirect, render_template, request, url_for

from evalgap.spec.ladder import LADDER
from evalgap.spec.wording import Wording
from evalgap.viewer import listing
from evalgap.viewer.listing import Query, table_for
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session


def selected(session: Session, query: Query) -> pd.DataFrame:
    """The probes that pass the query's filters, in the list's order."""
    viewed, text = session.viewed, session.searches.get(query.search or "")
    system = query.system or viewed.audit.audited[0].label
    matching = session.transcripts.containing(text, system) if text else None
    return listing.select(table_for(viewed, query), query, matching)


def show(session: Session) -> Response:
    query = Query.read(request.args)
    probes, table = selected(session, query), table_for(session.viewed, query)
    rows = probes[(query.page - 1) * listing.PAGE :][: listing.PAGE]
    means = table.means(query.dimension)
    return render_template(
        "probes.html",
        query=query,
        table=table,
        selected=probes,
        rows=rows.to_dict("index"),
        means=means.loc[rows.index].to_dict("index"),
        sent=table.rungs_sent(list(rows.index)),
        rungs=[
            rung for rung in LADDER if rung in means and rung not in session.viewed.skipped_rungs
        ],
        searched=session.searches.get(query.search or ""),
    )


def search(session: Session) -> Response:
    """The filters are posted, since the text of a search must stay out of the address."""
    query, name = Query.read(request.form), None
    text = request.form.get("text", "").strip()
    if text:
        name = secrets.token_hex(6)
        session.searches[name] = Wording(text)
    return redirect(url_for("probes", **query.but(search=name)), 303)


PAGE = Page("probes", "/probes", show, search, title="Probes")
