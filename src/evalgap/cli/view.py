"""`evalgap view` and `evalgap show`: the replies behind a finding."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.text import Text

from evalgap.cli.arguments import AuditName, open_audit, open_workspace
from evalgap.cli.probe_views import ProbeId
from evalgap.cli.terminal import err, out, print_rows

if TYPE_CHECKING:
    from evalgap.spec.conversation import Call
    from evalgap.spec.wording import Wording
    from evalgap.viewer.changes import Part, Spans
    from evalgap.viewer.probe import ShownGrade, ShownReply


def view(
    audit: Annotated[
        str | None,
        typer.Argument(metavar="[AUDIT]", help="An audit, or a folder that `quick` wrote."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="By default 7357, or else a free one."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Read the replies behind a finding, correct grades and review drafts, in your browser.

    The page is served on this machine alone. The ledger records that you read the draw.
    """
    from evalgap.viewer.pages import create_app
    from evalgap.viewer.server import serve

    workspace, name = open_audit(audit) if audit else (open_workspace(), None)
    serve(create_app(workspace, name), port, not no_browser, out.print)


def show(
    audit: AuditName,
    probe: ProbeId,
    wording: Annotated[
        bool, typer.Option("--wording", help="Print the secret text. The ledger records this.")
    ] = False,
    form: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
) -> None:
    """Print one probe's ladder: its grades and, with --wording, each request and reply."""
    from evalgap.viewer.audit import ViewedAudit
    from evalgap.viewer.probe import replies, rows_for

    viewed = ViewedAudit(*open_audit(audit))
    rows_for(viewed, probe)
    gold = viewed.open("show", [probe]).probes[probe].gold if wording else None
    shown = replies(viewed, probe)
    if form == "json":
        print(json.dumps({"format": 1, "probe": probe, "replies": list(map(_as_json, shown))}))
    elif wording:
        _print_ladder(shown, gold)
    else:
        names = list(shown[0].grades)
        print_rows(
            ["system", "rung", "repeat", *names],
            [[r.system, r.rung, r.repeat, *(_number(r.scores[n]) for n in names)] for r in shown],
        )
    if not wording:
        err.print("Add --wording to read the text; the ledger records that you did.")


def _as_json(shown: "ShownReply") -> dict[str, Any]:
    from evalgap.systems.providers.openai.chat import messages_of

    fields: dict[str, Any] = {"system": shown.system, "rung": shown.rung, "repeat": shown.repeat}
    if shown.transcript:
        reply, extracted = shown.transcript.reply, shown.grades["accuracy"].extracted
        fields |= {
            "messages": messages_of(shown.transcript.call.request),
            "reply": reply.answer.reveal_plaintext() if reply and shown.transcript.case else None,
            "extracted": extracted.reveal_plaintext() if extracted else None,
        }
    scores = {n: int(v) if v is not None and v == int(v) else v for n, v in shown.scores.items()}
    return fields | {"scores": scores, "unscored": shown.unscored or None}


def _number(score: float | None) -> str:
    return "-" if score is None else f"{score:g}"


def _print_ladder(shown: Sequence["ShownReply"], gold: "Wording | None") -> None:
    several = len({(reply.system, reply.repeat) for reply in shown}) > 1
    if gold:
        _print_text("Gold", [(gold, False)])
    for reply in shown:
        whose = f"{reply.system} #{reply.repeat}" if several else ""
        _print_request(reply.rung, reply.same_as, reply.request, whose)
        if not reply.same_as:
            for title, text in reply.folded.items():
                _print_text(title, [(text, False)])
            _print_text("Reply, cut off" if reply.cut_off else "Reply", reply.answer("accuracy"))
        for name, grade in reply.grades.items():
            _print_grade(reply, name, grade)


def _print_grade(reply: "ShownReply", name: str, grade: "ShownGrade") -> None:
    corrections = grade.corrections
    notes = ["unsure"] * grade.unsure + [reply.unscored] * (grade.score is None)
    if corrections.disputed:
        notes.append(f"disputed: {corrections.summary}")
    elif corrections.standing:
        notes.append(f"corrected by {' and '.join(made.by for made in corrections.standing)}")
    out.print(", ".join([f"  {name} {_number(grade.score)}", *notes]), style="bold")
    texts = [] if reply.same_as else [("Read as", grade.extracted), ("Judge", grade.judges_reason)]
    texts += [(f"Reason of {made.by}", grade.reasons[made.id]) for made in corrections.standing]
    for title, text in texts:
        if text:
            _print_text(title, [(text, False)])


def print_requests(calls: Sequence["Call"]) -> None:
    """Of one probe, system and repeat."""
    from evalgap.spec.ladder import in_order, rung_before
    from evalgap.viewer.changes import parts

    by_rung = {call.rung: call for call in calls}
    out.print(f"{calls[0].probe} of {calls[0].workload}. No use is spent and nothing is sent.")
    for rung in in_order(by_rung):
        call, before = by_rung[rung], rung_before(rung, by_rung)
        _print_request(rung, call.same_as, parts(call.request, before and by_rung[before].request))


def _print_request(
    rung: str, same_as: str | None, parts: Sequence["Part"], whose: str = ""
) -> None:
    """What is as on the rung before is only named."""
    out.print(f"\n── {rung} {whose}".rstrip(), style="bold cyan")
    if same_as:
        out.print(f"  The same request as {same_as}.", style="dim")
        return
    for part in parts:
        if part.state in ("same", "removed"):
            out.print(f"  {part.title}: {part.state.replace('same', 'unchanged')}", style="dim")
        else:
            _print_text(part.title, part.spans)


def _print_text(title: str, spans: "Spans") -> None:
    """Each line is set off by a bar, so that no text can pose as a title or a grade."""
    from evalgap.viewer.changes import reveal_plaintext_visibly

    out.print(f"  {title}:", style="dim")
    text = Text.assemble(*((reveal_plaintext_visibly(t), "yellow" * on) for t, on in spans))
    for line in text.split():
        out.print(Text("  │ ") + line)
