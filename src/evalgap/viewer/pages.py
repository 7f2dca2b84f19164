"""The viewer's addresses. A page is drawn on the server, and each change is a form."""

import secrets
from collections import Counter
from typing import Any

import pandas as pd
from flask import Flask, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue as Page
from jinja2 import StrictUndefined

from evalgap.api.workspace import Workspace
from evalgap.decisions.keys import ReplyKey
from evalgap.drafting.dropped import read_dropped
from evalgap.registry.store import Vault
from evalgap.report import labels
from evalgap.review import sampling
from evalgap.spec import formatting, ladder
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.spec.scores import UNSURE
from evalgap.spec.wording import Wording
from evalgap.viewer import flips, listing, overview, probe, queues
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.changes import reveal_plaintext_visibly, with_answer_marked
from evalgap.viewer.drafts import Drafts
from evalgap.viewer.flips import ProbeTable
from evalgap.viewer.listing import PAGE, Query
from evalgap.viewer.transcripts import Transcripts

_SETTLED = "Read in the queue of unsure grades."


def create_app(workspace: Workspace, audit: str | None) -> Flask:
    """It has no guard of its own: `server.serve` adds that."""
    app = Flask(__name__)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters["reveal_plaintext"] = reveal_plaintext_visibly
    app.jinja_env.globals |= {"words": formatting, "labels": labels, "ladder": ladder}
    app.jinja_env.globals |= {"flips": flips, "place": overview.place, "PAGE": PAGE}
    pages = Pages(workspace, audit)
    app.context_processor(pages.navigation)
    for address, show, change in (
        ("/", pages.overview, None),
        ("/probes", pages.probes, pages.search),
        ("/probes/<name>", pages.probe, pages.correct),
        ("/unsure", pages.unsure, pages.settle),
        ("/sample", pages.sample, pages.label),
        ("/disagreements", pages.disagreements, None),
        ("/drafts", pages.drafts, pages.review),
    ):
        app.get(address)(show)
        if change:
            app.post(address)(change)
    return app


class Pages:
    def __init__(self, workspace: Workspace, audit: str | None) -> None:
        self._workspace = workspace
        self._folder = workspace.audit(audit) if audit else None
        self._searches: dict[str, Wording] = {}
        self._drafts_read: set[tuple[str, int]] = set()
        try:
            self._key: Vault | None = workspace.registry.unlock()
        except NoKeyError:
            self._key = None
        self._viewed = self._read()

    def _read(self) -> ViewedAudit | None:
        if self._folder and self._folder.scores.exists():
            return ViewedAudit.as_far_as_allowed(self._workspace, self._folder.name, self._key)
        return None

    @property
    def _audit(self) -> ViewedAudit:
        if self._viewed is None or self._viewed.outdated:
            self._viewed = self._read()
        if self._viewed is None:
            name = self._folder.name if self._folder else "AUDIT"
            abort(404, f"There are no replies to show yet.\nRun `evalgap run {name}`, and view it.")
        return self._viewed

    @property
    def _vault(self) -> Vault:
        return self._key or abort(403, "You hold no key, so you see only ids and numbers.")

    @property
    def _transcripts(self) -> Transcripts:
        return self._audit.transcripts or abort(403, self._audit.locked)

    def navigation(self) -> dict[str, Any]:
        """Only base.html uses it, which nobody sees without the token."""
        return {"viewed": self._viewed, "holder": self._key and self._key.holder.name}

    def _table(self, query: Query) -> ProbeTable:
        systems = self._audit.scores.systems
        name = query.system or self._audit.audit.audited[0].label
        return systems.get(name) or abort(404, "The audit has no such system.")

    def overview(self) -> Page:
        if not (self._folder and self._folder.scores.exists()):
            return redirect(url_for("drafts"))
        viewed, query = self._audit, Query.read(request.args)
        gate, table = viewed.gate(), self._table(query)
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
            shown[name] = overview.figures(table, name, dimension, workload.dimensions[dimension])
        deciding = self._table(Query())
        return render_template(
            "overview.html", query=query, gate=gate, results=results, shown=shown, table=deciding
        )

    def _selected(self, query: Query) -> pd.DataFrame:
        text = self._searches.get(query.search or "")
        found = self._transcripts.containing(text) if text else None
        return listing.select(self._table(query), query, found)

    def probes(self) -> Page:
        query = Query.read(request.args)
        selected, table = self._selected(query), self._table(query)
        rows = selected[(query.page - 1) * PAGE :][:PAGE]
        return render_template(
            "probes.html",
            query=query,
            table=table,
            selected=selected,
            rows=rows.to_dict("index"),
            means=table.means(query.dimension).loc[rows.index].to_dict("index"),
            rungs=[rung for rung in ladder.LADDER if rung in table.means(query.dimension)],
            searched=self._searches.get(query.search or ""),
        )

    def search(self) -> Page:
        """The filters are posted, since the text of a search must stay out of the address."""
        query, name = Query.read(request.form), None
        if text := request.form.get("text", "").strip():
            self._searches[name := secrets.token_hex(6)] = Wording(text)
        return redirect(url_for("probes", **query.but(search=name)), 303)

    def probe(self, name: str) -> Page:
        viewed, query = self._audit, Query.read(request.args)
        shown = probe.replies(viewed, name, query) or abort(404, "There is no such reply.")
        table, listed = self._table(query), list(self._selected(query).index)
        return render_template(
            "probe.html",
            name=name,
            query=query,
            facts=table.probes.loc[name],
            unit=table.units[flips.column_of(query.dimension)],
            probe=viewed.transcripts and viewed.transcripts.probes[name],
            shown=shown,
            start=probe.first_flip(shown, query),
            listed=listed,
            position=listed.index(name) if name in listed else None,
        )

    def correct(self, name: str) -> Page:
        form, corrector = request.form, self._audit.corrector
        reply = corrector.reply(name, form["rung"], form["system"], _whole("repeat"))
        with self._workspace.working_on(self._audit.folder.name):
            if "undo" in form:
                corrector.undo(reply, form["dimension"])
            else:
                score = form.get("score", float("nan"), type=float)
                corrector.correct(reply, form["dimension"], score, Wording(form["reason"]))
        back = Query.read(request.args).but()
        return redirect(url_for("probe", name=name, _anchor=f"reply-{_whole('at')}", **back), 303)

    def _for_reading(self, key: ReplyKey, mark: str | None = None) -> dict[str, Any]:
        """A reply as a sheet of labels has it. `mark` is the dimension whose answer is marked."""
        transcript = self._transcripts.of(key.probe)[key]
        case = transcript.case or abort(404, "This reply is missing from the transcripts.")
        cells = {
            part: Wording(text) for part, text in sampling.reveal_plaintext_cells(case).items()
        }
        extracted = transcript.grades[mark].extracted if mark else None
        return cells | {"reply": with_answer_marked(cells["reply"], extracted)}

    def unsure(self) -> Page:
        viewed, at = self._audit, _whole("at", 0)
        waiting = queues.unsure(viewed)
        if at >= len(waiting):
            return render_template("unsure.html", waiting=len(waiting), row=None)
        row = waiting.iloc[at]
        asked = row[UNSURE].split()
        return render_template(
            "unsure.html",
            waiting=len(waiting),
            at=at,
            row=row,
            case=self._for_reading(ReplyKey.of_row(row.to_dict()), asked[0]),
            questions={n: sampling.question(viewed.audit, row["workload"], n) for n in asked},
        )

    def settle(self) -> Page:
        form, corrector = request.form, self._audit.corrector
        reason = Wording(form.get("reason", "").strip() or _SETTLED)
        reply = corrector.reply(form["probe"], form["rung"], form["system"], _whole("repeat"))
        with self._workspace.working_on(self._audit.folder.name):
            for name, score in _answers().items():
                corrector.correct(reply, name, score, reason)
        return redirect(url_for("unsure", at=_whole("at", 0) or None), 303)

    def sample(self) -> Page:
        viewed, size = self._audit, _whole("size", queues.usual_size(self._audit))
        sample = queues.Sample.of(viewed, size)
        waiting = sample.waiting
        after = (at for at in waiting if at >= _whole("start", 0))
        at = _whole("at", next(after, len(sample.items)))
        context = {"sample": sample, "waiting": len(waiting), "size": size, "at": at}
        if at >= len(sample.items):
            more = len(queues.Sample.of(viewed, 2 * size).items) - len(sample.items)
            return render_template("sample.html", item=None, more=more, **context)
        item = sample.items[at]
        case, workload = self._for_reading(item), sample.workload_of[item]
        questions = {n: sampling.question(viewed.audit, workload, n) for n in sample.given(item)}
        return render_template("sample.html", item=item, case=case, questions=questions, **context)

    def label(self) -> Page:
        viewed, size = self._audit, _whole("size", queues.usual_size(self._audit))
        with self._workspace.working_on(viewed.folder.name):
            queues.Sample.of(viewed, size).keep(viewed, request.form["item"], _answers())
        return redirect(url_for("sample", size=size, start=_whole("at") + 1), 303)

    def disagreements(self) -> Page:
        compared = queues.against_labels(self._audit)
        differing = compared[compared["label"] != compared["score"]]
        return render_template(
            "disagreements.html", labelled=len(compared), rows=differing.to_dict("records")
        )

    def drafts(self) -> Page:
        drafts, at = Drafts(self._vault, self._drafts_read), _whole("at", 0)
        dropped = read_dropped(self._workspace.root, self._vault)
        return render_template(
            "drafts.html",
            waiting=len(drafts.ids),
            at=at,
            draft=drafts.open(drafts.ids[at]) if at < len(drafts.ids) else None,
            dropped=dropped,
            reasons=Counter(each.why for each in dropped).most_common(),
        )

    def review(self) -> Page:
        approve = request.form["verdict"] == "approve"
        Drafts(self._vault, self._drafts_read).decide(
            request.form["id"], _whole("version"), approve=approve
        )
        return redirect(url_for("drafts", at=_whole("at", 0) or None), 303)


def _whole(name: str, default: int | None = None) -> int:
    text = request.form.get(name) or request.args.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"`{name}` must be a whole number.")
    return int(text)


def _answers() -> dict[str, int]:
    """By dimension."""
    given = {n.removeprefix("label-"): v for n, v in request.form.items() if n.startswith("label-")}
    if not given or not set(given.values()) <= {"0", "1"}:
        raise InputError("Answer each question with yes or no.")
    return {name: int(value) for name, value in given.items()}
