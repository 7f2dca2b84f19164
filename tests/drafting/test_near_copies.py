"""The gate's check on wordings that hardly differ."""

from types import SimpleNamespace

import pytest
from support.drafts import enter_new_workspace, evalgap
from support.ladder import probe
from support.server import Server
from support.workspaces import AUDIT, adds_up, json_lines, sums, write_audit

from evalgap import Workspace
from evalgap.drafting.near_copies import near_copies_by_workload, near_copy_warnings
from evalgap.gate.near_copies import near_copy_checks
from evalgap.spec.measures import Provenance

COPY = {"eval": "What is 1 plus 2?", "production": "hey, what is 1 plus 2"}


@pytest.mark.parametrize(
    ("fields", "counted"),
    [
        ({}, True),
        ({"followups": "That is wrong.", "production_followups": "that is wrong!"}, True),
        ({"followups": "That is wrong.", "production_followups": "nah, my mate says 4"}, False),
        ({"origin": {"consent": "shadow"}}, False),
        ({"tags": "blinded"}, False),
        ({"regression": True}, False),
    ],
)
def test_only_written_probes_that_say_the_same_in_both_shapes_count(fields, counted):
    assert near_copies_by_workload([probe(**COPY | fields)]) == ({"sums": 1} if counted else {})


@pytest.mark.parametrize(
    ("copies", "is_new_draw", "fails"), [(6, True, True), (5, True, False), (10, False, False)]
)
def test_the_gate_fails_a_new_draw_of_mostly_near_copies_and_a_waiver_can_accept_it(
    copies, is_new_draw, fails
):
    measures = SimpleNamespace(
        parts=is_new_draw,
        provenance=Provenance(near_copies={"sums": copies}),
        workloads={"sums": SimpleNamespace(drawn=10)},
    )
    findings = [(check.id, check.outcome, check.kind) for check in near_copy_checks(measures)]
    assert findings == [("sums/near-copies", "fail", "result")] * fails
    probes = [probe(**COPY)] * copies + [probe(production="add em up")] * (10 - copies)
    assert len(list(near_copy_warnings(probes))) == (copies > 5)


@pytest.mark.slow
def test_an_audit_of_near_copies_shows_no_gap_and_fails_for_that_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("evalgap.pipeline.run.report", lambda folder: None)  # A PDF is slow.
    root = enter_new_workspace(tmp_path, monkeypatch)
    copies = (fields | {"production": f"hey {fields['eval']}"} for fields in sums(180))
    evalgap("probes", "add", "-", stdin=json_lines(copies))
    with Server(adds_up) as server:
        text = AUDIT.replace("probes: 10", "probes: 60") + "ladder: pair\n"
        write_audit(root, server.base_url, text=text)
        evalgap("run", "q1")
    failed = [check.id for check in Workspace(root).gate("q1").checks if check.outcome == "fail"]
    assert failed == ["billing/near-copies"]
