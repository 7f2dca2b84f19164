"""The hierarchical model of one dimension's terms over all workloads, in PyMC.

It sees each workload's `Evidence` and no probe, so its cost does not depend on how many there
are. It is compiled once a machine for each power of two of workloads, and the same evidence and
seed give the same draws.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from evalgap.inference.compiled import compiled_model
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

_FIELDS = ("mean", "measured", "pooled", "per_dof", "power")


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


def fit(
    evidence: Sequence[Evidence], settings: FitSettings, thin: int = 1, cores: int | None = None
) -> Fit:
    """With `thin`, samples that many times the draws and keeps the number that was asked for.

    The draws do not depend on `cores`.
    """
    count = len(evidence)
    slots = _slots(count)
    with quietly():
        import nutpie

        trace = nutpie.sample(
            _compiled(slots).with_data(evidence=_data(evidence, slots)),
            draws=settings.draws * thin,
            tune=settings.tune,
            chains=settings.chains,
            target_accept=settings.target_accept,
            seed=settings.seed,
            cores=cores,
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


@contextmanager
def quietly() -> Iterator[None]:
    """Hides warnings and logs about compilers and upgrades. A bad fit shows in its diagnostics."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _in_range(terms: Floats) -> Floats:
    """Moves an impossible draw to the edge, so that an interval can still hold a total collapse."""
    terms = np.clip(terms, -RATE_LIMITS, RATE_LIMITS)
    return np.asarray(terms / np.maximum(np.abs(terms.sum(axis=-1, keepdims=True)), 1))


def _data(evidence: Sequence[Evidence], slots: int) -> Floats:
    """By field, slot and term, in units of each workload's scale: `_FIELDS`, then the root.

    One array, because the time that nutpie takes to compile grows quickly with their number. A
    spare slot measures nothing and moves nothing.
    """
    data = np.zeros((len(_FIELDS) + len(TERMS), slots, len(TERMS)))
    mean, measured, pooled, per_dof, power = data[: len(_FIELDS)]
    for slot, one in enumerate(evidence):
        mean[slot] = one.mean / one.scale
        measured[slot], pooled[slot] = one.measured, one.pooled
        per_dof[slot] = one.measured / one.dof
        power[slot] = (one.dof + one.measured.sum()) / 2
        data[len(_FIELDS) :, slot] = one.root.T / one.scale
    return data


def compiled_for(workloads: int) -> Any:
    """The model that a fit of so many workloads takes. It is kept for later processes."""
    return _compiled(_slots(workloads))


def _slots(workloads: int) -> int:
    return max(4, 1 << (workloads - 1).bit_length())


@cache
def _compiled(slots: int) -> Any:
    definition = repr((slots, TERMS, Path(__file__).read_bytes()))
    return compiled_model(partial(_model, slots), definition)


def _model(slots: int) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model(check_bounds=False) as model:
        blank = _data((), slots)
        data = pt.specify_shape(pm.Data("evidence", blank), blank.shape)
        mean, measured, pooled, per_dof, power = (data[at] for at in range(len(_FIELDS)))
        root = data[len(_FIELDS) :]
        mu = pm.Normal("mu", 0, CENTRE_SD, shape=len(TERMS))
        log_tau = pm.Normal("log_tau", np.log(SPREAD_MEDIAN), SPREAD_LOG_SD, shape=len(TERMS))

        # Whitened: under the likelihood alone, z is a standard multivariate Student-t.
        z = pm.Flat("z", shape=(slots, len(TERMS)))
        terms = mean + (root * z.T[:, :, None]).sum(axis=0)
        pm.Potential("probes", -power[:, 0] * pt.log1p((per_dof * z**2).sum(axis=-1)))

        # Student-t with 3 degrees of freedom, written out because that compiles faster.
        variance = (
            pooled * (pt.exp(2 * log_tau) + SPREAD_FLOOR**2) + (1 - pooled) * UNPOOLED_SCALE**2
        )
        prior = -pt.log(variance) / 2 - 2 * pt.log1p((terms - pooled * mu) ** 2 / (3 * variance))
        pm.Potential("workloads", measured * prior - (1 - measured) * z**2 / 2)
    return model
