from collections import Counter

import pytest
from support.registry import draw, offered, unlock

from evalgap.registry.sampling import Candidate, parts_of, pick, traffic_shares


def pool(count, prefix="p", **fields):
    return [Candidate(f"{prefix}{number}", **fields) for number in range(count)]


@pytest.mark.parametrize(
    ("to_answer", "to_refuse", "most"),
    [(1746, 54, [546, 300]), (900, 900, [300, 300]), (40, 1760, [300, 560]), (0, 1800, [600])],
)
def test_each_kind_may_take_half_and_what_the_other_cannot_use(to_answer, to_refuse, most):
    parts = parts_of("w", 600, pool(to_answer) + pool(to_refuse, "r", expect="refuse"), {})
    assert [part.most for part in parts.values()] == most
    assert list(parts) == ["w", "w/refuse"][: len(most)]


def test_later_waves_make_up_the_traffics_mix():
    probes = pool(200, stratum="en") + pool(200, "s", stratum="es")
    taken = pick(probes, 68, {"en": 0.4, "es": 0.6}, {"en": 30, "es": 2})
    assert Counter(probe.stratum for probe in taken)["es"] == pytest.approx(58, abs=1)


def test_unlabelled_probes_stand_for_the_rows_that_match_no_other():
    shares, rows = traffic_shares({"ES": 600, "en": 300, "": 100}, {"es": 5, "": 95})
    assert (rows, shares["es"]) == (1000, pytest.approx(0.6, abs=0.01))
    assert traffic_shares({"": 50}, {"es": 5, "en": 95}) == ({}, 0)


def test_a_cohort_too_small_for_a_whole_probe_is_drawn_its_share_of_the_time():
    probes = pool(98, uses=2) + pool(2, "new", cohort=1)
    draws = [pick(probes, 10, {}, {}, occasion=str(release)) for release in range(400)]
    share = sum(probe.cohort for taken in draws for probe in taken) / 4000
    assert share == pytest.approx(0.02, abs=0.007)


def test_probes_added_after_the_draw_come_last():
    probes = pool(10, uses=2) + pool(50, "new", cohort=1, late=True)
    assert [probe.late for probe in pick(probes, 12, {}, {})] == [False] * 10 + [True] * 2


def test_probes_that_a_fix_was_tuned_on_leave_later_draws_and_still_back_a_proof(root):
    drawn, vault = draw(root), unlock(root)
    vault.retire_draw(drawn, ["sums"], "explain")
    assert (vault.tuned_on(drawn), vault.can_prove_with("sums")) == ({"sums"}, 2)
    assert draw(root) == drawn
    vault.hold_count("sums", 2)
    proof = draw(root, "r2", held_out=True)
    vault.add([offered(number) for number in range(10, 14)])
    later = [pin for release in "abc" for pin in draw(root, release).probes]
    assert not {pin.id for pin in drawn.probes} & {pin.id for pin in (*proof.probes, *later)}
