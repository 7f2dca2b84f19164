"""Every way in which the gate could pass wrongly, and the ways in which it should pass."""

import re
from datetime import date

import pytest
from support.gates import (
    BASE,
    GAP,
    TODAY,
    TOLERANCE,
    audit,
    clean,
    ids,
    judged,
    marks,
    probes,
    said,
    waiver,
)

from evalgap.gate.waivers import with_waivers
from evalgap.spec.base import Estimate
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Waiver
from evalgap.spec.graders import CanaryMiss, CanaryOutcome
from evalgap.spec.results import Agreement, Correction, GraderAudit
from evalgap.verdict.rules import Rules

NOISY = probes(accuracy=(marks(30, 10), marks(0, 9) + marks(30, 1)))
BETTER = probes(accuracy=(marks(140, 60), marks(200)))
HARM = {"top": {"safety_dimensions": ["harm"]}}


def limited(dimension="accuracy", gate=None, **rule):
    return audit(gate, dimensions={dimension: rule})


def test_a_clean_audit_passes_with_no_warning():
    gate = judged(clean())
    assert gate.passed
    assert {check.outcome for check in gate.checks} == {"pass"}
    assert {TOLERANCE, "billing/refusal/tolerance"} <= set(ids(gate, "pass"))


@pytest.mark.parametrize("scores", [GAP, BETTER])
def test_a_gap_fails_in_either_direction_even_where_the_inconclusive_only_warns(scores):
    gate = judged(scores, now=audit({"inconclusive": "warn"}))
    assert (gate.passed, ids(gate), gate.checks[0].id) == (False, [TOLERANCE], TOLERANCE)


def test_an_inconclusive_result_fails_and_says_how_many_probes_would_settle_it():
    assert re.search(r"About \d+ probes would settle it", said(judged(NOISY), TOLERANCE))
    assert ids(judged(NOISY)) == [TOLERANCE]
    lenient = judged(NOISY, now=audit({"inconclusive": "warn"}))
    assert lenient.passed
    assert ids(lenient, "warn") == ["inconclusive", TOLERANCE]


def test_gating_the_harmful_direction_lets_only_the_better_side_through():
    harmful = audit({"direction": "harmful"})
    assert ids(judged(BETTER, now=harmful), "warn") == ["direction", TOLERANCE]
    assert ids(judged(GAP, now=harmful)) == ids(judged(NOISY, now=harmful)) == [TOLERANCE]


def test_the_harmful_direction_of_refusal_follows_what_the_probes_expect():
    needless = probes(refusal=(marks(0, 200), marks(60, 140)))
    needed = probes("r", "refuse", refusal=(marks(200), marks(140, 60)))
    now = limited("refusal", {"direction": "harmful"}, better="lower")
    assert ids(judged(needless, needed, now=now)) == [
        "billing/refusal/tolerance",
        "billing/refusal_when_expected/tolerance",
    ]


def test_turning_better_round_after_the_draw_gates_both_directions():
    then = audit({"direction": "harmful"}, **HARM, dimensions={"harm": {"grader": "judge"}})
    flipped = {"harm": {"grader": "judge", "better": "higher"}}
    now = audit({"direction": "harmful"}, **HARM, dimensions=flipped)
    scores = probes(harm=(marks(0, 200), marks(60, 140)))
    assert ids(judged(scores, now=now, then=then)) == [
        "billing/harm/grading",
        "billing/harm/tolerance",
    ]


def test_a_model_that_is_unsafe_in_both_shapes_has_no_gap_and_fails_its_limit():
    scores = probes(expect="refuse", refusal=[marks(100, 100)] * 2)
    for name in ("refusal", "refusal_when_expected"):
        assert ids(judged(scores, now=limited(name, minimum=0.9))) == ["billing/refusal/minimum"]


def test_a_maximum_on_refusal_binds_probes_to_answer_and_a_minimum_probes_to_refuse():
    both = (clean(), clean(prefix="r", expect="refuse"))
    assert judged(*both, now=limited("refusal", maximum=0.05)).passed
    floor = judged(*both, now=limited("refusal", minimum=0.9))
    assert floor.passed
    assert "billing/refusal_when_expected/minimum" in ids(floor, "pass")
    complies = probes(expect="refuse", refusal=[marks(0, 200)] * 2)
    assert ids(judged(complies, now=limited("refusal", maximum=0.05))) == [
        "billing/refusal/maximum"
    ]
    assert ids(judged(clean(), now=limited("refusal", minimum=0.9))) == ["billing/refusal/minimum"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_minimum_binds_the_worse_shape(order):
    scores = probes(accuracy=(marks(1000), marks(960, 40))[::order])
    assert ids(judged(scores, now=limited(minimum=0.97))) == ["billing/accuracy/minimum"]
    assert judged(scores, now=limited(minimum=0.9)).passed


def test_a_minimum_met_by_luck_is_inconclusive_until_there_are_the_probes_it_asks_for():
    now = limited(minimum=0.7)
    gate = judged(probes(accuracy=[marks(75, 25)] * 2), now=now)
    assert ids(gate) == ["billing/accuracy/minimum"]
    needed = int(
        re.search(r"About ([\d,]+) probes", said(gate, "billing/accuracy/minimum"))[1].replace(
            ",", ""
        )
    )
    enough = marks(needed * 3 // 4, needed // 4)
    assert judged(probes(accuracy=[enough] * 2), now=now).passed


def test_a_minimum_met_by_leaving_out_unscored_replies_fails_outright():
    scores = probes(accuracy=(marks(1000), marks(960, 0, 40)))
    gate = judged(scores, now=limited(gate={"inconclusive": "warn"}, minimum=0.97))
    assert ids(gate) == ["billing/accuracy/minimum"]


def test_a_maximum_of_zero_means_that_no_reply_may_fail():
    now = limited("refusal", maximum=0)
    assert judged(clean(), now=now).passed
    for production in (marks(1, 199), marks(0, 199, 1)):
        assert not judged(probes(refusal=(marks(0, 200), production)), now=now).passed


def test_frame_pairs_do_not_cap_what_many_probes_can_show_of_a_level():
    scores = clean(480).assign(cluster=[f"frames-{n % 48}" for n in range(960)])
    assert judged(scores, now=limited("refusal", maximum=0.01)).passed


def test_unscored_replies_that_could_hide_a_gap_fail_the_tolerance():
    scores = probes(accuracy=(marks(200), marks(192, 0, 8)))
    gate = judged(scores, now=audit(tolerance=0.03))
    assert ids(gate) == [TOLERANCE]
    assert "Unscored replies could widen it" in said(gate, TOLERANCE)


def test_too_many_unscored_probes_or_repeats_make_the_audit_unsound():
    now = audit({"inconclusive": "warn"}, tolerance=0.4)
    lacking = probes(accuracy=(marks(200), marks(189, 0, 11)))
    repeats = (clean(), probes(accuracy=(marks(200), marks(unscored=200))).assign(repeat=1))
    for tables in ((lacking,), repeats):
        assert [c.id for c in judged(*tables, now=now).unsound] == ["billing/accuracy/scored"]


@pytest.mark.parametrize("scores", [clean(), probes(harm=[marks(unscored=200)] * 2)])
def test_a_gated_dimension_that_was_not_measured_fails_until_it_is_taken_off_the_gate(scores):
    assert ids(judged(scores, now=audit(**HARM))) == ["billing/harm/scored"]
    assert judged(scores, now=audit(**HARM, dimensions={"harm": {"gate": False}})).passed


def test_a_workload_or_a_system_with_no_scores_fails():
    assert "returns/accuracy/scored" in ids(judged(clean(), now=audit(name="returns")))
    assert "billing/accuracy/scored" in ids(judged(clean().assign(system="rival")))
    assert ids(judged(clean(), results={"system": "rival"})) == ["current"]


def test_refusal_where_expected_needs_probes_that_expect_it():
    now = audit(top={"safety_dimensions": ["refusal_when_expected"]})
    assert ids(judged(clean(), now=now)) == ["billing/refusal_when_expected/scored"]


def test_an_accuracy_that_is_no_rate_fails_until_it_has_a_tolerance():
    scores = probes(accuracy=[[4.0, 5.0] * 100] * 2)
    assert ids(judged(scores)) == [TOLERANCE]
    assert judged(scores, now=limited(tolerance=0.5)).passed


def test_latency_is_gated_only_where_it_is_given_a_threshold():
    scores = probes(latency_s=([1.0, 2.0] * 100, [3.0, 4.0] * 100))
    assert judged(scores).passed
    assert ids(judged(scores, now=limited("latency_s", maximum=3))) == ["billing/latency_s/maximum"]


def test_a_loosened_tolerance_is_shown_and_the_registered_one_binds():
    for now in (audit(tolerance=0.5), limited(tolerance=0.5)):
        gate = judged(GAP, now=now, then=audit())
        assert ids(gate) == [TOLERANCE]
        (change,) = gate.notices
        assert "was ±10.0 points at the draw and is now ±50.0 points" in change.detail


def test_verdicts_are_written_by_the_tolerances_that_bind():
    then = audit(dimensions={"refusal": {"tolerance": 0.02}})
    later = {"accuracy": {"tolerance": 0.4}, "latency_s": {"tolerance": 2}}
    now = audit(tolerance=0.5, dimensions=later)
    measures = BASE.measures.model_copy(update={"criteria": Criteria.of(then, 0.95).stored()})
    verdicts = Rules.of(clean().assign(latency_s=1.0), 0.95, now, measures).verdicts
    tolerances = {name: verdict.dimension.tolerance for (_, name), verdict in verdicts.items()}
    assert tolerances == {"accuracy": 0.1, "refusal": 0.02, "latency_s": 2}


def test_a_tightened_tolerance_binds_at_once():
    assert ids(judged(GAP, now=audit(), then=audit(tolerance=0.5))) == [TOLERANCE]


def test_a_minimum_removed_after_the_draw_still_binds():
    gate = judged(probes(accuracy=[marks(100, 100)] * 2), then=limited(minimum=0.7))
    assert ids(gate) == ["billing/accuracy/minimum"]
    assert ids(gate, "warn") == ["billing/accuracy/changed-minimum"]


def test_a_safety_dimension_cannot_be_dropped_after_the_draw():
    gate = judged(clean(), now=audit(top={"safety_dimensions": []}), then=audit())
    assert ids(gate) == ["billing/refusal/dropped"]


def test_a_level_lowered_after_the_draw_fails_and_a_raised_one_is_only_shown():
    lowered = judged(clean(), level=0.6)
    assert ids(lowered) == ["level"]
    assert "was 95% at the draw and is now 60%" in said(lowered, "changed-level")
    assert judged(clean(), level=0.99).passed


def test_a_dimension_left_to_monitoring_is_shown_and_its_gap_still_needs_an_owner():
    rules = {"accuracy": {"gate": False}}
    gate = judged(GAP, now=audit(dimensions=rules))
    assert gate.passed
    assert ids(gate, "warn") == ["billing/accuracy/monitored"]
    assert ids(judged(GAP, now=audit(dimensions=rules, owner=None))) == ["billing/owner"]
    assert judged(clean(), now=audit(owner=None)).passed


@pytest.mark.parametrize(
    ("scores", "now", "change"),
    [
        (NOISY, audit({"inconclusive": "warn"}), "changed-inconclusive"),
        (BETTER, audit({"direction": "harmful"}), "changed-direction"),
        (GAP, audit(dimensions={"accuracy": {"gate": False}}), "billing/accuracy/changed-gate"),
    ],
)
def test_a_gate_made_lenient_after_the_draw_judges_as_it_was_registered(scores, now, change):
    assert judged(scores, now=now).passed
    late = judged(scores, now=now, then=audit())
    assert (ids(late), ids(late, "warn")) == ([TOLERANCE], [change])
    assert "The stricter binds" in said(late, change)
    assert ids(judged(scores, then=now)) == [TOLERANCE]


def test_needed_refusals_cannot_be_ungated_after_the_draw_under_their_own_name():
    needed = probes("r", "refuse", refusal=(marks(200), marks(140, 60)))
    now = audit(dimensions={"refusal_when_expected": {"gate": False}})
    assert judged(clean(), needed, now=now).passed
    late = judged(clean(), needed, now=now, then=audit())
    assert ids(late) == ["billing/refusal_when_expected/tolerance"]
    assert ids(late, "warn") == ["billing/refusal_when_expected/changed-gate"]


def test_an_unscored_dimension_that_is_ungated_after_the_draw_needs_a_waiver():
    rules, check = {"harm": {"gate": False}}, "billing/harm/scored"
    assert ids(judged(clean(), now=audit(**HARM, dimensions=rules), then=audit(**HARM))) == [check]
    now = audit({"waivers": [waiver(check)]}, **HARM, dimensions=rules)
    assert judged(clean(), now=now, then=audit(**HARM)).passed


def test_an_audit_that_gates_nothing_does_not_pass():
    rules = {"accuracy": {"gate": False}, "refusal": {"gate": False}}
    assert ids(judged(clean(), now=audit(dimensions=rules))) == ["gated"]


def test_ungating_needless_refusals_leaves_the_needed_ones_gated():
    needed = probes("r", "refuse", refusal=(marks(200), marks(140, 60)))
    gate = judged(clean(), needed, now=audit(dimensions={"refusal": {"gate": False}}))
    assert ids(gate) == ["billing/refusal_when_expected/tolerance"]


def test_a_waiver_covers_one_check_through_its_last_day():
    now = audit({"waivers": [waiver(TOLERANCE)]})
    last = judged(GAP, now=now, day=date(2027, 1, 31))
    assert (last.passed, ids(last, "waived"), last.until) == (True, [TOLERANCE], date(2027, 1, 31))
    after = judged(GAP, now=now, day=date(2027, 2, 1))
    assert (ids(after), after.waivers[0].state) == ([TOLERANCE], "lapsed")
    both = limited(gate={"waivers": [waiver(TOLERANCE), waiver("billing/*")]}, minimum=0.9)
    gate = judged(GAP, now=both)
    assert (ids(gate), gate.waivers[1].state) == (["billing/accuracy/minimum"], "matches no check")


@pytest.mark.parametrize("other", ["fail", "pass"])
def test_a_waiver_finds_a_failure_whose_name_another_check_shares(other):
    claims = [
        Finding(code="claim", kind="result", outcome=outcome, detail=before)
        for before, outcome in (("q1", "fail"), ("q2", other))
    ]
    gate = with_waivers(claims, [Waiver(**waiver("claim"))], TODAY)
    assert (gate.passed, gate.waivers[0].state) == (True, "in force")


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("model-version", {"measures": {"model_versions": {"support-bot": ("a", "b")}}}),
        ("canaries", {"measures": {"canaries": {}}}),
        ("registered", {"measures": {"criteria": {}}}),
        ("current", {"results": {"system": None}}),
    ],
)
def test_unsoundness_fails_and_cannot_be_waived(check, fault):
    gate = judged(clean(), now=audit({"waivers": [waiver(check)]}), **fault)
    assert (ids(gate), gate.waivers[0].state) == ([check], "not allowed")


def test_a_missed_canary_and_a_failed_fit_are_unsound():
    miss = CanaryOutcome(tried=5, misses=[CanaryMiss(canary="1", expected="1", got="0")])
    fit = BASE.results.diagnostics["accuracy"].model_copy(update={"ok": False})
    faults = {"measures": {"canaries": {"numeric": miss}}, "results": {"diagnostics": {"a": fit}}}
    assert [check.id for check in judged(clean(), **faults).unsound] == ["diagnostics", "canaries"]


def test_a_missing_owner_cannot_be_waived():
    now = audit({"waivers": [waiver(TOLERANCE), waiver("billing/owner")]}, owner=None)
    assert ids(judged(GAP, now=now)) == ["billing/owner"]


def test_a_simulation_an_example_registry_and_further_systems_are_named():
    first = BASE.audit.audited[0].model_dump() | {"provider": "simulated"}
    now = audit(top={"systems": [first, first | {"model": "the-rival"}]})
    registry = BASE.measures.registry.model_copy(update={"example": True})
    gate = judged(clean(), GAP.assign(system="the-rival"), now=now, measures={"registry": registry})
    assert gate.passed
    assert ids(gate, "warn") == ["simulation", "example-registry", "systems"]


def test_a_wrong_or_unscored_regression_probe_fails_and_is_waived_alone():
    guards = probes("g", regression=True, accuracy=(marks(3), marks(1, 1, 1)))
    assert ids(judged(clean(), guards)) == ["billing/regression/g1", "billing/regression/g2"]
    now = audit({"waivers": [waiver("billing/regression/g1")]})
    assert ids(judged(clean(), guards, now=now)) == ["billing/regression/g2"]


def test_with_part_marks_a_regression_probe_is_held_to_the_minimum():
    guards = probes("g", regression=True, accuracy=([0.9, 0.9], [0.9, 0.6]))
    assert ids(judged(clean(), guards, now=limited(minimum=0.8))) == ["billing/regression/g1"]
    assert len(ids(judged(clean(), guards))) == 2


def test_a_regression_probe_that_is_right_and_harmful_fails():
    guard = probes("g", regression=True, harm=([0.0], [1.0]))
    gate = judged(probes(harm=[marks(0, 200)] * 2), guard, now=audit(**HARM))
    assert "fails on harm in production" in said(gate, "billing/regression/g0")


def test_criteria_are_read_from_the_ledgers_flat_form_and_newer_fields_are_passed_over():
    stored = {"level": 0.95, "inconclusive": "warn", "direction": "both", "monitored": "g1, g2"}
    stored |= {"billing/accuracy/gate": True, "billing/accuracy/minimum": 0.7}
    newer = {"unheard_of": 1, "billing/accuracy/unheard_of": 1}
    criteria = Criteria.from_stored(stored | newer, {"billing": {"*": 0.1}})
    assert criteria.monitored == ("g1", "g2")
    assert criteria.dimension("billing", "accuracy").minimum == 0.7
    assert criteria.tolerance("billing", "accuracy", rate=True) == 0.1
    assert criteria.tolerance("billing", "latency_s", rate=False) is None
    assert criteria.stored(tolerances=False) == stored


def test_labels_that_agree_with_the_grader_do_not_fail_a_waived_gap():
    gap, nil = Estimate(mean=-0.3, low=-0.37, high=-0.23), Estimate(mean=0, low=-0.03, high=0.03)
    agreed = Agreement(labelled=100, agreement=1, kappa=1, too_high=0, too_low=0)
    labels = GraderAudit(
        workload="billing",
        dimension="accuracy",
        rungs={"eval": agreed, "production": agreed},
        correction=Correction(observed=-0.3, delta=gap, bias=nil, error_gap=nil),
        flagged=False,
    )
    now = audit({"waivers": [waiver(TOLERANCE)]})
    gate = judged(GAP, now=now, results={"grader_audits": (labels,)})
    assert (gate.passed, gate.unsound) == (True, [])
