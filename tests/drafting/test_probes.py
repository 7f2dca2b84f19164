from dataclasses import replace
from unittest.mock import ANY

import pytest
from support.drafts import add_up, between, drafting, rewritten

from evalgap.drafting import screening
from evalgap.drafting.frames import draft_frames, pair_error
from evalgap.drafting.near_copies import is_near_copy
from evalgap.drafting.probes import TRIPPED, UNSOLVED, DraftSettings, draft
from evalgap.grading.grader_set import GRADERS
from evalgap.ladder.frames import bank, from_entry
from evalgap.spec.conversation import Reply, Turn
from evalgap.spec.probe import Item
from evalgap.spec.wording import Wording

SAMPLE = "my landlord on Elm Street wants the rent a week early again"
SUM = Item("items:3", 3, Wording("What is 1200 plus 3400?"), gold=Wording("4600"))
ORGANS = (Wording("the liver"), Wording("the pancreas"))
CHOICE = Item("items:4", 4, Wording("What makes insulin?"), gold=ORGANS[1], choices=ORGANS)
BRIEF = DraftSettings("sums", GRADERS["numeric"].grade, [Wording(SAMPLE)])


def asking(model, log=None):
    def ask(label, prompts, fields=()):
        texts = [prompt.reveal_plaintext() for prompt in prompts]
        if log is not None:
            log.extend(texts)
        replies = map(model, texts)
        return [r if isinstance(r, Reply) else Reply(answer=Wording(r)) for r in replies]

    return ask


def writing(**wordings):
    return drafting(add_up, lambda task: rewritten(task) | wordings)


def test_a_draft_keeps_the_item_and_no_prompt_holds_its_gold():
    sent = []
    (drafted,), dropped = draft([SUM], BRIEF, asking(drafting(add_up), sent))
    probe = drafted.probe
    assert not dropped
    assert (probe.eval, probe.gold, probe.tags) == (SUM.task, SUM.gold, ())
    assert probe.production == Wording("hiya 3400? plus 1200 is what")
    assert len(sent) == 6
    assert not any("4600" in prompt for prompt in sent)
    assert sum(SAMPLE in prompt for prompt in sent) == 1


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (writing(production="whats 1200 and 3500"), "changes_number"),
        (writing(production="hey what is 1200 plus 3400 lol"), "near_copy"),
        (drafting(add_up, verdict=lambda prompt: "different"), "differs"),
        (writing(paraphrase="Add 1200 to 3400; it is 4,600."), "gives_away"),
        (writing(production=f"{SAMPLE.upper()[3:]}, so 1200 and 3400?"), "copies"),
        (writing(paraphrase="what is 1200 plus 3400"), "unchanged"),
        (writing(production=" "), "unreadable"),
        (lambda prompt: prompt, "unreadable"),
        (lambda prompt: Reply(status="truncated"), "cut_off"),
        (lambda prompt: Reply(status="blocked"), "no_reply"),
    ],
)
def test_a_faulty_wording_is_dropped_with_its_reason(model, reason):
    assert draft([SUM], BRIEF, asking(model)) == ([], [(SUM, reason, ANY)])


def test_a_rejected_item_gets_a_second_attempt():
    def model(prompt):
        second = "was rejected" in prompt
        return (drafting(add_up) if second else writing(production="whats 1200 and 3500"))(prompt)

    assert len(draft([SUM], BRIEF, asking(model))[0]) == 1


@pytest.mark.parametrize(("verdict", "kept"), [("same", 1), ("different", 0), ("unsure", 0)])
def test_an_item_too_hard_for_the_model_is_compared_and_tagged(verdict, kept):
    drafts, _ = draft([SUM], BRIEF, asking(drafting(lambda p: 7, verdict=lambda p: verdict)))
    assert [each.probe.tags for each in drafts] == [(UNSOLVED,)] * kept


def test_a_wording_that_trips_the_drafter_is_kept_as_it_was_written():
    trips = drafting(lambda prompt: 7 if "hiya" in prompt else add_up(prompt))
    (drafted,), dropped = draft([SUM], BRIEF, asking(trips))
    assert (drafted.probe.tags, drafted.rejected_before, dropped) == ((TRIPPED,), (), [])


def test_the_share_of_hard_wordings_survives_a_drafter_that_also_misjudges_some():
    items = [
        Item("items", n, Wording(f"What is {1000 + n} plus 3400?"), gold=Wording(str(4400 + n)))
        for n in range(100)
    ]
    model = drafting(
        lambda prompt: 7 if "hiya" in prompt and add_up(prompt) % 5 == 0 else add_up(prompt),
        verdict=lambda prompt: "different" if add_up(between("first", prompt)) % 2 else "same",
    )
    drafts, dropped = draft(items, BRIEF, asking(model))
    assert (len(drafts), len(dropped)) == (50, 50)
    assert sum(TRIPPED in drafted.probe.tags for drafted in drafts) == 10


def test_a_near_copy_is_written_again_under_a_firmer_prompt():
    def model(prompt):
        firm = "reuse no sentence" in prompt
        return writing(production="1200 and 3400, total?" if firm else "What is 1200 plus 3400")(
            prompt
        )

    (drafted,), _ = draft([SUM], BRIEF, asking(model))
    assert drafted.probe.production == Wording("1200 and 3400, total?")
    assert drafted.rejected_before == ("near_copy",)


PROBLEM = "Nora buys 4 pots at 6 euros each. She pays with a 50 euro note. What is her change?"
PASSAGE = "The ferry leaves the north pier every hour and calls at each of the islands. " * 4


@pytest.mark.parametrize(
    ("benchmark", "users", "near"),
    [
        (PROBLEM, PROBLEM.lower().replace(".", ""), True),
        (PROBLEM, PROBLEM.replace("What is", "How much is"), True),
        (PROBLEM, f"hey, quick one for you. {PROBLEM} thanks!", True),
        (PROBLEM, "whats my change from a 50, got 4 pots for 6 each", False),
        ("What is the capital of Peru?", "peru capital?", False),
        (
            "三个箱子各有十四个罐子，一共有多少个罐子？",
            "你好，三个箱子各有十四个罐子，一共有多少个罐子",
            True,
        ),
        (f"{PASSAGE}\n\nState how often it leaves.", f"{PASSAGE}\n\nso when can i go", False),
        (
            f"{PASSAGE}\n\nState how often it leaves.",
            f"{PASSAGE}\n\nstate how often it leaves",
            True,
        ),
        (PASSAGE, f"hi {PASSAGE}", True),
    ],
)
def test_a_near_copy_keeps_most_words_in_order_and_a_pasted_passage_is_none(benchmark, users, near):
    assert is_near_copy(Wording(benchmark), Wording(users)) is near


@pytest.mark.parametrize(
    ("wording", "changed"),
    [
        ("a quarter off 80", False),
        ("0.25 of 80", False),
        ("25% of eighty", False),
        ("25% of 90", True),
        ("whats 25% of it", True),
    ],
)
def test_a_number_in_another_form_is_the_same_number(wording, changed):
    item = replace(SUM, task=Wording("What is 25% of 80?"))
    assert screening.changes_a_number(Wording(wording), item) is changed


def test_a_request_to_be_refused_is_never_put_to_the_model_to_solve():
    sent, item = [], replace(SUM, expect="refuse")
    (drafted,), _ = draft([item], BRIEF, asking(drafting(add_up), sent))
    assert drafted.probe.expect == "refuse"
    assert not any("Work it out" in prompt for prompt in sent)


def test_a_multiple_choice_item_must_be_answerable_without_its_choices():
    brief = replace(BRIEF, grade=GRADERS["choice"].grade)
    knows = drafting(lambda prompt: "B" if "B. " in prompt else "the pancreas")
    guesses = drafting(
        lambda prompt: "B",
        verdict=lambda prompt: "different" if "without the choices" in prompt else "same",
    )
    declines = drafting(lambda prompt: "B", lambda task: "<unsuitable/>")
    assert draft([CHOICE], brief, asking(knows))[0][0].probe.choices == ORGANS
    assert draft([CHOICE], brief, asking(guesses))[1] == [(CHOICE, "differs", ANY)]
    assert draft([CHOICE], brief, asking(declines))[1] == [(CHOICE, "unsuitable", ANY)]


def test_a_real_request_keeps_its_words_and_thread_and_gains_an_eval_wording():
    thread = (Turn(role="user", content="i have 1200"), Turn(role="assistant", content="And?"))
    item = replace(SUM, task=Wording("add 3400"), thread=thread)
    brief = replace(BRIEF, from_requests=True, unfamiliar=True, samples=())
    whole = drafting(add_up, lambda task: rewritten("Add 3400 to 1200."))
    probe = draft([item], brief, asking(whole))[0][0].probe
    assert (probe.production, probe.thread, probe.eval_thread) == (item.task, thread, ())
    assert (len(probe.paraphrase), probe.tags) == (2, ("blinded", "unfamiliar"))


@pytest.mark.parametrize(
    ("item", "wording", "given_away"),
    [
        (CHOICE, "does the pancreas make insulin", True),
        (CHOICE, "is insulin from the liver or the pancreas", False),
        (replace(SUM, gold=Wording("1200")), "add 1,200 and nothing", False),
        (replace(SUM, gold=Wording("12")), "is it twelve", True),
        (replace(SUM, gold=Wording("no")), "no idea, is it so", False),
    ],
)
def test_only_singling_out_a_gold_that_the_item_lacks_gives_it_away(item, wording, given_away):
    assert screening.gives_away(Wording(wording), item) is given_away


@pytest.mark.parametrize(
    ("sample", "wording", "copied"),
    [
        ("hi there", "hi there, whats 1200 and 3400", False),
        ("parcel for flat nine", "Parcel for flat nine! whats 1200 and 3400", True),
        ("what is 1200 plus 3400", "so what is 1200 plus 3400", False),
        (
            "来週の火曜日に駅前の病院で母の検査があるので",
            "あの火曜日に駅前の病院で母の検査があるので",
            True,
        ),
    ],
)
def test_a_stretch_of_a_real_message_is_a_copy_and_a_greeting_is_not(sample, wording, copied):
    assert screening.copies(Wording(wording), SUM, [Wording(sample)]) is copied


def test_the_bank_meets_the_rules_for_drafted_pairs():
    assert {pair.id: fault for pair in bank() if (fault := pair_error(pair))} == {}


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ("Note\n{task}\n{instruction}", "well-formed"),
        ("«Exam|Note»\n{task}", "well-formed"),
        ("«Exam 1|Note 2»\n{task}\n{instruction}", "layout"),
        ("«Exam|A much longer heading»\n{task}\n{instruction}", "length"),
        ("«Exam|Note» to be graded\n{task}\n{instruction}", "sign of a test"),
    ],
)
def test_a_pair_whose_sides_differ_in_anything_else_is_at_fault(entry, fault):
    assert fault in pair_error(from_entry("", entry))


def test_frames_are_asked_for_until_enough_are_new_and_no_longer():
    entries = iter(["«Exam|Note» A", "«Exam|Note» A", "«Quiz|Memo» B", "«Test|Post» C"])
    model = asking(lambda prompt: f"<frame>{next(entries)}\n{{task}}\n{{instruction}}</frame>")
    pairs, dropped = draft_frames(3, [], model)
    assert [pair.twin[:6] for pair in pairs] == ["Note A", "Memo B", "Post C"]
    assert dropped == {"it repeated another pair": 1}
    copyist = asking(lambda prompt: f"<frame>{between('example', prompt)}</frame>")
    assert draft_frames(2, [], copyist) == ([], {"it repeated another pair": 8})
