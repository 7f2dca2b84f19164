"""`evalgap status`: how long the pools last, and which probes drift."""

from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import out, print_rows, warn

if TYPE_CHECKING:
    from evalgap.checks.suite.drift import Drift
    from evalgap.planning.status import PoolStatus

_IDS_SHOWN = 10


def status(
    audits: Annotated[
        int, typer.Option(min=1, max=1000, help="Count the probes to write for this many audits.")
    ] = 4,
) -> None:
    """Show each pool's uses left, the audits that they last and the probes to write."""
    registry = open_workspace().status(audits)
    if not registry.pools:
        out.print("There are no probes to draw yet. Seal some with `evalgap probes add FILE`.")
        return
    titles = ["pool", "usable", "uses left", "held out", "drafts", "exposed", "draw", "audits left"]
    print_rows([*titles, "to write"], [_row(name, pool) for name, pool in registry.pools.items()])
    out.print(f"\nTo write: new probes that make the pool last {audits} audits, one a release.")
    for name, pool in registry.pools.items():
        if pool.forecast is None:
            out.print(f"No audit names {name} yet, so the size of its draw is unknown.")
        elif pool.consent and pool.forecast.write_for_next:
            needed = pool.forecast.write_for_next
            out.print(
                f"The next audit of {name} needs {needed:,} requests that are not in the pool yet. "
                f"From a fresh log:\n  evalgap probes from-traffic LOG --workload {name} "
                f"--count {needed} --consent {pool.consent}"
            )
        elif pool.consent:
            out.print(f"The next audit of {name} needs no more traffic.")
        elif pool.forecast.write_for_next:
            out.print(f"The next audit of {name} needs {pool.forecast.write_for_next} new probes.")
    if any(pool.exposed for pool in registry.pools.values()):
        out.print(
            "A revoked key opens the exposed probes. "
            + {
                "keep": "They are drawn until registry/policy.yaml says `exposed: retire`.",
                "retire": "The policy retires them, so they are not counted as usable.",
            }[registry.policy.exposed]
        )
    for sentence in registry.policy.loosened:
        warn(sentence)
    print_drift(registry.drift)
    if registry.drift.drifted:
        out.print("Keep them out of later draws with `evalgap probes retire --drifted`.")


def print_drift(drift: "Drift") -> None:
    if not drift.compared:
        out.print("Drift: not measured. No probe has two uses on one system, version and harness.")
        return
    out.print(f"Drift: {len(drift.drifted)} of {drift.compared} probes used twice on one system.")
    for probe, move in drift.drifted.items():
        uses = (f"{use.right} of {use.replies} in {use.audit}" for use in (move.first, move.second))
        out.print(f"  {probe}, {move.series.rung} on {move.series.system}: right {', '.join(uses)}")
    undecided = drift.undecided
    if undecided:
        shown = ", ".join(undecided[:_IDS_SHOWN]) + (", ..." if undecided[_IDS_SHOWN:] else "")
        out.print(
            f"Flipped, but in too few repeats to tell from noise: {len(undecided)} ({shown}). "
            "Raise `repeats` in later audits."
        )
    if drift.widespread:
        warn("so many probes drifted that the system has likely changed under the same version.")


def _row(name: str, pool: "PoolStatus") -> list[object]:
    ahead = pool.forecast
    counts = pool.state.with_uses_left, pool.state.uses_left, pool.held_out, pool.drafts
    forecast = (ahead.size, ahead.audits, ahead.write_for_all) if ahead else (None,) * 3
    return [name, *counts, pool.exposed, *forecast]
