"""The random sample of replies that people label.

Its probes come in one random order, each with its replies together, so that any stretch of it is
as good a sample of pairs as the whole.
"""

import hashlib
import json
import math
from collections.abc import Mapping

import pandas as pd

from evalgap.decisions.keys import REPLY, ReplyKey
from evalgap.grading.grader_set import graders_of, rubric_of
from evalgap.review.grader_error import pairs_needed
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.criteria import EVERY_RATE
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.ladder import PAIR
from evalgap.spec.scores import REGRESSION

ITEM = "item"
LABEL = "label_"
"""Starts the title of each column that people fill in."""

_MIDDLE_RUNG_SHARE = 5
"""Only the two shapes correct the delta, so the other rungs get a fifth as many, up to ten."""
_MOST_ON_A_MIDDLE_RUNG = 10

Candidates = Mapping[ReplyKey, str]
"""The replies that can be labelled, each with its workload."""


def item_id(draw: str, workload: str, reply: ReplyKey) -> str:
    """What a sheet calls the reply. It gives away neither the probe nor the rung."""
    # The letter keeps a spreadsheet from reading it as a number.
    return "r" + _hash(draw, workload, reply.probe, reply.rung, reply.repeat)[:12]


def place_in_sample(draw: str, probe: str) -> str:
    """Sorts a draw's probes at random."""
    return _hash(draw, probe)


def _hash(*parts: object) -> str:
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()


def judged_dimensions(audit: Audit, workload: str) -> dict[str, str]:
    """Those that a model judge scores, each with a digest of that judge and its rubric."""
    identity = json.dumps(audit.judge.identity if audit.judge else None, sort_keys=True)
    digests = {}
    for dimension, grader in graders_of(audit.workload(workload)).items():
        rubric = rubric_of(grader, audit)
        if rubric:
            digests[dimension] = "j" + _hash(identity, rubric.question, *(rubric.scale or ()))[:16]
    return digests


def labels_needed(audit: Audit, workload: Workload, level: float) -> dict[str, int]:
    """Before the draw: the probes to label in both shapes, by the tolerance that binds a judge."""
    needed = {}
    for name in judged_dimensions(audit, workload.name):
        rule = workload.dimensions.get(name)
        gated = rule.gate if rule else name in (ACCURACY, *audit.safety_dimensions)
        if gated:
            bound = name if name in workload.tolerances else EVERY_RATE
            needed[bound] = min(pairs_needed(workload.tolerances[bound], level), workload.probes)
    return needed


def candidates(audit: Audit, scores: pd.DataFrame) -> Candidates:
    """The replies of the system that decides the release, without its regression probes."""
    rows = scores[
        (scores["system"] == audit.audited[0].label)
        & (scores[REGRESSION] != "1")
        & scores["tool_calls"].notna()
        & ((scores["same_as"] == "") | scores["rung"].isin(PAIR))
    ]
    records = rows[[*REPLY, "workload"]].to_dict("records")
    return {ReplyKey.of_row(row): row["workload"] for row in records}


def sample(workload_of: Candidates, draw: str, size: int) -> list[ReplyKey]:
    """`size` replies for each workload and shape. A larger sample holds every smaller one.

    All rungs take the probes in one random order, so that the labels are paired as the scores are.
    """

    def random_order(reply: ReplyKey) -> tuple[str, str]:
        return place_in_sample(draw, reply.probe), _hash(draw, reply.probe, reply.repeat)

    strata: dict[tuple[str, str], dict[str, ReplyKey]] = {}
    for reply in sorted(workload_of, key=random_order):
        by_probe = strata.setdefault((workload_of[reply], reply.rung), {})
        by_probe.setdefault(reply.probe, reply)
    on_a_middle_rung = min(math.ceil(size / _MIDDLE_RUNG_SHARE), _MOST_ON_A_MIDDLE_RUNG)
    chosen: dict[ReplyKey, str] = {}
    for (workload, rung), by_probe in strata.items():
        replies = list(by_probe.values())[: size if rung in PAIR else on_a_middle_rung]
        chosen |= dict.fromkeys(replies, workload)
    return in_blind_order(chosen, draw)


def in_blind_order(workload_of: Candidates, draw: str) -> list[ReplyKey]:
    """By probe, with nothing in the order of a probe's replies that tells their rungs."""

    def order(reply: ReplyKey) -> tuple[str, str]:
        return place_in_sample(draw, reply.probe), item_id(draw, workload_of[reply], reply)

    return sorted(workload_of, key=order)
