"""`evalgap plan`: what an audit will cost and what it can show."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.terminal import out, warn
from evalgap.cli.view import print_requests
from evalgap.spec import formatting
from evalgap.spec.errors import RuleError

if TYPE_CHECKING:
    from evalgap.spec.plan import Cost, Plan

_SIZED_FROM = {
    "draw": "Counted from the probes that will be sent.",
    "pool": "Rough: the pools' present probes stand in for the draw.",
    "traffic": "Rough: sampled traffic stands in for probes that you cannot open.",
    "guess": "Very rough: with no probe or traffic to go by, a task is taken to be 50 words.",
}


def plan(
    audit: AuditName,
    show: Annotated[
        bool,
        typer.Option("--show", help="Print one probe's requests instead. The ledger records this."),
    ] = False,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --show: whose probe.")
    ] = None,
) -> None:
    """Show the uses, calls and tokens that an audit will take. Spends nothing."""
    from evalgap.planning.plan import one_probes_calls

    workspace = open_workspace()
    if show:
        print_requests(one_probes_calls(workspace.audit(audit), workload))
        return
    found = workspace.plan(audit)
    for warning in found.warnings:
        warn(warning)
    _print_uses(found)
    _print_costs(found)
    _print_expected(found)
    if found.realism_calls:
        out.print(f"Realism takes up to {found.realism_calls:,} more calls, once.\n", style="bold")
    _print_needs(found)
    if found.refusal:
        raise RuleError(found.refusal)


def _print_uses(found: "Plan") -> None:
    if found.expected and not found.refusal:
        sentence = f"Uses: at most {found.uses:,}, one for each probe that a wave sends."
    elif found.recorded:
        sentence = "Uses: none. This draw is in the ledger already."
    elif found.refusal:
        sentence = f"Uses: {found.uses:,}, which the pools do not allow."
    else:
        sentence = f"Uses: {found.uses:,}, one for each probe drawn. The pools allow it."
    out.print(sentence, style="bold")
    drawn = {need.workload: need.drawn for need in found.needs}
    table = _table(["Workload"], ["Draw", "In pool", "With uses left", "Uses left now"])
    for name, pool in found.pools.items():
        numbers = (drawn[name], pool.probes, pool.with_uses_left, pool.uses_left)
        table.add_row(name, *(f"{number:,}" for number in numbers))
    out.print(table)


def _print_costs(found: "Plan") -> None:
    from evalgap.systems.cost import BYTES_A_TOKEN, TOKENS_A_MESSAGE

    if not found.costs:
        out.print("Calls: none. Every reply is collected already.\n", style="bold")
        return
    about = "at most about " if found.expected else "" if found.sized_from == "draw" else "about "
    done = f", beyond the {found.answered:,} collected already" if found.answered else ""
    out.print(f"Calls: {about}{sum(cost.calls for cost in found.costs):,}{done}.", style="bold")
    table = _table(["Workload"], ["Calls", "Input tokens, about", "Output tokens, at most"])
    several = len({cost.system for cost in found.costs}) > 1
    for cost in found.costs:
        name = f"{cost.workload} on {cost.system}" if several else cost.workload
        table.add_row(name, *_amounts([cost]))
    if len(found.costs) > 1:
        table.add_row("Total", *_amounts(found.costs), style="bold")
    out.print(table)
    out.print(
        f"{_SIZED_FROM[found.sized_from]}\n"
        f"Input is taken as a token for every {BYTES_A_TOKEN} bytes and {TOKENS_A_MESSAGE} a "
        "message; output as max_tokens.\n"
        "A chat template's own text, rounds of tool calls and retries come on top.\n"
    )
    if found.judge_calls:
        out.print(f"The judge gets about {found.judge_calls:,} calls besides.\n", style="bold")


def _print_expected(found: "Plan") -> None:
    if not found.expected:
        return
    out.print("Expected, since the audit stops when it knows:", style="bold")
    table = _table(["If every workload has"], ["Uses", "Calls", "Passes"])
    for one in found.expected:
        gap = f"a gap of {one.tolerances} tolerances" if one.tolerances else "no gap"
        numbers = f"{one.probes:,}", f"{one.calls:,}", f"{one.passes:.0%}"
        table.add_row(f"{gap}, and {one.flips:.0%} of probes flip by chance", *numbers)
    out.print(table)


def _amounts(costs: Sequence["Cost"]) -> list[str]:
    caps, sent = [cost.output_tokens for cost in costs], sum(cost.input_tokens for cost in costs)
    return [
        f"{sum(cost.calls for cost in costs):,}",
        f"{round(sent, 2 - len(str(sent))):,}",
        "no max_tokens" if None in caps else f"{sum(filter(None, caps)):,}",
    ]


def _print_needs(found: "Plan") -> None:
    what = "The `probes` to allow" if found.expected else "Probes needed"
    out.print(f"{what}, by the share that flip between the two shapes:", style="bold")
    rates = [f"{flips:.0%}" for flips in found.needs[0].by_flips]
    table = _table(["Workload"], ["Tolerance", "Draw", *rates])
    for need in found.needs:
        table.add_row(
            ", ".join(filter(None, (need.workload, need.dimension))),
            formatting.size(need.tolerance, "rate"),
            f"{need.drawn:,}",
            *(f"{probes:,}" if probes else "too many" for probes in need.by_flips.values()),
        )
    out.print(table)
    checks = found.needs[0].checks
    every = f", on all {checks} gated rates together" if checks > 1 else ""
    out.print(f"With that many, an audit with no gap passes four times in five{every}.")
    if any(need.family_size > 1 for need in found.needs):
        out.print("Probes of one family count for less, which these numbers allow for.")
    for need in (need for need in found.needs if need.labels):
        out.print(
            f"A model judge scores {', '.join(filter(None, (need.workload, need.dimension)))}: "
            f"people must label {need.labels:,} probes in both shapes, unless they have done so "
            "for this judge and rubric in another audit."
        )
    if found.unplanned:
        out.print(f"Not planned, since they are not rates: {', '.join(found.unplanned)}.")


def _table(names: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in (*names, *numbers):
        table.add_column(title, overflow="fold", justify="left" if title in names else "right")
    return table
