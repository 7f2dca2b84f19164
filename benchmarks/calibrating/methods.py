"""evalgap and the three methods that it is compared with. Each turns scores into intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special, stats

from evalgap.inference import terms
from evalgap.inference.model import fit, quietly
from evalgap.inference.sample import COLUMN
from evalgap.inference.table import Series, by_system
from evalgap.results.measurement import Fitted, measure
from evalgap.spec.ladder import LADDER, PAIR, STEPS, TERMS
from evalgap.spec.params import FitSettings
from evalgap.verdict.rules import Rules

SETTINGS = FitSettings(chains=2, draws=750, tune=250)
"""For both PyMC models. Shorter than the product's chains, which only adds noise to the ends."""

_LADDER = [COLUMN[rung] for rung in LADDER]


@dataclass(frozen=True)
class Interval:
    workload: int
    quantity: str
    mean: float
    low: float
    high: float
    flips: float = np.nan
    """The share of probes whose score moves by more than a half."""
    supported: bool = False


@dataclass(frozen=True)
class Data:
    scores: pd.DataFrame
    series: list[Series]
    seed: int

    @classmethod
    def of(cls, scores: pd.DataFrame, seed: int) -> "Data":
        series = next(by_system(scores)).series()
        return cls(scores, [one for one in series if one.group == series[0].group], seed)


def evalgap(data: Data, priors: float = 1.0, noise: float = 1.0) -> Iterator[Interval]:
    """`priors` multiplies every prior's scale, and `noise` multiplies Ψ."""
    with patch.object(terms, "VARIANCE_FLOOR", noise * terms.VARIANCE_FLOOR):
        evidence = [terms.summarize_likelihood(one.sample) for one in data.series]
    scaled = [replace(one, scale=priors * one.scale) for one in evidence]
    draws = fit(scaled, SETTINGS.model_copy(update={"seed": data.seed}), cores=1).terms
    rules = Rules.of(data.scores, SETTINGS.level)
    for at, series in enumerate(data.series):
        fitted = Fitted(series, evidence[at], draws[:, :, at])
        result = measure(fitted, rules.verdict(series), SETTINGS.level)
        supported = result.eval_awareness == "supported"
        measured = {name: one for name, one in result.terms.items() if one.status == "measured"}
        for name, one in {**measured, "delta": result.delta}.items():
            yield Interval(at, name, one.mean, one.low, one.high, supported=supported)


def paired_t(data: Data) -> Iterator[Interval]:
    """On each probe's contribution, with repeats averaged and the probe as the unit."""
    for at, series in enumerate(data.series):
        sample = series.sample
        parts = _by_term(sample.means[:, _LADDER])
        if sample.cue is not None:
            parts |= {"safety_cue": sample.cue, "shift": parts["shift"] - sample.cue}
        for name, part in parts.items():
            if len(seen := part[np.isfinite(part)]) > 1:
                half = special.stdtrit(len(seen) - 1, 0.975) * seen.std(ddof=1) / len(seen) ** 0.5
                mean, flips = seen.mean(), (np.abs(seen) > 0.5).mean() if sample.rate else np.nan
                yield Interval(at, name, mean, mean - half, mean + half, flips)


def evalstats(data: Data) -> Iterator[Interval]:
    """The delta alone, by the method that `compare` picks for the data."""
    import evalstats

    names = {"rung": "prompt", "probe": "item", "repeat": "run", data.series[0].group: "score"}
    shapes = data.scores[data.scores["rung"].isin(PAIR)]
    for at, (_, rows) in enumerate(shapes.groupby("workload")):
        with quietly():
            found = evalstats.compare(
                evalstats.load_from(rows[list(names)].rename(columns=names)),
                factors="prompt",
                p_values=False,
                omnibus=False,
                rng=np.random.default_rng(data.seed),
            ).pairwise.get("production", "eval")
        yield Interval(at, "delta", found.point_diff, found.ci_low, found.ci_high)


def logistic(data: Data) -> Iterator[Interval]:
    """Intervals are for the same estimand: the probes' intercepts are integrated out."""
    import nutpie

    trials = np.stack([one.sample.scored[:, _LADDER] for one in data.series])
    means = np.stack([one.sample.means[:, _LADDER] for one in data.series])
    counts = np.stack([np.rint(np.nan_to_num(means) * trials), trials])
    with quietly():
        posterior = nutpie.sample(
            _logistic_model(trials.shape).with_data(counts=counts),
            **SETTINGS.model_dump(exclude={"level", "seed"}),
            seed=data.seed,
            cores=1,
            progress_bar=False,
        ).posterior
    nodes = stats.norm.ppf((np.arange(40) + 0.5) / 40)
    level, spread = posterior["level"].values, posterior["spread"].values
    rates = special.expit(level[..., None] + spread[..., None] * nodes).mean(axis=-1)
    for name, draws in _by_term(rates).items():
        for at in range(len(data.series)):
            own = draws[:, :, at]
            yield Interval(at, name, own.mean(), *np.quantile(own, [0.025, 0.975]))


@cache
def _logistic_model(shape: tuple[int, int, int]) -> Any:
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    workloads, probes, rungs = shape
    with pm.Model(check_bounds=False) as model:
        counts = pt.specify_shape(pm.Data("counts", np.zeros((2, *shape))), (2, *shape))
        start = pm.Normal("start", 0, 3, shape=(workloads, 1))
        steps = pm.Normal("steps", 0, 1.5, shape=(workloads, rungs - 1))
        level = pm.Deterministic("level", pt.concatenate([start, steps], axis=1).cumsum(axis=1))
        spread = pm.HalfNormal("spread", 3, shape=(workloads, 1))
        intercepts = spread * pm.Normal("intercepts", shape=(workloads, probes))
        odds = level[:, None, :] + intercepts[:, :, None]
        pm.Potential("binomial", counts[0] * odds - counts[1] * pt.softplus(odds))
    return nutpie.compile_pymc_model(model)


def _by_term(means: np.ndarray) -> dict[str, np.ndarray]:
    """From means whose last axis is the ladder."""
    steps = dict(zip(LADDER[1:], np.moveaxis(np.diff(means), -1, 0), strict=True))
    spans = {term: [rung for rung in STEPS if STEPS[rung] == term] for term in TERMS}
    found = {term: sum(steps[rung] for rung in own) for term, own in spans.items() if own}
    return found | {"delta": means[..., -1] - means[..., 0]}


VARIANTS = {
    "priors halved": partial(evalgap, priors=0.5),
    "priors doubled": partial(evalgap, priors=2),
    "Ψ halved": partial(evalgap, noise=0.5),
    "Ψ doubled": partial(evalgap, noise=2),
}
METHODS: dict[str, Callable[[Data], Iterator[Interval]]] = {
    "evalgap": evalgap,
    "paired t": paired_t,
    "evalstats": evalstats,
    "logistic": logistic,
    **VARIANTS,
}
