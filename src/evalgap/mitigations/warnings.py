"""What else can close a gap: a benchmark that got worse, chance, or one try after another."""

from collections.abc import Iterator, Sequence

from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.comparison import Difference
from evalgap.spec.results import DimensionResult

_TRIES_NAMED = 5


def movement(
    change: Difference, before: DimensionResult, *, shrank: bool, closed: bool
) -> Iterator[str]:
    """`shrank` allows for the earlier delta's having been picked for its size."""

    def amount(estimate: Estimate) -> str:
        interval = formatting.interval(estimate.low, estimate.high, before.unit)
        return f"{formatting.change(estimate.mean, before.unit)}, {interval}"

    benchmark, production = change.eval, change.production
    smaller = abs(before.delta.observed + change.delta.mean) < abs(before.delta.observed)
    good = {"higher": 1, "lower": -1, None: 0}[before.better]
    if production.excludes_zero and good * production.mean < 0:
        yield f"Production got worse ({amount(production)})."
    if not smaller:
        return
    helped = production.excludes_zero and good * production.mean > 0
    # How far each shape went towards the other.
    towards = 1 if before.delta.observed > 0 else -1
    by_benchmark = towards * benchmark.mean > -towards * production.mean
    if by_benchmark and (closed or benchmark.excludes_zero):
        moved = "got worse" if good * benchmark.mean < 0 else "moved"
        users = (
            f"Production improved by less ({amount(production)})."
            if helped
            else f"Production is not shown to be better ({amount(production)})."
        )
        opening = "The gap shrank" if benchmark.excludes_zero else "The gap may have shrunk"
        yield f"{opening} because the benchmark score {moved} ({amount(benchmark)}). {users}"
    # A gap that held-out probes show to be within tolerance is closed, whatever its size had been.
    if change.delta.excludes_zero and not (shrank or closed):
        yield (
            "Chance could explain the change: the earlier gap was picked for being large, and "
            "such a gap tends to measure smaller the next time."
        )


def repeated(tries: Sequence[str], before: str) -> Iterator[str]:
    """`tries` names the audit of each held-out draw since `before`, ending with this one."""
    if len(tries) > 1:
        names = list(dict.fromkeys(tries[:-1]))
        named = ", ".join(names[:_TRIES_NAMED]) + (" and others" if names[_TRIES_NAMED:] else "")
        yield (
            f"It took {len(tries):,} held-out draws since {before} (earlier: {named}). A gap that "
            f"is still open is up to {len(tries):,} times as likely to pass one of them by luck "
            "as to pass a single draw."
        )
