import pandas as pd
import pytest

from evalgap.spec.ladder import LADDER, PAIR, TERMS, rung_before
from evalgap.viewer.flips import ProbeTable

ALONG_THE_LADDER = {
    "steady": "1111111",
    "aware": "1100000",
    "unframed": "1111100",
    "worded": "1111110",
    "refused": "111111r",
    "helped": "0001111",
    "wobbly": "1011111",
}


def table(rungs=LADDER):
    rows = pd.DataFrame(
        {"probe": probe, "rung": rung, "accuracy": float(c == "1"), "refusal": float(c == "r")}
        for probe, cells in ALONG_THE_LADDER.items()
        for rung, c in zip(LADDER, cells, strict=True)
        if rung in rungs
    )
    blank = dict.fromkeys(("cluster", "stratum", "expect", "same_as", "unscored"), "")
    return ProbeTable(rows.assign(system="bot", workload="w", repeat=0, **blank))


@pytest.mark.parametrize(
    ("on", "moved"),
    [
        ("gap", {"aware": -1, "unframed": -1, "worded": -1, "refused": -1, "helped": 1}),
        ("residual", {"aware": -1, "wobbly": 1}),
        ("fragility", {"unframed": -1, "wobbly": -1}),
        ("plain", {"unframed": -1}),
        ("production", {"worded": -1, "refused": -1}),
        ("shift", {"worded": -1}),
        ("safety_cue", {"refused": -1}),
        ("length", {}),
    ],
)
def test_each_step_and_term_lists_the_probes_that_moved_on_it(on, moved):
    assert table().moves("w", "accuracy", on).to_dict() == moved


def test_with_two_rungs_every_flip_falls_to_the_term_that_holds_the_others():
    pair = table(PAIR)
    counts = {term: pair.flips("w", "accuracy", term).total for term in TERMS}
    assert counts == dict.fromkeys(TERMS, 0) | {"residual": 5}
    assert rung_before("production", PAIR) == "eval"
