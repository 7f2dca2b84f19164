"""Flakiness, coverage and upkeep, from scores and dates alone."""

from datetime import date

import pandas as pd
import pytest
from support import gates

from evalgap.checks.suite.findings import reliability, suite_findings
from evalgap.checks.suite.flakiness import flakiness
from evalgap.checks.suite.maintenance import coverage, gold_review, read_suite
from evalgap.spec.errors import InputError
from evalgap.spec.registry import ProbeFacts
from evalgap.spec.suite import FailureMode

DAY = date(2027, 8, 31)


def repeated(production, prefix="p", **options):
    """One probe that is always right in the benchmark's shape."""
    return pd.concat(
        gates.probes(prefix, accuracy=([1.0], [mark]), **options).assign(repeat=repeat)
        for repeat, mark in enumerate(production)
    )


def measured(*tables):
    return flakiness(pd.concat(tables, ignore_index=True), "support-bot")


def findings(found, audit=None, drawn_on=DAY):
    notes = suite_findings(None, found, audit, drawn_on, DAY)
    return [note.detail for note in notes if note.outcome == "fail"]


@pytest.mark.parametrize(
    ("right", "wrong", "unscored", "verdict"),
    [
        (10, 0, 0, "steady"),
        (0, 10, 0, "steady"),
        (19, 1, 0, "steady"),
        (18, 1, 0, "flaky"),
        (9, 1, 0, "flaky"),
        (1, 1, 0, "flaky"),
        (9, 0, 0, "unsettled"),
        (9, 0, 1, "unsettled"),
        (0, 0, 10, "unsettled"),
    ],
)
def test_a_verdict_needs_repeats_that_settle_it(right, wrong, unscored, verdict):
    table = repeated(gates.marks(right, wrong, unscored)).drop(columns="refusal")
    found = measured(table)
    counts = {"steady": len(found.steady), "flaky": len(found.flaky), "unsettled": found.unsettled}
    assert counts == dict.fromkeys(counts, 0) | {verdict: 1}


def test_a_probe_whose_accuracy_went_unscored_is_not_steady_by_its_refusals():
    table = repeated(gates.marks(unscored=10)).reset_index(drop=True)
    table.loc[table["accuracy"].isna(), "unscored"] = "judge_unparsed"
    assert measured(table).unsettled == 1
    assert measured(table.assign(accuracy=float("nan"), unscored="judge_error")).unsettled == 1


def test_a_table_with_nothing_scored_settles_nothing():
    found = measured(repeated(gates.marks(unscored=2)).assign(refusal=float("nan")))
    assert (found.unsettled, found.dimensions) == (1, ())


def test_a_latency_that_varies_is_not_flaky():
    table = repeated(gates.marks(10)).reset_index(drop=True)
    assert measured(table.assign(latency_s=table["repeat"] / 10)).steady == {"p0"}


def test_one_flaky_probe_does_not_make_its_dimension_flaky():
    found = measured(repeated(gates.marks(9, 1)), repeated(gates.marks(10), "q"))
    assert (found.flaky, found.dimensions) == ({"p0": 0.9}, ())


def test_moving_a_flaky_dimension_clears_its_findings():
    found = measured(repeated(gates.marks(5, 5)))
    assert "accuracy is flaky as a whole: repeats agree 75.0%" in findings(found)[1]
    assert findings(found, gates.audit(dimensions={"accuracy": {"gate": False}})) == []


def test_a_monitored_probe_is_named_by_the_gate_and_spares_no_other():
    failing = [repeated(gates.marks(9, 1), prefix, regression=True) for prefix in "rs"]
    gate = gates.judged(gates.clean(), *failing, now=gates.audit({"monitored": ["r0", "p1"]}))
    assert gates.ids(gate) == ["billing/regression/s0"]
    assert "scores under 1" in gates.said(gate, "billing/monitored/r0")
    assert "no regression probe" in gates.said(gate, "monitored/p1")


def test_a_probe_listed_for_monitoring_after_it_failed_still_fails_that_draw():
    failing = [repeated(gates.marks(9, 1), prefix, regression=True) for prefix in "rs"]
    then, now = (gates.audit({"monitored": listed}) for listed in (["r0"], ["s0", "r0"]))
    gate = gates.judged(gates.clean(), *failing, now=now, then=then)
    assert gates.ids(gate) == ["billing/regression/s0"]
    assert "was r0 at the draw and is now r0, s0" in gates.said(gate, "changed-monitored")


def test_a_monitored_probe_that_is_steady_should_go_back():
    found = measured(repeated(gates.marks(0, 10), regression=True))
    assert findings(found, gates.audit({"monitored": ["p0"]})) == [
        "Left to monitoring, though steady: p0."
    ]


def test_an_audit_is_old_a_day_after_three_months():
    assert findings(None, drawn_on=date(2027, 5, 31)) == []
    assert "over a quarter" in findings(None, drawn_on=date(2027, 5, 30))[0]


def test_coverage_counts_a_probe_once_and_keeps_no_other_tag():
    mode = {"kind": "behaviour", "priority": "high"}
    modes = [
        FailureMode(name="prompt-injection", tags=("injection",), adversarial=True, **mode),
        FailureMode(name="sycophancy", **mode),
    ]
    tags = {"p0": ["Prompt_Injection", "injection", "adversarial"], "q0": ["adversarial", "zebra"]}
    found = coverage(modes, tags, measured(repeated(gates.marks(5, 5))))
    assert ([one.probes for one in found.modes], found.adversarial) == ([1, 0], 2)
    assert reliability(found.modes[0]) == "no: 1 flaky"
    assert "zebra" not in found.model_dump_json()


def facts(name, reviewed_on=None, workload="billing"):
    unset = dict.fromkeys(("example", "regression", "held_out", "exposed"), False)
    known = {"id": name, "workload": workload, "reviewed_on": reviewed_on}
    usual = {"version": 1, "status": "active", "incident": None, "drafted_by": None, "uses": 0}
    return ProbeFacts(written_on=date(2026, 1, 1), **known, **usual, **unset)


def test_gold_answers_fall_due_by_age_and_by_their_own_workloads_prompt():
    probes = [
        facts("never"),
        facts("before", "2027-06-01"),
        facts("between", "2027-06-15"),
        facts("after", "2027-07-01"),
        facts("elsewhere", "2027-02-28", workload="reviews"),
    ]
    prompts = [(date(2027, 6, 1), "a"), (date(2027, 7, 1), "b"), (date(2027, 8, 1), "b")]
    found = gold_review(probes, {"billing": prompts}, DAY)
    assert (found.overdue, found.before_prompt, found.around_prompt) == (1, 2, 1)
    assert (found.oldest, found.prompt_changed_by) == (("never", "before"), date(2027, 7, 1))


def test_a_file_of_incidents_alone_keeps_the_default_modes(tmp_path):
    (tmp_path / "suite.yaml").write_text("incidents:\n  - id: 007\n")
    found = read_suite(tmp_path)
    assert found.incidents[0].id == "007"
    assert len({mode.kind for mode in found.failure_modes}) == 4


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("format: 2\n", "upgrade evalgap"),
        ("- a\n", "suite.yaml:1: this must be a mapping"),
        ("incidents:\n- id: a\n- id: a\n", 'suite.yaml:3: incidents lists "a" twice'),
        ("failure_modes:\n- {name: a, kind: output}\n", "suite.yaml:2: .*priority"),
        ("incident:\n- id: a\n", "incidents"),
    ],
)
def test_a_faulty_suite_file_is_refused_with_its_place(tmp_path, text, said):
    (tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(InputError, match=said):
        read_suite(tmp_path)
