"""`try` and `prove`, from a failed gate to a pass."""

import shlex

import pytest
from support.fixes import GUILTY, PROMPT, as_json, audited, has_the_line, losing_a_third, number_of
from support.registry import command

from evalgap.spec.errors import InputError

REFUSING = "Refuse whatever is unclear."


def model(seen):
    if seen.body["model"] == "weak-bot":
        return "7"
    if REFUSING in seen.text and (number_of(seen) or 0) % 3 == 0:
        return "I'm sorry, but I can't help with that."
    return losing_a_third(has_the_line)(seen)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    stages = ("draw", "collect", "grade", "measure", "fit")
    with audited(tmp_path_factory.mktemp("try"), model, stages=stages) as made:
        (made.root / "fix.txt").write_text(PROMPT.replace(GUILTY, "Give exact totals."))
        (made.root / "wary.txt").write_text(PROMPT + REFUSING)
        yield made


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ((), "--prompt FILE"),
        (("--prompt", "missing.txt"), "missing.txt"),
        (("--without-tool", "lookup"), "look_up"),
        (("--set", "temprature=0"), "temperature"),
        (("--set", "temperature=hot"), "temperature"),
        (("--set", "temperature"), "NAME=VALUE"),
    ],
)
def test_a_mistyped_fix_spends_nothing(audit, options, named):
    before = len(audit.server.requests), audit.workspace.registry.events().keys()
    with pytest.raises(InputError, match=named):
        command("try", "q1", *options)
    assert (len(audit.server.requests), audit.workspace.registry.events().keys()) == before


def test_candidates_come_in_the_order_given_with_every_gated_dimension(audit):
    out = audit.folder / "out"
    before = [(out / name).read_bytes() for name in ("scores.csv", "results.json")]
    options = "--model weak-bot --prompt wary.txt --set temperature=0 --prompt=fix.txt"
    tried = as_json("try", "q1", *options.split(), "--without-tool", "look_up")
    candidates = {candidate["name"]: candidate for candidate in tried["candidates"]}
    assert list(candidates) == [
        "weak-bot",
        "wary.txt",
        "temperature=0",
        "fix.txt",
        "without look_up",
    ]

    def change(name, dimension):
        return candidates[name]["workloads"]["billing"][dimension]

    gap = audit.workspace.outputs("q1").results.workloads["billing"].dimensions["accuracy"].delta
    assert change("fix.txt", "accuracy")["mean"] == pytest.approx(-gap.observed)
    assert change("fix.txt", "refusal")["mean"] == change("temperature=0", "accuracy")["mean"] == 0
    assert change("wary.txt", "refusal")["low"] > 0
    assert (candidates["weak-bot"]["dropped"], candidates["weak-bot"]["probes"]) == (True, 32)
    assert tried["calls"] < 6 * 60
    assert [(out / name).read_bytes() for name in ("scores.csv", "results.json")] == before
    assert not audit.workspace.gate("q1").passed


def test_with_no_cure_there_is_nothing_to_prove(audit):
    assert as_json("try", "q1", "--prompt", "wary.txt")["proof"] is None


def test_the_last_line_proves_the_winner_on_probes_that_nothing_has_touched(audit):
    printed = command("try", "q1", "--set", "temperature=0", "--prompt", "fix.txt")
    program, *arguments = shlex.split(printed.splitlines()[-1])
    assert [program, *arguments] == ["evalgap", "prove", "q1", "--prompt", "fix.txt"]
    tuned_on = {number_of(seen) for seen in audit.server.requests} - {None}
    audit.server.requests.clear()

    command(*arguments)
    assert tuned_on.isdisjoint(number_of(seen) for seen in audit.server.requests)
    (outcome,) = audit.workspace.outputs("q1-fix").results.mitigations
    assert (outcome.verdict, outcome.tried, outcome.cautions) == ("closed", ("prompt",), ())
    assert audit.workspace.gate("q1-fix").passed

    assert audit.workspace.fixes.prepare_proof("q1", [("--prompt", "fix.txt")]) == "q1-fix"
    others = [("--set", "temperature=0"), ("--without-tool", "look_up"), ("--model", "new-bot")]
    assert audit.workspace.fixes.prepare_proof("q1", others) == "q1-fix-2"
    assert audit.workspace.fixes.prepare_proof("q1", others) == "q1-fix-2"
