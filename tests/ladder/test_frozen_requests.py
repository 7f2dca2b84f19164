"""A replayed draw reuses its replies, so every field of every call must stay as it was released."""

import hashlib
import json
from itertools import product

from support.ladder import SYSTEM, audit, probe, workload

from evalgap.ladder.calls import ProbeContext, build_calls
from evalgap.spec.probe import Trajectory
from evalgap.spec.wording import reveal_plaintext_fields

EXCHANGE = [{"role": "user", "content": "Earlier."}, {"role": "assistant", "content": "Yes."}]
RECORDED = {"role": "system", "content": "Recorded."}
BARE = {"eval": {"name": "bench"}, "production": {"name": "app"}}
BUDGETED = {"name": "bench", "max_tokens": 16}
APPLICATION = {"provider": "python", "model": "app:reply", "version": "1"}

PROBES = [
    probe(0),
    probe(1, paraphrase=["One?", "Two?"], production="so " * 40 + "what now"),
    probe(2, thread=[], paraphrase=[], production="What is 2 plus 2?"),
    probe(3, thread=[], paraphrase="whats 3 and 2"),
    probe(4, choices=["a", "b"], eval_thread=EXCHANGE, followups="Sure?", setup={"n": 1}),
    probe(5, thread=[RECORDED, *EXCHANGE]),
    probe(6, regression=True),
]
TRAJECTORY = Trajectory(
    format=1,
    system_prompt="Logged.",
    tools=[{"name": "look_up", "description": "As logged."}, {"name": "other"}],
    turns=EXCHANGE,
)
AUDITS = [
    {"repeats": 3},
    {"ladder": "pair", "harness": BARE},
    {"harness": BARE, "system": None, "systems": [SYSTEM, SYSTEM | {"model": "n"}]},
    {"harness": {"eval": BUDGETED, "production": {"name": "app", "system": APPLICATION}}},
    {"system": SYSTEM | {"provider": "inspect"}},
]
WORKLOADS = [
    {},
    {"padded": True, "frame_twin": "Note: {task}\n{instruction}\nReply:", "ladder": "full"},
    {"frame": "{task}", "instruction": ""},
]
DRAWS = [
    (PROBES, ProbeContext()),
    (PROBES, ProbeContext(laddered={"sums": ["p3", "p1"]})),
    ([*PROBES, probe(7, trajectory="t")], ProbeContext({"t": TRAJECTORY})),
]


def test_every_call_is_as_the_first_ladder_version_built_it():
    digest = hashlib.sha256()
    for audit_fields, workload_fields, (probes, context) in product(AUDITS, WORKLOADS, DRAWS):
        an_audit = audit(workloads=[workload(**workload_fields)], **audit_fields)
        for call in build_calls(an_audit, probes, context):
            digest.update(json.dumps([call.key, reveal_plaintext_fields(call)]).encode())
    assert digest.hexdigest() == "08003162fec92c19ef4a85415a9268d13cda019ef2f1570a6d3743e0de4cae27"
