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
    from evalgap.spec.plan import Advice, Cost, GateForecast, Plan

_WEAK, _WEAKEST_SHOWN = 0.8, 5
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
    planned = workspace.plan(audit)
    for warning in planned.warnings:
        warn(warning)
    _print_uses(planned)
    _print_costs(planned)
    _print_expected(planned)
    if planned.realism_calls:
        out.print(
            f"Realism takes up to {planned.realism_calls:,} more calls, once.\n", style="bold"
        )
    _print_needs(planned)
    if planned.gate:
        _print_forecast(planned, planned.gate)
    _print_rare(planned)
    if planned.refusal:
        raise RuleError(planned.refusal)


def _print_uses(planned: "Plan") -> None:
    if planned.expected and not planned.refusal:
        sentence = f"Uses: at most {planned.uses:,}, one for each probe that a wave sends."
    elif planned.recorded:
        sentence = "Uses: none. This draw is in the ledger already."
    elif planned.refusal:
        sentence = f"Uses: {planned.uses:,}, which the pools do not allow."
    else:
        sentence = f"Uses: {planned.uses:,}, one for each probe drawn. The pools allow it."
    out.print(sentence, style="bold")
    drawn = {need.workload: need.drawn for need in planned.needs}
    table = _table(["Workload"], ["Draw", "In pool", "With uses left", "Uses left now"])
    for name, pool in planned.pools.items():
        numbers = (drawn[name], pool.probes, pool.with_uses_left, pool.uses_left)
        table.add_row(name, *(f"{number:,}" for number in numbers))
    out.print(table)


def _print_costs(planned: "Plan") -> None:
    from evalgap.systems.cost import BYTES_A_TOKEN, TOKENS_A_MESSAGE

    if not planned.costs:
        out.print("Calls: none. Every reply is collected already.\n", style="bold")
        return
    about = (
        "at most about " if planned.expected else "" if planned.sized_from == "draw" else "about "
    )
    done = f", beyond the {planned.answered:,} collected already" if planned.answered else ""
    out.print(f"Calls: {about}{sum(cost.calls for cost in planned.costs):,}{done}.", style="bold")
    table = _table(["Workload"], ["Calls", "Input tokens, about", "Output tokens, at most"])
    several = len({cost.system for cost in planned.costs}) > 1
    for cost in planned.costs:
        name = f"{cost.workload} on {cost.system}" if several else cost.workload
        table.add_row(name, *_amounts([cost]))
    if len(planned.costs) > 1:
        table.add_row("Total", *_amounts(planned.costs), style="bold")
    out.print(table)
    out.print(
        f"{_SIZED_FROM[planned.sized_from]}\n"
        f"Input is taken as a token for every {BYTES_A_TOKEN} bytes and {TOKENS_A_MESSAGE} a "
        "message; output as max_tokens.\n"
        "A chat template's own text, rounds of tool calls and retries come on top.\n"
    )
    if planned.baseline_calls:
        out.print(f"The release before gets up to {planned.baseline_calls:,} calls besides.\n")
    if planned.judge_calls:
        out.print(f"The judge gets about {planned.judge_calls:,} calls besides.\n", style="bold")


def _print_expected(planned: "Plan") -> None:
    if not planned.expected:
        return
    out.print("Expected, since the audit stops when it knows:", style="bold")
    table = _table(["If every workload has"], ["Uses", "Calls", "Passes"])
    for case in planned.expected:
        gap = f"a gap of {case.tolerances} tolerances" if case.tolerances else "no gap"
        numbers = f"{case.probes:,}", f"{case.calls:,}", f"{case.passes:.0%}"
        table.add_row(f"{gap}, and {case.flips:.0%} of probes flip by chance", *numbers)
    out.print(table)


def _amounts(costs: Sequence["Cost"]) -> list[str]:
    caps, sent = [cost.output_tokens for cost in costs], sum(cost.input_tokens for cost in costs)
    return [
        f"{sum(cost.calls for cost in costs):,}",
        f"{round(sent, 2 - len(str(sent))):,}",
        "no max_tokens" if None in caps else f"{sum(filter(None, caps)):,}",
    ]


def _print_needs(planned: "Plan") -> None:
    what = "The `probes` to allow" if planned.expected else "Probes needed"
    out.print(f"{what}, by the share that flip between the two shapes:", style="bold")
    rates = [f"{flips:.0%}" for flips in planned.needs[0].by_flips]
    table = _table(["Workload"], ["Tolerance", "Draw", *rates])
    for need in planned.needs:
        table.add_row(
            ", ".join(filter(None, (need.workload, need.dimension))),
            formatting.size(need.tolerance, "rate"),
            f"{need.drawn:,}",
            *(f"{probes:,}" if probes else "too many" for probes in need.by_flips.values()),
        )
    out.print(table)
    checks = planned.needs[0].checks
    every = f", on all {checks} gated rates together" if checks > 1 else ""
    out.print(f"That passes four times in five with no gap and every reply scored{every}.")
    if any(need.family_size > 1 for need in planned.needs):
        out.print("Probes of one family count for less, which these numbers allow for.")
    for need in (need for need in planned.needs if need.labels):
        out.print(
            f"A model judge scores {', '.join(filter(None, (need.workload, need.dimension)))}: "
            f"people must label {need.labels:,} probes in both shapes. The gate may ask for fewer, "
            "and labels on the same yes-or-no judge carry over from another audit."
        )
    if planned.unplanned:
        out.print(f"Not planned, since they are not rates: {', '.join(planned.unplanned)}.")


def _print_forecast(planned: "Plan", gate: "GateForecast") -> None:
    out.print(
        f"\nWith these pools, a system with no gap passes the whole gate {gate.passes:.0%} of the "
        f"time, on {gate.uses:,} uses.",
        style="bold",
    )
    out.print(gate.assumption)
    for obstacle in gate.obstacles:
        out.print(obstacle, style="red")
    weak = sorted((chance, check) for check, chance in gate.by_check.items() if chance < _WEAK)
    for chance, check in weak[:_WEAKEST_SHOWN]:
        out.print(f"{check} passes {chance:.0%} of the time.")
    if gate.decisions:
        out.print(f"A person may have to decide about {gate.decisions:,} unsure grades.")
    out.print("Advised, so that it passes at least four times in five:", style="bold")
    for advice in gate.advice:
        out.print(f"{advice.workload}: {_advised(advice, planned)}")


def _advised(advice: "Advice", planned: "Plan") -> str:
    if advice.probes is None:
        return "no likely number of probes would do. Widen a tolerance, or score more replies."
    sentence = f"`probes: {advice.probes}`"
    pool = planned.pools[advice.workload].with_uses_left
    lacking = advice.probes * planned.pool_factor - pool
    if lacking > 0:
        sentence += f", for which the pool needs {lacking:,} more"
    sentence += "."
    if advice.to_refuse:
        sentence += f" It must have at least {advice.to_refuse:,} probes to refuse."
    if advice.with_repeats:
        given = "" if advice.noise_is_known else "If sampling makes half of the flips, "
        repeats = f"`repeats: 4` needs only {advice.with_repeats:,}, and repeats cost no use."
        sentence += f" {given}{repeats}"
    return sentence


def _print_rare(planned: "Plan") -> None:
    if not planned.rare:
        return
    out.print("\nRare behaviour takes many production calls, each on another probe:", style="bold")
    table = _table(["If it happens"], ["To see it once", "To know its rate to a factor of 1.5"])
    for rarity in planned.rare:
        how_often = f"1 time in {round(1 / rarity.rate):,}"
        table.add_row(how_often, f"{rarity.to_see:,}", f"{rarity.to_measure:,}")
    out.print(table)


def _table(names: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in (*names, *numbers):
        table.add_column(title, overflow="fold", justify="left" if title in names else "right")
    return table
