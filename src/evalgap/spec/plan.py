"""What an audit will cost and what it can show, known before anything is spent."""

from typing import Literal

from evalgap.spec.base import Record
from evalgap.spec.measures import PoolState

SizedFrom = Literal["draw", "pool", "traffic", "guess"]
"""The probes that will be sent, or what stands in for them."""


class Cost(Record):
    """Of the calls that one system has yet to get for one workload."""

    system: str
    workload: str
    calls: int
    input_tokens: int
    output_tokens: int | None
    """At most. None where a harness sets no `max_tokens`."""


class Need(Record):
    """The probes that one tolerance takes."""

    workload: str
    dimension: str | None
    """None for every rate that has no tolerance of its own."""
    tolerance: float
    drawn: int
    by_flips: dict[float, int | None]
    """By the share of probes that flip between the shapes. None: no number would do."""
    critical: float
    """The z that a pass needs."""
    checks: int = 1
    """The audit's gated rates, all of which have to pass."""
    family_size: float = 1.0
    labels: int | None = None
    """The probes that people must label in both shapes, if a model judge scores it."""


class Expected(Record):
    """What a sequential audit takes on average, if every workload is like this."""

    flips: float
    tolerances: int
    """The true gap, in tolerances."""
    passes: float
    """The chance that all workloads pass."""
    probes: int
    calls: int


class Advice(Record):
    """For one workload, so that the whole gate passes a sound system four times in five."""

    workload: str
    probes: int | None
    """None if no likely number would do."""
    to_refuse: int = 0
    """How many probes to refuse the pool must be able to give."""
    with_repeats: int | None = None
    """`probes` with four repeats, where sampling makes enough flips for that to help."""
    noise_is_known: bool = False
    """Repeats have shown how many flips sampling makes. Otherwise half are taken to be."""


class GateForecast(Record):
    """For a system with no gap, with the pools as they are."""

    passes: float
    """The chance."""
    uses: int
    """On average."""
    assumption: str
    """Where the flips, errors and unsure grades come from, in a sentence."""
    by_check: dict[str, float]
    """The chance of each threshold, by the id of its check."""
    obstacles: tuple[str, ...]
    """Why the gate will fail however many probes are drawn."""
    decisions: int
    """The unsure grades that a person may have to decide."""
    advice: tuple[Advice, ...]


class Rarity(Record):
    """The probes, with one production call each, that a rare behaviour takes."""

    rate: float
    to_see: int
    """To see it at least once, 19 times in 20."""
    to_measure: int
    """To know its rate to a factor of 1.5."""


class Plan(Record):
    warnings: tuple[str, ...]
    recorded: bool
    """The ledger holds this draw already."""
    refusal: str | None
    """Why the pools do not allow the draw."""
    uses: int
    pools: dict[str, PoolState]
    pool_factor: int = 3
    """How many times the draw a pool must hold."""
    sized_from: SizedFrom
    costs: tuple[Cost, ...]
    expected: tuple[Expected, ...] = ()
    """Set for a sequential audit that has not stopped. `uses` and `costs` are then the largest."""
    gate: GateForecast | None = None
    """None once the draw is made."""
    rare: tuple[Rarity, ...] = ()
    answered: int
    """Calls whose replies are collected already."""
    judge_calls: int
    """For the replies that are yet to come: one for each reply and judged grader."""
    baseline_calls: int = 0
    """To the system of the release before, if it still answers."""
    realism_calls: int = 0
    """At most: answers that are journalled already are not taken off."""
    needs: tuple[Need, ...]
    unplanned: tuple[str, ...]
    """Dimensions with a tolerance that are no rates, so that flips say nothing of them."""
