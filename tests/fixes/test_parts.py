import numpy as np
import pytest

from evalgap.fixes import screening
from evalgap.fixes.association import associated
from evalgap.fixes.parts import prompt_parts
from evalgap.fixes.styles import STYLES, without_words
from evalgap.spec.probe import Probe

PROBE = Probe(
    workload="w",
    eval="What is the total of 3 and 4 pounds?",
    production="whats teh totl of 3 and 4 quid? i forget",
)


def test_lines_are_numbered_as_an_editor_does_and_a_wrapped_sentence_stays_whole():
    wrapped = (
        "Always greet the customer by name, and thank them for getting in touch with\nthe desk."
    )
    parts = prompt_parts(f"be brief\nno jokes\n\n  \n{wrapped}\n- Sign off.")
    assert [(part.line, part.last_line) for part in parts] == [
        (1, None),
        (2, None),
        (5, 6),
        (7, None),
    ]


def test_a_word_that_only_resembles_the_benchmarks_is_no_typo():
    probe = Probe(workload="w", eval="What is their total?", production="is that there in totals")
    assert not STYLES["typos"].is_in(probe)


def test_edits_keep_the_task():
    message = PROBE.production.reveal_plaintext()
    assert STYLES["case"].undo(message, PROBE) == "Whats teh totl of 3 and 4 quid? I forget"
    assert STYLES["typos"].undo(message, PROBE) == "whats teh total of 3 and 4 quid? i forget"
    assert without_words(message, PROBE, ["quid", "and"]) == "whats teh totl of 3 and 4? i forget"


@pytest.mark.parametrize("guilty", [set(), {5}])
def test_screening_names_the_guilty_and_seldom_the_innocent(guilty):
    random = np.random.default_rng(0)

    def recovered(first, switches):
        by_chance = random.random(len(switches)) < 0.25
        return (switches[:, sorted(guilty)].any(axis=1) | by_chance).astype(float)

    named = [set(screening.nominate(16, recovered, seed)) for seed in range(100)]
    assert all(guilty <= parts for parts in named)
    assert sum(parts != guilty for parts in named) <= 5


def test_among_many_words_only_the_one_that_goes_with_losses_stands_out():
    random = np.random.default_rng(0)
    features = random.random((120, 300)) < 0.15
    losses = ((random.random(120) < 0.1) | features[:, 7]).astype(float)
    assert [column for column, _ in associated(features, losses, 0)] == [7]
    assert associated(features, random.permutation(losses), 0) == []
