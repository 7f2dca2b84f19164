"""The first page: the verdict, and each workload's ladder and waterfall."""

from flask import redirect, render_template, request, url_for

from evalgap.results.findings import findings_of
from evalgap.viewer import overview
from evalgap.viewer.listing import Query, table_for
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session


def show(session: Session) -> Response:
    if not session.shown:
        return redirect(url_for("drafts"))
    viewed, query = session.viewed, Query.read(request.args)
    gate, table = viewed.gate(), table_for(viewed, query)
    if not viewed.outputs:
        return redirect(url_for("probes"))
    first = viewed.outputs.results
    results = first.other_systems.get(query.system or "", first)
    shown = {}
    for name, workload in results.workloads.items():
        if name == query.workload and query.dimension in workload.dimensions:
            dimension = query.dimension
        elif workload.dimensions:
            dimension = overview.leading_dimension(name, workload, gate)
        else:
            continue
        result = workload.dimensions[dimension]
        shown[name] = overview.figures(table, name, dimension, result, viewed.skipped_rungs)
    deciding = table_for(viewed, Query())
    findings = findings_of(first, viewed.outputs.measures, gate)
    return render_template(
        "overview.html",
        query=query,
        gate=gate,
        cautions=[finding for finding in findings if finding.kind == "caution"],
        results=results,
        shown=shown,
        table=deciding,
    )


def _has_results(session: Session) -> bool:
    return bool(session.shown and session.shown.outputs)


PAGE = Page("overview", "/", show, title="Overview", offered=_has_results)
