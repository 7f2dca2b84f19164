"""Claims about mitigations, on audits with chosen scores."""

from dataclasses import replace

import pytest
from support.gates import BASE, GAP, audit, clean, marks, probes, results_of

from evalgap.gate.mitigations import mitigation_checks, next_kind
from evalgap.mitigations.outcomes import Audited, outcomes
from evalgap.report.render import render_html
from evalgap.results.comparison import Side, compare, rank_sentence
from evalgap.spec.audit import KINDS
from evalgap.spec.base import Estimate
from evalgap.spec.graders import Judge
from evalgap.spec.ladder import PAIR
from evalgap.spec.measures import Provenance
from evalgap.spec.registry import HeldOutProof, ProbeProof, Touch
from evalgap.spec.results import Agreement, Correction, GraderAudit

FIXED = clean(prefix="h")
READ = Touch(kind="release", what="labelling", holder="lead", on="2027-01-02", commit="c")


def audited(scores, *kinds, held=False, read=0, entry=None, **workload):
    listed = [{"kind": kind, "before": "q1", "what": "Done."} | (entry or {}) for kind in kinds]
    spec, scores = audit(top={"mitigations": listed}, **workload), scores.reset_index(drop=True)
    named = spec.benchmarks[0].model_copy(update={"name": spec.workloads[0].benchmark})
    spec = spec.model_copy(update={"benchmarks": (named,)})
    ids = scores["probe"].unique()
    reserved = {"workload": "billing", "reserved_on": "2027-01-01", "reserved_in": "c"}
    proofs = [ProbeProof(id=p, earlier=[READ] * (n < read), **reserved) for n, p in enumerate(ids)]
    proof = HeldOutProof(draw=BASE.measures.draw, ledger_tip="c", probes=proofs)
    drawn = BASE.measures.workloads["billing"].model_copy(update={"drawn": len(ids)})
    own = {"held_out": proof if held else None, "workloads": {"billing": drawn}}
    return Audited(spec, scores, results_of(scores, spec), BASE.measures.model_copy(update=own))


def judged(now, before=GAP):
    then = before if isinstance(before, Audited) else audited(before)
    return now.results.model_copy(update={"mitigations": outcomes(now, {"q1": then})})


def checks(results):
    return {check.code: check for check in mitigation_checks(results)}


def test_a_gap_within_tolerance_on_untouched_probes_is_closed():
    results = judged(audited(FIXED, *KINDS, held=True, benchmark="plain-qa"))
    (outcome,) = results.mitigations
    assert (outcome.verdict, outcome.mitigations, outcome.narrowed) == (
        "closed",
        tuple(range(1, len(KINDS) + 1)),
        True,
    )
    assert (outcome.change.shared, outcome.change.delta.mean) == (0, pytest.approx(0.3))
    assert {name: one.outcome for name, one in checks(results).items()} == {
        "closed-the-gap": "pass"
    }


@pytest.mark.parametrize(
    ("scores", "options", "reason"),
    [
        (FIXED, {}, "does not show that the probes were held out"),
        (FIXED, {"held": True, "read": 1}, "only 199 of 200"),
        (clean(10, prefix="h"), {"held": True}, "not within the tolerance"),
        (GAP, {"held": True, "tolerance": 0.5}, "earlier, stricter tolerance of ±10.0 points"),
        (probes(accuracy=(marks(200), marks(160, 0, 40))), {"held": True}, "Unscored replies"),
        (FIXED, {"held": True, "entry": {"dimensions": ["harm"]}}, "did not measure it"),
    ],
)
def test_an_unproved_claim_fails_the_gate_with_the_reason(scores, options, reason):
    check = checks(judged(audited(scores, "ci_evals", **options)))["closed-the-gap"]
    assert check.outcome == "fail"
    assert reason in check.detail


def altered(one, measures=None, **results):
    return replace(
        one,
        measures=one.measures.model_copy(update=measures or {}),
        results=one.results.model_copy(update=results),
    )


def reasons(now, before=GAP):
    (outcome,) = judged(now, before).mitigations
    assert outcome.verdict == "refused"
    return " ".join(outcome.reasons)


def test_narrower_intervals_than_either_audit_registered_close_nothing():
    now, registered = audited(clean(12, prefix="h"), "ci_evals", held=True), {"level": 0.95}
    now = replace(now, results=results_of(now.scores, now.audit, 0.6))
    assert "60% ones" in reasons(altered(now, {"criteria": registered}))
    before = altered(audited(GAP), {"criteria": registered})
    assert "60% ones" in reasons(altered(now, {"criteria": {"level": 0.6}}), before)


def test_unscored_replies_count_at_their_worst_on_a_score_that_is_no_rate():
    rule = {"dimensions": {"accuracy": {"tolerance": 0.3}}}
    marked = [1.0, 5.0] * 100
    before = audited(probes(accuracy=(marked, [1.0, 3.0] * 100)), **rule)
    holed = probes("h", accuracy=(marked, marked[:100] + marks(unscored=100)))
    assert "Unscored replies" in reasons(audited(holed, "ci_evals", held=True, **rule), before)


def test_a_model_that_changed_in_mid_audit_closes_nothing():
    versions = {"model_versions": {"support-bot": ("a", "b")}}
    assert "model changed" in reasons(altered(audited(FIXED, "ci_evals", held=True), versions))


def test_a_gap_that_peoples_labels_still_show_is_not_closed():
    span = Estimate(mean=-0.3, low=-0.4, high=-0.2)
    agreed = Agreement(labelled=90, agreement=0.7, kappa=None, too_high=27, too_low=0)
    labelled = GraderAudit(
        workload="billing",
        dimension="accuracy",
        rungs=dict.fromkeys(PAIR, agreed),
        correction=Correction(observed=0, delta=span, bias=span, error_gap=span),
        flagged=True,
    )
    now = altered(audited(FIXED, "ci_evals", held=True), grader_audits=(labelled,))
    assert "people's labels" in reasons(now)


def tries(one, *names):
    return altered(one, {"provenance": Provenance(held_out_draws={"billing": names})})


def test_a_claim_counts_the_held_out_draws_since_the_audit_that_it_improves_on():
    now, before = audited(FIXED, "ci_evals", held=True), tries(audited(GAP), "old")
    first = checks(judged(tries(now, "old", "q2"), before))
    assert list(first) == ["closed-the-gap"]
    assert "the first held-out draw since q1" in first["closed-the-gap"].detail
    third = checks(judged(tries(now, "old", "q2a", "q2b", "q2"), before))
    assert "held-out draw 3 since q1" in third["closed-the-gap"].detail
    assert "3 held-out draws since q1 (earlier: q2a, q2b)" in third["mitigation"].detail


def test_drawing_the_earlier_audit_again_does_not_hide_the_tries():
    names = ("q2a", "q2")
    now = tries(audited(FIXED, "ci_evals", held=True), *names)
    assert judged(now, tries(audited(GAP), *names)).mitigations[0].held_out_draws == names


def test_a_mitigation_that_claims_nothing_fails_nothing():
    assert not checks(judged(audited(GAP, "report")))
    withdrawn = checks(
        judged(audited(FIXED, *KINDS, entry={"closes_gap": False}, benchmark="plain-qa"))
    )
    assert {name: one.outcome for name, one in withdrawn.items()} == {"held-out": "warn"}


def test_a_gap_that_was_never_shown_is_not_said_to_be_closed():
    results = judged(audited(FIXED, "ci_evals", held=True), before=clean(10))
    assert results.mitigations[0].verdict == "no_gap"


def test_closing_a_gap_by_lowering_the_benchmark_is_said_plainly():
    worse = probes("h", accuracy=[marks(140, 60)] * 2)
    said = checks(judged(audited(worse, "ci_evals", held=True)))["mitigation"].detail
    assert "because the benchmark score got worse (−30.0 points" in said
    assert "Production is not shown to be better (0.0 points" in said


def test_a_change_of_grader_is_pointed_out():
    (outcome,) = judged(audited(FIXED, "ci_evals", grader="exact")).mitigations
    assert "grader changed" in outcome.cautions[0]


@pytest.mark.parametrize(("grader", "told"), [("judge", True), ("numeric", False)])
def test_a_change_of_judge_is_pointed_out_where_the_judge_grades(grader, told):
    def judged_by(model, one):
        judge = Judge(provider="openai", model=model, base_url="http://127.0.0.1:1/v1")
        return replace(one, audit=one.audit.model_copy(update={"judge": judge}))

    now = judged_by("lenient", audited(FIXED, "ci_evals", grader=grader))
    (outcome,) = judged(now, judged_by("strict", audited(GAP, grader=grader))).mitigations
    assert any("grader changed" in caution for caution in outcome.cautions) == told


def test_post_training_is_flagged_unless_the_cheaper_kinds_came_first_here_or_earlier():
    early = judged(audited(FIXED, "report", "post_train", "ci_evals", held=True))
    assert early.mitigations[0].skipped == ("ci_evals", "rewrite")
    assert checks(early)["mitigation-order"].outcome == "warn"
    middle = audited(GAP, "report", "ci_evals")
    middle = replace(middle, results=judged(middle))
    assert next_kind(middle.results, "billing", "accuracy") == "rewrite"
    later = judged(audited(FIXED, "post_train"), before=middle)
    assert later.mitigations[0].skipped == ("rewrite",)


def test_the_report_shows_a_rewrite_beside_its_original_and_refuses_the_claim():
    now = audited(FIXED, "rewrite", benchmark="plain-qa", entry={"what": "<b>Unmarked."})
    shown = BASE.audit.model_copy(update={"mitigations": now.audit.mitigations})
    results = BASE.results.model_copy(update={"mitigations": judged(now).mitigations})
    html = render_html(replace(BASE, audit=shown, results=results))
    for text in ("the original, support-qa", "the rewrite, plain-qa", "is refused", "&lt;b&gt;Un"):
        assert text in html


def test_the_front_page_counts_a_gap_once_however_many_earlier_audits_showed_it():
    now = audited(FIXED, "ci_evals", held=True)
    shown = BASE.audit.model_copy(update={"mitigations": now.audit.mitigations})
    results = BASE.results.model_copy(update={"mitigations": judged(now).mitigations * 2})
    assert "1 gap closed" in render_html(replace(BASE, audit=shown, results=results))


def compared(*levels):
    sides = []
    for number, shapes in enumerate(levels):
        scores = probes(accuracy=[marks(right, 100 - right) for right in shapes])
        side = audited(scores).sides["billing", "accuracy"]
        sides.append(Side(f"s{number}", side.series, side.result))
    return compare(sides, 0.95)[0]


def test_a_benchmark_that_ranks_two_systems_backwards_is_caught():
    found = compared((90, 50), (75, 70), (60, 30))
    swapped, kept, _ = found.differences
    assert swapped.delta.mean == pytest.approx(0.35)
    assert swapped.reversal > 0.99 > 0.01 > kept.reversal
    assert rank_sentence(found).endswith(
        "+0.50 over 3 systems, which are too few for it to mean anything."
    )


def test_five_systems_are_enough_to_rank_and_a_tie_has_no_correlation():
    assert compared(*((n, n - 10) for n in range(50, 100, 10))).enough_to_rank
    assert compared((90, 50), (90, 70)).rank_correlation is None
