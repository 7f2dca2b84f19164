"""Claims about mitigations, on audits with chosen scores."""

from dataclasses import replace

import pytest
from support.gates import BASE, GAP, audit, clean, marks, probes, results_of

from evalgap.findings.comparison import Side, compare, rank_sentence
from evalgap.findings.mitigation_checks import mitigation_checks, next_kind
from evalgap.findings.mitigations import Audited, outcomes
from evalgap.report.render import render_html
from evalgap.spec.catalogue import HeldOutProof, ProbeProof, Touch
from evalgap.spec.mitigation import KINDS

FIXED = clean(prefix="h")
READ = Touch(kind="release", what="labelling", holder="lead", on="2027-01-02", commit="c")


def audited(scores, *kinds, held=False, read=0, entry=None, **workload):
    listed = [{"kind": kind, "before": "q1", "what": "Done."} | (entry or {}) for kind in kinds]
    spec, scores = audit(top={"mitigations": listed}, **workload), scores.reset_index(drop=True)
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
    return {check.name: check for check in mitigation_checks(results)}


def test_a_gap_within_tolerance_on_untouched_probes_is_closed():
    results = judged(audited(FIXED, *KINDS, held=True, benchmark="plain-qa"))
    (outcome,) = results.mitigations
    assert (outcome.verdict, outcome.mitigations, outcome.narrowed) == (
        "closed",
        (1, 2, 3, 4),
        True,
    )
    assert (outcome.change.shared, outcome.change.delta.mean) == (0, pytest.approx(0.3))
    assert {name: one.outcome for name, one in checks(results).items()} == {
        "closed the gap": "pass"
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
    check = checks(judged(audited(scores, "ci_evals", **options)))["closed the gap"]
    assert check.outcome == "fail"
    assert reason in check.detail


def test_a_mitigation_that_claims_nothing_fails_nothing():
    assert not checks(judged(audited(GAP, "report")))
    withdrawn = checks(
        judged(audited(FIXED, *KINDS, entry={"closes_gap": False}, benchmark="plain-qa"))
    )
    assert {name: one.outcome for name, one in withdrawn.items()} == {"held out": "warn"}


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


def test_post_training_is_flagged_unless_the_cheaper_kinds_came_first_here_or_earlier():
    early = judged(audited(FIXED, "report", "post_train", "ci_evals", held=True))
    assert early.mitigations[0].skipped == ("ci_evals", "rewrite")
    assert checks(early)["mitigation order"].outcome == "warn"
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
    assert "No mitigation is recorded" not in html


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
