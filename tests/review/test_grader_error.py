import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from evalgap.review.grader_error import GradedPairs, LabelledPairs, agreement, correct

PROBES = np.arange(400)
RIGHT = np.ones((400, 2))


def corrected(scores, labels, labelled, clusters=PROBES):
    pairs = LabelledPairs(scores[:labelled], clusters[:labelled], labels[:labelled])
    return correct(GradedPairs(scores, clusters), pairs, 1.96)


def wrong(on_eval=0, on_production=0):
    return RIGHT - (PROBES[:, None] < [on_eval, on_production])


def test_kappa_is_cohens_and_undefined_where_nothing_varies():
    scores, labels = np.random.default_rng(1).integers(0, 2, (2, 60)).astype(float)
    assert agreement(scores, labels).kappa == pytest.approx(cohen_kappa_score(scores, labels))
    assert agreement(np.ones(5), np.ones(5)).kappa is None


def test_no_disagreement_seen_still_leaves_room_for_some():
    found = corrected(RIGHT, RIGHT, 30)
    assert found.delta.high > 3 / 30 and found.production.low < 1 - 3 / 30
    assert not found.lopsided


def test_a_grader_that_errs_as_often_on_both_shapes_but_in_opposite_ways_is_flagged():
    found = corrected(wrong(on_production=9), wrong(on_eval=9), 60)
    assert (found.error_gap.mean, found.bias.mean, found.lopsided) == (0, -0.3, True)


def test_errors_that_share_a_cluster_count_for_less():
    apart, together = (
        corrected(wrong(on_production=20), RIGHT, 100, clusters)
        for clusters in (PROBES, PROBES // 10)
    )
    assert (apart.lopsided, together.lopsided) == (True, False)


def test_one_pair_gives_no_correction():
    assert corrected(RIGHT, RIGHT, 1) is None


def test_a_noisy_grader_leaves_no_more_variance_than_the_labels_alone():
    rng, ours, alone = np.random.default_rng(7), [], []
    for _ in range(60):
        hard = np.where(rng.random((400, 2)) < 0.3, rng.random((400, 2)), rng.random((400, 1)))
        labels = (hard < 0.7) * 1.0
        scores = np.abs(labels - (rng.random((400, 2)) < 0.2))
        ours.append(corrected(scores, labels, 100).delta)
        alone.append(np.diff(labels[:100]).mean())
    assert np.var([one.mean for one in ours]) < np.var(alone)
    assert np.mean([one.low <= 0 <= one.high for one in ours]) > 0.9


def test_labels_from_a_better_system_do_not_excuse_a_lenient_judge():
    def lenient(failing):
        """It lets every other wrong production reply through."""
        labels = wrong(20, failing)
        return np.maximum(labels, np.c_[0 * PROBES, PROBES % 2]), labels

    (then, labels), (now, _) = lenient(20), lenient(100)
    found = correct(GradedPairs(now, PROBES), LabelledPairs(then, PROBES, labels), 1.96, True)
    assert found.observed == pytest.approx(-0.075)
    assert found.delta.mean == pytest.approx(-0.2, abs=0.01)
