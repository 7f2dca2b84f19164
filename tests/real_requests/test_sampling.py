"""Which requests a log gives, and which of them are one conversation."""

from collections import Counter

from support.ladder import probe

from evalgap.readers.conversation import Conversation, Message
from evalgap.real_requests.conversations import (
    chain_of_probe,
    links_of_conversations,
    with_families,
)
from evalgap.real_requests.sampling import sample_requests


def row(*texts, **labels):
    """The texts take turns, from the user."""
    messages = [Message(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]
    return Conversation(messages, labels=labels)


def asked(request):
    return request.logged.messages[request.position].text


def request(*texts):
    thread = [
        {"role": ("user", "assistant")[at % 2], "content": text}
        for at, text in enumerate(texts[:-1])
    ]
    return probe(eval=texts[-1], production=texts[-1], thread=[], eval_thread=thread)


LONG = [text for n in range(8) for text in (f"long {n}", f"reply {n}")]
SHORT = [row(f"short {n}", "ok") for n in range(8)]


def test_every_turn_has_the_same_chance_however_long_its_conversation():
    picks = Counter(
        asked(chosen)
        for seed in range(1000)
        for chosen in sample_requests([row(*LONG), *SHORT], "w", 4, seed).requests
    )
    assert len(picks) == 16
    assert 200 < min(picks.values()) <= max(picks.values()) < 300


def test_a_log_with_a_row_for_each_call_gives_the_sample_of_one_with_a_row_for_each_conversation():
    by_call = [row(*LONG[:end]) for end in range(1, len(LONG) + 1)]
    samples = [
        sample_requests(log, "w", 6, 3) for log in ([*by_call, *SHORT], [*SHORT, row(*LONG)])
    ]
    first, second = (
        [(asked(chosen), chosen.reply[0].text) for chosen in sample.requests] for sample in samples
    )
    assert first == second


def test_rows_that_cannot_be_replayed_or_are_of_another_workload_are_counted():
    pictured = row("what is this", "A cat.")
    pictured.dropped.append("an image")
    log = [pictured, row("a", workload="other"), row("b", workload="W"), row("c", "ok")]
    sample = sample_requests(log, "w", 10, 0)
    assert (sorted(map(asked, sample.requests)), sample.left_out.total()) == (["b", "c"], 2)
    assert [*map(asked, sample_requests(log, "w", 10, 0, with_reply=True).requests)] == ["c"]


def test_a_label_that_one_conversation_has_in_many_rows_is_no_public_stratum():
    titled = [row(*LONG[:end], stratum="my divorce") for end in (2, 4, 6, 8)]
    spanish = [row(f"hola {n}", stratum="es") for n in range(3)]
    assert sample_requests([*titled, *spanish], "w", 10, 0).public_strata == {"es"}


def test_turns_of_one_conversation_are_a_family_also_across_top_ups():
    early, other = with_families([request("a"), request("b")], [])
    late, middle = with_families(
        [request("a", "1", "c", "2", "d"), request("a", "1", "c")], [early, other]
    )
    assert early.family == middle.family == late.family != other.family


def test_a_common_opening_does_not_make_one_family_of_many_conversations():
    [greeting] = with_families([request("hi")], [])
    later = with_families([request("hi", "Hello!", f"question {n}") for n in range(5)], [greeting])
    assert len({member.family for member in (greeting, *later)}) == 5


def test_erasing_reaches_what_continues_a_conversation_unless_many_do():
    hi, mine, yours, longer = (
        chain_of_probe(request(*texts))
        for texts in (
            ["hi"],
            ["hi", "Yes?", "mine"],
            ["hi", "Yes?", "yours"],
            ["hi", "Yes?", "mine", "And?", "more"],
        )
    )
    known = [hi, mine, yours, longer]
    assert links_of_conversations([mine, hi], known) == set(longer)
    assert links_of_conversations([hi], known) == set(hi)
