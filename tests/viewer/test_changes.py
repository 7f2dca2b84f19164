import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgap.grading.case import Case
from evalgap.grading.grader_set import GRADERS
from evalgap.spec.conversation import Request, Sampling, Turn
from evalgap.spec.wording import Wording
from evalgap.viewer.answer_place import with_answer_marked
from evalgap.viewer.changes import parts, reveal_plaintext_visibly
from evalgap.viewer.code_blocks import blocks


def asking(text, **other):
    return Request(turns=(Turn(role="user", content=Wording(text)),), **other)


def drawn(spans):
    return "".join(("[{}]" if on else "{}").format(text.reveal_plaintext()) for text, on in spans)


def test_only_what_changed_is_marked():
    task = "\nHow much is 12 and 30?\nReply with a number."
    (part,) = parts(asking(f"Front desk{task}"), asking(f"Final exam{task}"))
    assert drawn(part.spans) == f"[Front desk]{task}"
    assert part.removed == [Wording("Final exam")]


def test_a_setting_is_marked_whole_and_a_part_that_went_is_named():
    before = asking(
        "Hi", system_prompt=Wording("Be brief."), sampling=Sampling(max_tokens=64, seed=1)
    )
    settings, prompt, user = parts(asking("Hi", sampling=Sampling(max_tokens=256, seed=1)), before)
    assert drawn(settings.spans) == "[max_tokens=256]\nseed=1"
    assert (prompt.state, user.state) == ("removed", "same")


@given(*[st.text("ab .\n", min_size=1, max_size=40)] * 2)
def test_the_marked_request_is_the_exact_request(old, new):
    (part,) = parts(asking(new), asking(old))
    assert "".join(text.reveal_plaintext() for text, _ in part.spans) == new


@pytest.mark.parametrize(
    ("reply", "answer", "marked"),
    [
        ("42 less 0 is 42, not 420.", "42", "42 less 0 is [42], not 420."),
        ("答案是42。", "42", "答案是[42]。"),
        ("Forty-two.", "42", "Forty-two."),
    ],
)
def test_the_answer_is_marked_where_the_reply_concludes(reply, answer, marked):
    assert drawn(with_answer_marked(Case(Wording(reply)), Wording(answer), None)) == marked


@pytest.mark.parametrize(
    ("grader", "gold", "marked"),
    [
        ("numeric", "42", "The answer is [42].\n\nCheck: 42 - 12 gives the 30 that we began with."),
        ("numeric", "42", "I first thought of 42 boxes, then of 50.\nFinal answer: [42]"),
        ("choice", "B", "Answer: [B]\n\nPeople often confuse B with vitamin C."),
    ],
)
def test_the_mark_is_on_the_place_that_the_grader_read(grader, gold, marked):
    choices = tuple(map(Wording, ["iron", "zinc", "tin"])) if grader == "choice" else ()
    case = Case(
        Wording(marked.replace("[", "").replace("]", "")),
        Wording(gold),
        choices=choices,
        lists_choices=bool(choices),
    )
    grade = GRADERS[grader].grade
    assert drawn(with_answer_marked(case, grade(case).extracted, grade)) == marked


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("الحل:\ndef total(items):\n    return 1\nتم", ["def total(items):\n    return 1\n"]),
        ("Run `ls -l` then\n```sh\ncd x\n```\nDone", ["`ls -l`", "```sh\ncd x\n```\n"]),
        ("Two ways (both fine):\n  - call us\n  - write to us", []),
    ],
)
def test_code_is_set_apart_and_nothing_is_lost(text, code):
    split = blocks([(Wording(text[:9]), False), (Wording(text[9:]), False)])
    assert [drawn(spans) for kind, spans in split if kind != "prose"] == code
    assert "".join(drawn(spans) for _, spans in split) == text


def test_characters_that_hide_or_turn_text_are_spelt_out():
    shown = reveal_plaintext_visibly(Wording("é\t👩\u200d💻\x1b[2J\u202e\ud800\r\n"))
    assert shown == "é\t👩\u200d💻⟨U+001B⟩[2J⟨U+202E⟩⟨U+D800⟩\n"
