import itertools

import numpy as np
import pandas as pd
import pytest

from evalgap.decisions.corrections import are_applied, as_graded, with_corrections
from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import Decision, by_grade, peoples_agreement
from evalgap.decisions.store import read_decisions, write_save
from evalgap.decisions.unsure_order import distance
from evalgap.spec.errors import InputError

NUMBERS = itertools.count()
SCORES = pd.DataFrame(
    [
        ("p1", "eval", "", "", 1.0, 0.0, ""),
        ("p1", "plain", "", "", 0.0, 0.0, "accuracy refusal"),
        ("p1", "production", "plain", "", 0.0, 0.0, "accuracy refusal"),
        ("p2", "eval", "", "judge_unparsed", np.nan, 0.0, ""),
        ("p2", "production", "", "judge_unparsed", np.nan, np.nan, ""),
    ],
    columns=["probe", "rung", "same_as", "unscored", "accuracy", "refusal", "meta_unsure"],
).assign(system="bot", workload="billing", repeat=0)


def correction(probe, rung, score, **other):
    usual = {"system": "bot", "repeat": 0, "dimension": "accuracy", "draw": "d1", "by": "lead"}
    return Decision(id=f"s{next(NUMBERS)}.0", probe=probe, rung=rung, score=score, **usual | other)


def test_a_correction_reaches_every_rung_that_shares_the_reply_and_settles_it():
    table = with_corrections(SCORES, [correction("p1", "production", 1)])
    assert list(table["accuracy"][:3]) == [1, 1, 1]
    assert list(table["meta_corrected"]) == ["", "accuracy=0", "accuracy=0", "", ""]
    assert list(table["meta_unsure"][:3]) == ["", "refusal", "refusal"]


def test_a_reply_stays_unscored_while_any_of_its_grades_is_missing():
    table = with_corrections(SCORES, [correction("p2", rung, 1) for rung in ("eval", "production")])
    assert list(table["unscored"][3:]) == ["", "judge_unparsed"]


def test_the_graders_own_scores_can_be_put_back():
    table = with_corrections(SCORES, [correction("p1", "eval", 0), correction("p2", "eval", 1)])
    pd.testing.assert_frame_equal(as_graded(table), SCORES)


def test_a_correction_that_is_added_changed_or_removed_is_not_yet_applied():
    first, second = correction("p1", "eval", 0), correction("p2", "eval", 1)
    table = with_corrections(SCORES, [first])
    assert are_applied(table, [first])
    assert are_applied(SCORES, [correction("gone", "eval", 0)])
    for others in ([], [first, second], [correction("p1", "eval", 1)]):
        assert not are_applied(table, others)


def test_a_save_is_read_back_and_a_damaged_one_is_refused(tmp_path):
    mine = correction("p1", "eval", 0, queue_start=0)
    write_save(tmp_path, [mine])
    assert read_decisions(tmp_path) == [mine]
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match=r"jsonl:1: .*\n.*upgrade"):
        read_decisions(tmp_path)


def test_a_disputed_grade_keeps_the_graders_score_and_is_unsure_until_it_is_settled():
    ana, ben = correction("p1", "eval", 0, by="ana"), correction("p1", "eval", 1, by="ben")
    disputed = with_corrections(SCORES, [ana, ben])
    assert list(disputed.loc[0, ["accuracy", "meta_unsure"]]) == [1, "accuracy"]
    assert not are_applied(SCORES, [ana, ben])
    pd.testing.assert_frame_equal(as_graded(disputed), SCORES)
    settling = correction("p1", "eval", 0, replaces=(ana.id, ben.id), settles=True)
    for order in itertools.permutations([ana, ben, settling]):
        settled = with_corrections(disputed, order)
        assert list(settled.loc[0, ["accuracy", "meta_unsure"]]) == [0, ""]
    people = peoples_agreement(by_grade([ana, ben, settling]).values())
    assert (people.compared, people.agreed, people.open) == (1, 0, 0)


def test_two_rungs_that_share_a_reply_share_its_dispute():
    both = [correction("p1", "plain", 1, by="ana"), correction("p1", "production", 0, by="ben")]
    assert list(with_corrections(SCORES, both)["meta_disputed"][:3]) == ["", "accuracy", "accuracy"]


def test_a_grade_that_is_taken_back_is_unsure_again():
    decided = correction("p1", "production", 1)
    taken_back = correction("p1", "production", None, replaces=(decided.id,))
    table = with_corrections(with_corrections(SCORES, [decided]), [decided, taken_back])
    pd.testing.assert_frame_equal(table, SCORES)


UNSURE = pd.concat([SCORES[:1].assign(probe=f"p{n}") for n in range(12)], ignore_index=True).assign(
    meta_unsure="accuracy"
)


def queue(start):
    return sorted(
        UNSURE["probe"], key=lambda p: distance("d1", ReplyKey("bot", p, "eval", 0), start)
    )


def sampled(corrections):
    table = with_corrections(UNSURE, corrections)
    return (
        set(table.loc[table["meta_sampled"] != "", "probe"]) if "meta_sampled" in table else set()
    )


def test_only_the_unbroken_run_from_where_a_queue_began_is_a_random_sample():
    order = queue(0.5)
    answers = [correction(probe, "eval", 0, queue_start=0.5) for probe in order[:6]]
    assert sampled(answers) == set(order[:6])
    assert sampled(answers[:2] + answers[3:]) == set(order[:2])
    by_hand = correction(order[2], "eval", 0)
    assert sampled([*answers[:2], by_hand, *answers[3:]]) == set(order[:6]) - {order[2]}
    assert sampled([correction(probe, "eval", 0) for probe in order[:6]]) == set()


def test_without_the_picked_corrections_the_random_answers_stay():
    first, *_, last = queue(0)
    answers = [correction(first, "eval", 0, queue_start=0), correction(last, "eval", 0)]
    table = as_graded(with_corrections(UNSURE, answers), keep_sampled=True).set_index("probe")
    assert list(table.loc[[first, last], "accuracy"]) == [0, 1]
    assert list(table.loc[[first, last], "meta_unsure"]) == ["", "accuracy"]
