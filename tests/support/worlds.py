"""Simulated ladders whose true terms are known."""

import numpy as np
import pandas as pd

from evalgap.inference.sample import COLUMN, Sample
from evalgap.spec.ladder import LADDER, RUNGS, STEPS, TERMS

TEXT = ("system", "cluster", "stratum", "expect", "same_as", "unscored")


def table(rows):
    """A scores table as the reader returns it, from dicts or a frame that leave defaults out."""
    frame = pd.DataFrame(rows)
    for column, default in {"workload": "w", **dict.fromkeys(TEXT, "")}.items():
        frame[column] = frame[column].fillna(default) if column in frame else default
    frame["repeat"] = frame["repeat"].fillna(0).astype(int) if "repeat" in frame else 0
    for column in frame.columns:
        if column.startswith("meta_"):
            frame[column] = frame[column].fillna("")
        elif column not in (*TEXT, "workload", "probe", "rung", "repeat"):
            frame[column] = frame[column].astype(float)
    return frame


def long(values, workload="w", dimension="accuracy", **columns):
    """From {rung: a value a probe, or a row of repeats a probe}."""
    frames = []
    for rung, scores in values.items():
        scores = np.asarray(scores, dtype=float).reshape(len(scores), -1)
        probe, repeat = np.indices(scores.shape).reshape(2, -1)
        ids = [f"p{index:05}" for index in probe]
        base = {"workload": workload, "probe": ids, "rung": rung, "repeat": repeat}
        frames.append(pd.DataFrame({**base, dimension: scores.ravel(), **columns}))
    return table(pd.concat(frames, ignore_index=True))


def ladder(rng, probes, steps=None, check=0.0, churn=0.1, start=0.75):
    """Deterministic 0/1 scores whose true mean moves by `steps[rung]` on the way to each rung.

    On every rung a share `churn` of the probes gets a difficulty of its own, so that probes flip
    both ways.
    """
    shared = rng.random(probes)

    def scores(mean):
        return (np.where(rng.random(probes) < churn, rng.random(probes), shared) < mean) * 1.0

    values, mean = {}, start
    for rung in LADDER:
        mean += (steps or {}).get(rung, 0)
        values[rung] = scores(mean)
    return values | {"production_marked": scores(mean - check), "production_twin": scores(mean)}


def true_terms(steps):
    return np.array([sum(v for rung, v in steps.items() if STEPS[rung] == t) for t in TERMS])


def sample_of(values, clusters=None, rate=True):
    """The numerical core's input from {rung: a mean a probe}, with no refusals and no pandas."""
    probes = len(values["eval"])
    means = np.full((probes, len(RUNGS)), np.nan)
    for rung, scores in values.items():
        means[:, COLUMN[rung]] = scores
    scored = np.isfinite(means).astype(int)
    clusters = np.arange(probes) if clusters is None else np.asarray(clusters)
    source = np.tile(np.arange(len(RUNGS)), (probes, 1))
    return Sample(means, scored, scored, source, np.zeros(probes), clusters, clusters, rate)
