"""Each probe's mean in the two shapes: the points behind every delta. Needs no PyMC."""

import pandas as pd

from evalgap.inference.sample import EVAL, PRODUCTION
from evalgap.inference.table import by_system

_COLUMNS = ["system", "workload", "dimension", "probe", "eval", "production"]


def paired_means(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each probe and dimension that is scored in both shapes; no regression probes."""
    frames = [
        pd.DataFrame(
            {
                "system": system.name,
                "workload": series.workload,
                "dimension": series.dimension,
                "probe": series.probes[series.sample.paired],
                "eval": series.sample.means[series.sample.paired, EVAL],
                "production": series.sample.means[series.sample.paired, PRODUCTION],
            }
        )
        for system in by_system(scores)
        for series in system.series()
        if series.sample.paired.any()
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)
