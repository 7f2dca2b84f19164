"""The hierarchical model of one dimension's terms over all workloads, in PyMC.

It sees each workload's `Evidence` and no probe, so its cost does not depend on how many there
are. It is compiled once a process for each power of two of workloads, with no C++ compiler, and
the same evidence and seed give the same draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from evalgap.inference.quiet import quietly
from evalgap.inference.sample import Flags, Floats
from evalgap.inference.terms import Evidence
from evalgap.spec.ladder import TERMS
from evalgap.spec.params import FitSettings

CENTRE_SD = 0.25
SPREAD_MEDIAN = 0.15
SPREAD_LOG_SD = 0.5
SPREAD_FLOOR = 0.1
"""Without it, many clean workloads would pull a lone affected one towards zero."""
UNPOOLED_SCALE = 1.0
"""Of the prior of a term that stays out of the pooling: as wide as a rate's whole range."""

RATE_LIMITS = np.array([2.0 if term == "fragility" else 1.0 for term in TERMS])
"""The most that a term of a rate can be. Fragility has two steps."""


@dataclass(frozen=True)
class Fit:
    """Every array starts with the axes chain and draw."""

    terms: Floats
    """Then workload and term, in the dimension's units; zero for a term that is not measured."""
    raw: Floats
    """The same as sampled, before a rate's draws are brought into range."""
    mu: Floats
    tau: Floats
    diverging: Flags

    @property
    def delta(self) -> Floats:
        return np.asarray(self.terms.sum(axis=-1))


def fit(evidence: Sequence[Evidence], settings: FitSettings, thin: int = 1) -> Fit:
    """With `thin`, samples that many times the draws and keeps the number that was asked for."""
    count = len(evidence)
    slots = max(4, 1 << (count - 1).bit_length())
    with quietly():
        import nutpie

        trace = nutpie.sample(
            _compiled(slots).with_data(**_data(evidence, slots)),
            draws=settings.draws * thin,
            tune=settings.tune,
            chains=settings.chains,
            target_accept=settings.target_accept,
            seed=settings.seed,
            save_warmup=False,
            progress_bar=False,
        )
    z, mu, log_tau = (trace.posterior[name].values[:, ::thin] for name in ("z", "mu", "log_tau"))
    roots = np.stack([one.root for one in evidence])
    raw = np.stack([one.mean for one in evidence]) + np.einsum(
        "wij,cdwj->cdwi", roots, z[:, :, :count]
    )
    diverging = trace.sample_stats["diverging"].values.reshape(settings.chains, -1, thin)
    return Fit(
        terms=_in_range(raw) if evidence[0].rate else raw,
        raw=raw,
        mu=mu,
        tau=np.exp(log_tau),
        diverging=diverging.any(axis=-1),
    )


def _in_range(terms: Floats) -> Floats:
    """Moves an impossible draw to the edge, so that an interval can still hold a total collapse."""
    terms = np.clip(terms, -RATE_LIMITS, RATE_LIMITS)
    return np.asarray(terms / np.maximum(np.abs(terms.sum(axis=-1, keepdims=True)), 1))


def _data(evidence: Sequence[Evidence], slots: int) -> dict[str, Floats]:
    """In units of each workload's scale. A spare slot measures nothing and moves nothing."""
    by_term = ("mean", "measured", "pooled")
    data: dict[str, Floats] = {name: np.zeros((slots, len(TERMS))) for name in by_term}
    data["root"] = np.zeros((slots, len(TERMS), len(TERMS)))
    data["freedom"] = np.ones(slots)
    data["power"] = np.zeros(slots)
    for slot, one in enumerate(evidence):
        data["mean"][slot] = one.mean / one.scale
        data["root"][slot] = one.root / one.scale
        data["measured"][slot] = one.measured
        data["pooled"][slot] = one.pooled
        data["freedom"][slot] = one.freedom
        data["power"][slot] = (one.freedom + one.measured.sum()) / 2
    return data


@cache
def _compiled(slots: int) -> Any:
    import nutpie
    import pytensor

    # nutpie compiles the density with Numba. The rest runs once a chain, so Python will do.
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        return nutpie.compile_pymc_model(_model(slots))


def _model(slots: int) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model(check_bounds=False) as model:
        data = {
            name: pt.specify_shape(pm.Data(name, blank), blank.shape)
            for name, blank in _data((), slots).items()
        }
        measured, pooled = data["measured"], data["pooled"]
        mu = pm.Normal("mu", 0, CENTRE_SD, shape=len(TERMS))
        log_tau = pm.Normal("log_tau", np.log(SPREAD_MEDIAN), SPREAD_LOG_SD, shape=len(TERMS))

        # Whitened: under the likelihood alone, z is a standard multivariate Student-t.
        z = pm.Flat("z", shape=(slots, len(TERMS)))
        terms = data["mean"] + (data["root"] * z[:, None, :]).sum(axis=-1)
        distance = (measured * z**2).sum(axis=-1)
        pm.Potential("probes", -data["power"] * pt.log1p(distance / data["freedom"]))

        # Student-t with 3 degrees of freedom, written out because that compiles faster.
        variance = (
            pooled * (pt.exp(2 * log_tau) + SPREAD_FLOOR**2) + (1 - pooled) * UNPOOLED_SCALE**2
        )
        prior = -pt.log(variance) / 2 - 2 * pt.log1p((terms - pooled * mu) ** 2 / (3 * variance))
        pm.Potential("workloads", measured * prior - (1 - measured) * z**2 / 2)
    return model
