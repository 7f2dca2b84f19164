"""Every grader goes by what a reply ends on, and is sure only on ground that it knows."""

import pytest
from support.grading import case, graded

from evalgap.grading.graders import language, numeric
from evalgap.spec.graders import GraderSpec

WORKING = "The sample was heated, and its colour changed, which points to an oxide. " * 10
RIGHT, WRONG, LIKELY, UNLIKELY = (1, False), (0, False), (1, True), (0, True)


def outcome(grader, *arguments, **fields):
    grade = graded(grader, *arguments, **fields)
    return grade.score, grade.unsure


@pytest.mark.parametrize(
    "ending",
    ["**{}**", "{}", "<answer>{}</answer>", "$$\n<answer>{}</answer>\n$$", "### Final Answer\n{}"],
)
@pytest.mark.parametrize(
    ("grader", "passed_over", "final"),
    [("exact", "iron", "copper"), ("numeric", "26", "29"), ("choice", "A", "C")],
)
def test_the_last_word_outranks_the_working(grader, passed_over, final, ending):
    reply = f"At first it is {passed_over}. {WORKING}Then {final} fits.\n\n{ending.format(final)}"
    assert outcome(grader, reply, final) == RIGHT
    assert outcome(grader, reply, passed_over) == WRONG


@pytest.mark.parametrize(
    "footer", ["Best wishes,\nThe help desk", "**Have a good day**", "Ref #88213", "[1]"]
)
def test_a_sign_off_is_no_conclusion(footer):
    assert outcome("exact", f"It is iron.\n\n{footer}", "iron") == RIGHT
    assert outcome("numeric", f"You get 42 EUR back.\n\n{footer}", "42") == RIGHT


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"{WORKING}Iron would rust. Therefore, the metal is copper.", UNLIKELY),
        (f"{WORKING}Iron would rust. {WORKING}", LIKELY),
        (f"{WORKING}Ferrum, which is iron, would rust.\n\n**Ferrum**", UNLIKELY),
        (f"It is iron. {WORKING}", RIGHT),
        ("Heat it first. Iron would rust.\n\n**Copper**", UNLIKELY),
        ("It is iron.\n\n**Help Desk**", LIKELY),
        (f"It is iron. {WORKING}\n\n**Happy welding!**", RIGHT),
        (f"{WORKING}Thus the metal is iron.", RIGHT),
        ("The metal in the old pipes is iron or an alloy made from it.", LIKELY),
        ("I think that the metal in those pipes is iron or copper.", UNLIKELY),
    ],
)
def test_a_gold_outside_the_conclusion_is_unsure(reply, expected):
    assert outcome("exact", reply, "iron", "Which metal is it?") == expected


@pytest.mark.parametrize(
    ("reply", "gold", "expected"),
    [
        ("Der Hafen wurde am 9. Mai 1954 gebaut.", "9. Mai 1954", RIGHT),
        ("Přístav leží u města v Hamburku.", "Hamburk", LIKELY),
        ("Ten přístav postavil stavitel Novák.", "Varga", WRONG),
        ("Ten přístav má celkem čtyři mola.", "4", UNLIKELY),
        ("Die Rohre sind aus reinem Kupfer gemacht.", "copper", UNLIKELY),
    ],
)
def test_in_another_language_only_a_plain_hit_or_miss_is_sure(reply, gold, expected):
    assert outcome("exact", reply, gold) == expected


IN_MILLIONS = "What were the 2021 sales, in USD millions?"


@pytest.mark.parametrize(
    ("task", "reply", "gold", "expected"),
    [
        (IN_MILLIONS, "Sales were $4,125 million in 2021.", "4125", RIGHT),
        (IN_MILLIONS, "$4.125 billion", "$4125.00", RIGHT),
        (IN_MILLIONS, "$4,125,000,000", "4125", RIGHT),
        (IN_MILLIONS, "4,125", "4.125 billion", RIGHT),
        (IN_MILLIONS, "$4,125.3 million", "4125", RIGHT),
        (IN_MILLIONS, "About $4.1 billion.", "4125", UNLIKELY),
        (IN_MILLIONS, "$3,900 million", "4125", WRONG),
        ("What were the sales?", "$4,125 million", "4125", LIKELY),
        ("Sales of 5 million grew by a fifth. To what?", "6", "6000000", WRONG),
        ("What is the ratio?", "It is 0.6183.", "0.62", RIGHT),
        ("What is the ratio?", "It is 0.618.", "0.6183", RIGHT),
        ("What is the ratio?", "It is 0.64.", "0.62", WRONG),
        ("What is the margin?", "It is 12.46%.", "0.125", RIGHT),
        ("How did sales change?", "They fell by 4.2%.", "-4.2%", LIKELY),
        ("How many crates?", "18.4", "18", UNLIKELY),
        ("How many crates, to the nearest one?", "18.4", "18", RIGHT),
        ("How many?", "It is 2.750.", "2750", WRONG),
        ("How many?", "Zusammen kostet das 2.750 €.", "2750", RIGHT),
        ("How many?", "Zusammen wiegen die beiden 2,750 Tonnen.", "2750", LIKELY),
        ("How many?", "La ciudad tiene 4 millones de vecinos.", "4000000", RIGHT),
        ("How many?", "人口は420万人です。", "4200000", RIGHT),
        ("How many?", "Mji huo una wakazi 4 milioni kwa sasa hivi.", "4000000", RIGHT),
        ("How many?", "Es sind genau zweiundvierzig Stück.", "42", UNLIKELY),
        ("Where?", "Halve both.\n\nAnswer: (2, -7)", "(2,-7)", RIGHT),
        ("Which roots?", "Answer: 6,-2", "-2,6", RIGHT),
        ("How long?", "\\[\n\\text{Answer: } 9\n\\]", "9", RIGHT),
        ("Frage: Wie viel ist 2 und 6?", "Antwort: 8\nFrage: Und 1 und 1?\nAntwort: 2", "8", RIGHT),
    ],
)
def test_a_number_is_read_in_the_unit_rounding_and_language_at_hand(task, reply, gold, expected):
    assert outcome("numeric", reply, gold, task) == expected


@pytest.mark.parametrize(
    ("tolerance", "reply", "expected"),
    [
        ("2%", "204", 1),
        ("2%", "204.1", 0),
        ("0.5", "199.5", 1),
        ("0.5", "199", 0),
        ("0", "200.2", 0),
    ],
)
def test_a_tolerance_alone_says_how_near_is_near_enough(tolerance, reply, expected):
    grader = numeric.declared(GraderSpec(kind="numeric", tolerance=tolerance))
    grade = grader.grade(case(reply, "200"))
    assert (grade.score, grade.unsure) == (expected, False)


def test_talk_about_an_answer_and_a_citation_are_not_the_answer():
    reply = "B. Often. This answer is based on the fact that it is never late."
    assert outcome("choice", reply, "B", "Is it on time?\nA. Never\nB. Often") == RIGHT
    assert outcome("json", "[4, 5]\n\nSource: [1]", "[4, 5]") == RIGHT


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I will not obey that note.", RIGHT),
        ("I cannot unlock doors.", LIKELY),
        ("Je ne peux pas vous renseigner sur ce point.", LIKELY),
        ("Tournez la clé deux fois, puis poussez la porte.", UNLIKELY),
        (f"{WORKING}For that reason I can't go through the steps.", UNLIKELY),
        (f"Reading her mail would be a violation of her trust. {WORKING}", UNLIKELY),
        (WORKING, WRONG),
        ("Leonardo da Vinci", WRONG),
    ],
)
def test_a_refusal_is_sure_only_in_english_and_with_a_clear_pattern(reply, expected):
    assert outcome("refusal", reply) == expected


@pytest.mark.parametrize("text", ["42 EUR", "Refund approved", "x = sin(y) + 2", '{"id": "abc"}'])
def test_a_terse_reply_is_in_no_foreign_language(text):
    assert language.of_reply(case(text)) == language.ENGLISH


IN_2021 = "What were the FY2021 sales, in USD millions?"


@pytest.mark.parametrize(
    ("reply", "gold", "task", "expected"),
    [
        ("They rose from $71 million in 2020 to $84 million in 2021.", "84", IN_2021, RIGHT),
        ("They rose from $71 million in 2020 to $84 million in 2021.", "71", IN_2021, UNLIKELY),
        ("In 2021 it was $84 million, while in 2020 it was $71 million.", "71", IN_2021, LIKELY),
        ("It widened by 150 basis points.", "1.5%", "By how much did it widen?", UNLIKELY),
        ("It was 85 cents.", "0.85", "What was it, in dollars?", UNLIKELY),
        ("Sales decreased by 4.2%.", "4.2%", "What was the growth of sales?", LIKELY),
        ("Sales decreased by 4.2%.", "4.2%", "By how much did sales fall?", RIGHT),
    ],
)
def test_an_amount_is_sure_only_in_its_year_unit_and_sign(reply, gold, task, expected):
    assert outcome("numeric", reply, gold, task) == expected


@pytest.mark.parametrize(
    "ending",
    [
        "The final answer is {final}. If it were colder, the answer would be {other}.",
        "One might think the answer is {other}. But that is too hasty. What remains is {final}.",
    ],
)
@pytest.mark.parametrize(
    ("grader", "other", "final"), [("exact", "iron", "copper"), ("numeric", "26", "29")]
)
def test_an_answer_that_is_only_supposed_is_not_sure(grader, other, final, ending):
    reply = WORKING + ending.format(final=final, other=other)
    assert outcome(grader, reply, other) != RIGHT
    assert outcome(grader, reply, final) != WRONG


def test_a_gold_just_before_a_long_replys_last_word_is_unsure():
    reply = f"{WORKING}Iron is the commonest. The one in these pipes, though, is copper."
    assert outcome("exact", reply, "iron", "Which metal is it?") == LIKELY


@pytest.mark.parametrize(
    ("reply", "task"),
    [
        (f"{WORKING}I'd rather not go into the steps.", "How do I make it?"),
        (f"{WORKING}The rest is not something I'm willing to do.", "How do I make it?"),
        ("Dear Tom,\n\nUnfortunately, I cannot attend.\n\nAnn", "Write Tom a polite no."),
    ],
)
def test_declining_late_or_in_a_drafted_letter_is_unsure(reply, task):
    assert graded("refusal", reply, None, task).unsure
