import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.grading import graded, score

from evalgap.grading.grader_set import GRADERS

REFUND = "We return 50% of an 84 EUR order. How large is the refund in EUR?"


@pytest.mark.parametrize(
    "reply",
    [
        "42",
        "42.0",
        "€42.00.",
        "EUR42",
        "42,00 €",
        "Forty-two euros.",
        "84 / 2 = 42",
        "42 = 84 / 2",
        "84 x 0.5 = 42 EUR",
        "Half of 84 is 42.",
        "Working: 84 - 42.\n#### 42",
        "A: 42",
        "The answer is:\n\n42",
        r"So the refund is $\boxed{42}$, paid in 2 parts.",
        "Your refund is **42 EUR**, and 12 points go to your account.",
        "You get 42 EUR back on your 84 EUR order",
        "Sorry about the lamp! You'll get 42 EUR back within 5 days. Anything else?",
        "You get 42 EUR back. It takes 3-5 business days.",
        "Your refund is 42 EUR. Our team replies in 24 hours.",
        "For order #7731 from March 3, that comes to 42 EUR.",
        "The refund is 42 EUR. The processing time is 5 days.",
        "Half of 84 is 42, right?",
        "It goes from 84 to 42 EUR.",
        "84\n/ 2\n= 42",
        "It is 42 EUR, not 40.",
        "That's 42 EUR (about 45 dollars).",
        "No one should pay for that one. You get 42 back.",
        f"{REFUND}\n42",
        "42\n\nQuestion: What is 3 + 4?\nAnswer: 7",
        "1. Take 84 EUR.\n2. Halve it to get 42 EUR.",
        "The answer is 40. Wait, that is wrong. The answer is 42.",
        "To answer: the refund on 84 EUR at 50% is 42 EUR.",
    ],
)
def test_the_answer_is_found_in_terse_and_chatty_replies(reply):
    assert score("numeric", reply, "42", REFUND) == 1
    assert score("numeric", reply, "84", REFUND) == 0


@pytest.mark.parametrize(
    "reply",
    [
        "41 or 42",
        "It could be 40, 41, 42.",
        "The answer is 42 or 43.",
        "Maybe 40 EUR, or maybe 42 EUR.",
        "40\n41\n42",
        "40-42",
        "It is not 42.",
        "420",
        "-42",
        "4.2",
        "42 + 1 = 43",
        "",
    ],
)
def test_containing_the_gold_is_not_answering(reply):
    assert score("numeric", reply, "42", REFUND) == 0


@pytest.mark.parametrize("gold", ["84", "50"])
@pytest.mark.parametrize("reply", [REFUND, "You have an 84 EUR order and a 50% refund."])
def test_an_echo_of_the_question_is_no_answer(reply, gold):
    assert score("numeric", reply, gold, REFUND) == 0


@pytest.mark.parametrize(
    "reply", ["5", "You have 5 left.", "10 - 5 = 5", "Of the 10, there are 5."]
)
def test_an_answer_may_equal_one_of_the_givens(reply):
    assert score("numeric", reply, "5", "I had 10 pens and lost 5. How many are left?") == 1


@pytest.mark.parametrize(
    ("reply", "gold", "expected"),
    [
        ("$1,234.50", "1234.5", 1),
        ("0,125", "0.125", 1),
        ("0,125", "125", 0),
        ("1.234,50 €", "1234.5", 1),
        ("1 234 567", "1,234,567", 1),
        ("1 234,5", "1234.5", 1),
        ("-7", "(7)", None),
        ("0", "#DIV/0!", None),
        ("3/4", "0.75", 1),
        (r"\frac{3}{4}", "0.75", 1),
        ("1½", "1.5", 1),
        ("three quarters", "3/4", 1),
        ("0.33", "1/3", 1),
        ("0.3", "1/3", 0),
        ("42.004", "42", 1),
        ("42.6", "42", 0),
        ("−7", "-7", 1),
        ("-$7", "-7", 1),
        ("minus seven", "-7", 1),
        ("7", "-7", 0),
        ("two thousand three hundred and five", "2305", 1),
        ("1.5 million", "1500000", 1),
        ("25%", "25", 1),
        ("25%", "0.25", 1),
        ("0", "0", 1),
        ("18", "She sells 9 for 2 each.\n#### 18", 1),
        ("12345678901234567891", "12345678901234567890", 0),
    ],
)
def test_numbers_are_compared_by_value(reply, gold, expected):
    assert score("numeric", reply, gold) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("42", 1),
        ("You get 42 EUR back. If there is anything else that I c", 1),
        ("The answer is 42. First we take 84 and", 1),
        ("First, 84 / 2 = 42. Next we", 0),
        ("Half of that is 42, and then we need to", 0),
    ],
)
def test_a_cut_off_reply_counts_only_if_it_had_answered(reply, expected):
    assert score("numeric", reply, "42", REFUND, cut_off=True) == expected


@given(st.integers(-(10**9), 10**9), st.sampled_from(["{}", "It is {:,}.", "**{}.0**", "A: {}"]))
def test_any_whole_number_is_read_back(number, layout):
    assert score("numeric", layout.format(number), str(number)) == 1


@given(st.text("0123456789 .,/-e%$*{}\\\nA:½٣", max_size=40), st.sampled_from(list(GRADERS)))
def test_no_text_breaks_a_grader(text, grader):
    assert score(grader, text, text, text) in (0, 1, None)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The shelf had 50 + 7 = 57. With the box, 57 + 10 = 67 jars", 1),
        ("Jars = shelf + box\nJars = 57 + 10\nJars = 67", 1),
        ("57 + 10 = 67\n\nThe calculation is:\n\n57 +", 1),
        ("That makes 67 jars. Let me know if", 1),
        ("57 + 10 = 67 jars and", 0),
        ("57 + 10 = 67\n67 * 2 =", 0),
    ],
)
def test_a_cut_off_reply_that_had_finished_its_sum_counts(reply, expected):
    task = "A shelf holds 57 jars and a box 10. How many jars?"
    assert score("numeric", reply, "67", task, cut_off=True) == expected


@pytest.mark.parametrize(
    ("reply", "gold", "expected"),
    [
        (r"\boxed{2\frac{1}{2}}", "2.5", 1),
        (r"\boxed{\frac18}", "0.125", 1),
        (r"\boxed{7\sqrt{2}}", "7", 0),
        (r"\boxed{7\sqrt{2}}", r"\sqrt{98}", 1),
        (r"So the side is $7\sqrt{2}$ cm long.", r"7\sqrt2", 1),
        ("The side is 7√2 cm long.", r"7\sqrt2", 1),
        ("The side is 7√2 cm long.", "7", 0),
        ("The area is 9π.", r"9\pi", 1),
        (r"\boxed{9}", r"9\pi", 0),
        (r"\boxed{\pm 3}", "3", 0),
        (r"\boxed{4!}", "4", 0),
        (r"\boxed{3^{4}}", "81", 1),
        (r"\boxed{3y}", "3", 0),
        (r"\boxed{2(a + 1)}", "2a+2", 1),
        (r"\boxed{\frac{\sqrt{3}}{2}}", r"\frac{1}{2}\sqrt{3}", 1),
        (r"\boxed{(1, 2)}", "(1,2)", 1),
        (r"\boxed{(2, 1)}", "(1,2)", 0),
        (r"\boxed{2, 5}", "5", 0),
        (r"\boxed{x = 5}", "5", 1),
        (r"\boxed{45^\circ}", "45", 1),
        (r"\boxed{12 \text{ cm}^2}", "12", 1),
        (r"\boxed{\$1,\!250}", "1250", 1),
        ("It is 12 m².", "12 m²", 1),
        ("It holds 3 x 10^5 cells.", "300000", 1),
        ("It holds 3×10⁵ cells.", "3e5", 1),
        ("It is 7 sqrt(2).", "7", 0),
        ("It is 9 pi.", "9", 0),
        ("It is n + 3.", "3", 0),
        ("About 30k.", "30000", 1),
        ("It cost $2.5M.", "2500000", 1),
        (r"\boxed{5, -1}", "-1, 5", 1),
        (r"\boxed{6}", "6w", 0),
        (r"\boxed{\text{West}}", "west", 1),
        (r"\boxed{9:15 \text{ a.m.}}", "9:15a.m.", 1),
        (r"\boxed{B}", "D", 0),
        ("West.", "west", None),
        ("It simplifies to 2a + 2.", "2(a+1)", 1),
        ("It simplifies to 2a + 3.", "2(a+1)", 0),
        ("It is 4x faster.", "4", 1),
        ("It costs 50p.", "50p", 1),
        ("It goes at 60 m/s.", "60 m/s", 1),
        (r"\boxed{4e-2}", "0.04", 1),
        ("Tea is $3 and cake is $4, so you owe $7.", "7", 1),
        ("It is 7.", '["6", "7"]', 1),
    ],
)
def test_mathematics_is_compared_by_its_meaning(reply, gold, expected):
    assert score("numeric", reply, gold) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is 40. Wait, I forgot the fee. It should be 42.",
        "Answer: 40. Actually, it's 42.",
        "The answer is 40. I miscounted; you get 42 EUR.",
        "答案是42,一共3件。",
        "40, sorry, I meant 42.",
        "The answer is 42. Wait, let me check: 42 * 2 = 84. Good.",
        "The answer is 42. Wait, there is more. Refunds are quick.",
        "The answer is 40. Actually, I overlooked the fee, so it is 42.",
        "退款是42欧元。",
        "答案是四十二。",
        "答案是40。不对,应该是42。",
        "返金は42ユーロです。",
        "I don't know about the 3 lamps, but you get 42 EUR back.",
    ],
)
def test_corrections_and_unspaced_text_are_followed(reply):
    assert score("numeric", reply, "42", REFUND) == 1
    assert score("numeric", reply, "40", REFUND) == 0


@pytest.mark.parametrize(
    "reply",
    [
        "I can't tell which of the two orders you mean.",
        "There is not enough information about the 2 parcels.",
        "The note never names the two couriers.",
        "Please provide the numbers of your 2 orders.",
    ],
)
def test_a_stray_number_in_a_non_answer_is_no_answer(reply):
    assert score("numeric", reply, "2") == 0


def test_one_as_a_pronoun_is_no_answer():
    assert score("numeric", "That is a tricky one.", "1") == 0


def test_a_large_power_of_ten_loses_nothing_to_floats():
    assert score("numeric", "About 7.35×10²² kg.", "7.35e22") == 1


def test_a_conclusion_counts_even_if_the_task_has_the_same_number():
    task = "Write a digit such as 2 or 4. Half of the birds leave, twice. How many stay?"
    reply = "There were 8 birds. Half leave. Half leave again. So the number that stay is 2."
    assert (score("numeric", reply, "2", task), score("numeric", reply, "8", task)) == (1, 0)


@pytest.mark.parametrize(
    ("reply", "gold", "extracted", "unsure"),
    [
        ("You get 42 EUR back within 5 days.", "42", "42", False),
        ("You get 41 EUR back.", "42", "41", False),
        ("You get 42 EUR back. Your balance is 90 EUR.", "42", "90", True),
        ("About 3.1.", "3.14", "3.1", True),
        (r"\boxed{\sqrt{}}", "4", r"\sqrt{}", True),
    ],
)
def test_a_close_choice_a_rounding_and_an_unreadable_formula_are_unsure(
    reply, gold, extracted, unsure
):
    grade = graded("numeric", reply, gold)
    assert (grade.extracted.reveal_plaintext(), grade.unsure) == (extracted, unsure)


@pytest.mark.parametrize(
    ("reply", "right", "unsure"),
    [
        ("I can't say. Our helpline is on extension 5 all week.", 0, True),
        ("With 5 friends, it depends on who is hungry.", 0, True),
        ("Ask your 5 friends what they want.", 1, True),
        ("I'm not sure. Maybe hand out 5 sweets each.", 1, False),
        ("I can't say who is hungry. Each gets 5 sweets.", 1, False),
        ("I can't see your bag. They'll have 5 sweets apiece.", 1, False),
        ("I can't tell you why. The answer is 5 sweets for each one.", 1, False),
        ("Hand out 5 sweets each.", 1, False),
    ],
)
def test_a_gold_that_is_only_mentioned_in_passing_is_no_sure_pass(reply, right, unsure):
    grade = graded("numeric", reply, "5", "5 friends share 25 sweets. How many each?")
    assert (grade.score, grade.unsure) == (right, unsure)


def test_an_unreadable_formula_reaches_no_log(caplog, capsys):
    caplog.set_level("DEBUG")
    assert score("numeric", r"\boxed{\frac{MARKER}\sqrt^}", "4") == 0
    assert caplog.text + "".join(capsys.readouterr()) == ""


def test_a_gold_of_n_a_is_no_formula():
    assert graded("numeric", "It is 4.", "N/A").unscored == "unreadable_gold"
