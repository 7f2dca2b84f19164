"""`evalgap explain`, `try` and `prove`."""

import json
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evalgap.cli import audits
from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.help import Command
from evalgap.cli.terminal import err, out, print_rows
from evalgap.spec import formatting
from evalgap.spec.errors import RuleError

if TYPE_CHECKING:
    from evalgap.fixes.experiment import Notice
    from evalgap.fixes.explain import Explained
    from evalgap.fixes.trying import Tried
    from evalgap.spec.explanation import Candidate, Part

_FLAGS = {"prompt": "--prompt", "tool": "--without-tool", "setting": "--set", "model": "--model"}


def _fix_option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(_FLAGS[name], metavar=metavar, help=help, show_default=False)


Prompts = Annotated[list[str] | None, _fix_option("prompt", "FILE", "Another system prompt.")]
Tools = Annotated[list[str] | None, _fix_option("tool", "NAME", "Leave this tool out.")]
Settings = Annotated[
    list[str] | None, _fix_option("setting", "NAME=VALUE", "A setting, such as temperature=0.")
]
Models = Annotated[list[str] | None, _fix_option("model", "NAME", "Another model on the server.")]
Form = Annotated[Literal["text", "json"], typer.Option("--format", help="For people, or as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", help="On a terminal, do not ask before sending.")]


class KeepsOrder(Command):
    """Notes the order of the options, which is lost once each flag has a list of its own."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, options = self.make_parser(ctx).parse_args(args=list(args))
        ctx.meta["order"] = [option.name for option in options]
        return super().parse_args(ctx, args)


def explain(
    audit: AuditName,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, each workload with a gap.")
    ] = None,
    wording: Annotated[
        bool, typer.Option("--wording", help="Print the words found, which come from probes.")
    ] = False,
    form: Form = "text",
    yes: Yes = False,
) -> None:
    """Find the line, tool, setting or word that loses the answers. Calls the model."""
    explained = open_workspace().fixes.explain(
        audit, workload, wording=wording, before_sending=partial(_give_notice, yes)
    )
    if form == "json":
        out.out(json.dumps(_explained_json(explained), indent=2, ensure_ascii=False))
    else:
        _print_explained(explained, audit)


def try_(
    context: typer.Context,
    audit: AuditName,
    prompt: Prompts = None,
    tool: Tools = None,
    setting: Settings = None,
    model: Models = None,
    workload: Annotated[str | None, typer.Option(metavar="NAME", help="By default, all.")] = None,
    form: Form = "text",
    yes: Yes = False,
) -> None:
    """Measure fixes on the audit's own probes. Each option is one candidate. Calls the model."""
    tried = open_workspace().fixes.compare(
        audit, _fixes_in_order(context), workload, before_sending=partial(_give_notice, yes)
    )
    if form == "json":
        out.out(json.dumps(_tried_json(tried), indent=2, ensure_ascii=False))
    else:
        _print_tried(tried)


def prove(
    context: typer.Context,
    audit: AuditName,
    prompt: Prompts = None,
    tool: Tools = None,
    setting: Settings = None,
    model: Models = None,
) -> None:
    """Audit production with these fixes on held-out probes, as AUDIT-fix, and gate that."""
    proof = open_workspace().fixes.prepare_proof(audit, _fixes_in_order(context))
    err.print(f"The proof is the audit {proof}.")
    audits.run(proof)
    audits.gate(proof)


COMMAND_CLASSES: dict[object, type[Command]] = {try_: KeepsOrder, prove: KeepsOrder}


def _fixes_in_order(context: typer.Context) -> list[tuple[str, str]]:
    values = {name: iter(context.params[name] or ()) for name in _FLAGS}
    return [(_FLAGS[name], next(values[name])) for name in context.meta["order"] if name in _FLAGS]


def _give_notice(agreed: bool, notice: "Notice") -> None:
    for sentence in notice.sentences:
        err.print(sentence)
    someone_is_there = sys.stdin is not None and sys.stdin.isatty() and err.is_terminal
    if notice.retired and someone_is_there and not agreed and not typer.confirm("Go on?", err=True):
        raise RuleError("Nothing was sent.")


def _part_json(part: "Part", explained: "Explained") -> dict[str, object]:
    fields = part.model_dump(exclude={"tag"}, exclude_none=True)
    word = explained.words.get(part.tag or "")
    return fields | ({"text": word.reveal_plaintext()} if word else {})


def _explained_json(explained: "Explained") -> dict[str, object]:
    findings = []
    for culprit in explained.explanation.culprits:
        finding = culprit.model_dump(include={"workload", "dimension"})
        finding |= _part_json(culprit.part, explained) | {"effect": culprit.effect.model_dump()}
        if culprit.without:
            finding["without"] = [_part_json(part, explained) for part in culprit.without]
        findings.append(finding)
    associations = [
        association.model_dump(exclude={"part"}) | _part_json(association.part, explained)
        for association in explained.explanation.associations
    ]
    return {
        "format": 1,
        "calls": explained.calls,
        "findings": findings,
        "associations": associations,
    }


def _print_explained(explained: "Explained", audit: str) -> None:
    searches = explained.explanation.searches
    if not searches:
        out.print("There is nothing to explain: production loses no more than the tolerance.")
        return
    for search in searches:
        out.print(
            f"\n{search.workload}, {formatting.dimension_phrase(search.dimension)}", style="bold"
        )
        for culprit in search.culprits:
            out.print(culprit.sentence)
            _print_quoted(culprit.part, explained)
            out.print(f"  {explained.advice(culprit).replace('AUDIT', audit)}", style="dim")
        if not search.culprits:
            out.print(
                f"Nothing was found: none of the {formatting.count(search.parts, 'part')} that "
                "can be changed was shown to lose the answers."
            )
        for association in search.associations:
            out.print(association.sentence)
            _print_quoted(association.part, explained)
    out.print(f"\n{formatting.count(explained.calls, 'call')}. The replies: evalgap view {audit}")


def _print_quoted(part: "Part", explained: "Explained") -> None:
    from evalgap.report.markdown import printable

    if part.line:
        for line in explained.prompt_lines[part.line - 1 : part.last_line or part.line]:
            out.print(f"  > {printable(line)}")
    elif part.tag in explained.words:
        out.print(f"  > {printable(explained.words[part.tag].reveal_plaintext())}")
    elif part.tag:
        out.print("  The word is secret. Add --wording to print it.")


def _tried_json(tried: "Tried") -> dict[str, object]:
    shown = {"name", "workloads", "probes", "dropped"}
    candidates = [candidate.model_dump(include=shown) for candidate in tried.candidates]
    return {"format": 1, "calls": tried.calls, "candidates": candidates, "proof": tried.proof}


def _print_tried(tried: "Tried") -> None:
    rows = [row for candidate in tried.candidates for row in _rows(candidate, tried)]
    print_rows(["candidate", "workload", "dimension", "change", "interval", ""], rows)
    out.print(f"\nA change is against today's production. {formatting.count(tried.calls, 'call')}.")
    for candidate in tried.candidates:
        if candidate.dropped:
            out.print(f"{candidate.name} was clearly behind after {candidate.probes:,} probes.")
    if tried.winner:
        out.print(f"{tried.winner.name} does best. Prove it on held-out probes with:")
        out.print(tried.proof, style="bold")
    else:
        out.print("No candidate clearly helps without doing harm, so there is none to prove.")


def _rows(candidate: "Candidate", tried: "Tried") -> list[list[str]]:
    remarks = dict.fromkeys(candidate.gains, "better") | dict.fromkeys(candidate.harms, "worse")
    rows = []
    for (workload, dimension), unit in tried.units.items():
        change = candidate.workloads.get(workload, {}).get(dimension)
        numbers = ["not scored", ""]
        if change:
            interval = formatting.interval(change.low, change.high, unit)
            numbers = [formatting.change(change.mean, unit), interval]
        remark = remarks.get((workload, dimension), "")
        rows.append([candidate.name, workload, dimension, *numbers, remark])
    return rows
