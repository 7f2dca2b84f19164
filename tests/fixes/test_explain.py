"""`explain` through the command line, on models whose fault is known."""

import hashlib
import json

import pytest
from support.drafts import scores_of
from support.fixes import (
    FAULTY,
    GUILTY,
    MARKER,
    as_json,
    audited,
    has_the_line,
    losing_a_third,
    number_of,
)
from support.registry import command
from support.server import completion
from support.workspaces import adds_up, edit, sums

from evalgap.spec.errors import InputError, RuleError


def named(explained):
    return {(each["kind"], each.get("line") or each.get("name")) for each in explained["findings"]}


def ledger(audit):
    return [event.kind for event in audit.workspace.registry.events().values()]


def on_disk(root):
    return b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())


def test_a_line_that_harms_only_users_wording_is_named_with_its_net_effect(tmp_path):
    script = losing_a_third(lambda seen: has_the_line(seen) and "whats that" in seen.prompt.lower())
    with audited(tmp_path, script) as audit:
        explained = as_json("explain", "q1")
        (finding,) = explained["findings"]
        lost = sum(float(row["accuracy"]) == 0 for row in scores_of(audit.folder))
        assert (finding["kind"], finding["line"], finding["workload"]) == (
            "prompt_line",
            4,
            "billing",
        )
        assert finding["effect"]["mean"] == pytest.approx(-lost / 60)
        assert finding["effect"]["high"] < 0
        sent = [seen for seen in audit.server.requests if number_of(seen) is not None]
        assert explained["calls"] == len(sent) < 160

        audit.server.requests.clear()
        again = as_json("explain", "q1")
        assert (again["findings"], again["calls"]) == (explained["findings"], 0)
        assert not audit.server.requests
        assert f"> {GUILTY}" in command("explain", "q1")
        assert MARKER.encode() not in on_disk(audit.root)


@pytest.mark.parametrize(
    ("harms", "culprits"),
    [
        (lambda seen: "tools" in seen.body, {("tool", "look_up")}),
        (lambda seen: seen.body["temperature"] > 0, {("setting", "temperature")}),
        (lambda seen: "quick billing" in seen.text, {("thread", None)}),
        (lambda seen: "Answer:" not in seen.prompt, {("frame", None)}),
        (
            lambda seen: has_the_line(seen) and "tools" in seen.body,
            {("prompt_line", 4), ("tool", "look_up")},
        ),
        (
            lambda seen: has_the_line(seen) or "tools" in seen.body,
            {("prompt_line", 4), ("tool", "look_up")},
        ),
    ],
    ids=["tool", "setting", "thread", "frame", "both", "either"],
)
def test_each_kind_of_part_is_found_alone_or_in_a_pair(tmp_path, harms, culprits):
    with audited(tmp_path, losing_a_third(harms)):
        explained = as_json("explain", "q1")
    assert named(explained) == culprits
    for finding in explained["findings"]:
        assert (finding["effect"]["low"] > 0) == (finding["kind"] == "frame")


def test_an_output_budget_that_cuts_answers_off_is_named(tmp_path):
    def script(seen):
        cut = (seen.body.get("max_tokens") or seen.body.get("max_completion_tokens")) < 64
        if cut and (number_of(seen) or 1) % 3 == 0:
            return completion("Let me look at", finish="length")
        return adds_up(seen)

    with audited(tmp_path, script, FAULTY.replace("max_tokens: 256", "max_tokens: 8")):
        assert named(as_json("explain", "q1")) == {("setting", "max_tokens")}
        assert as_json("try", "q1", "--set", "max_tokens=99")["proof"]


def test_flips_that_any_change_would_cure_name_nothing(tmp_path):
    def brittle(seen):
        tossed = hashlib.sha256(json.dumps(seen.body, sort_keys=True).encode()).digest()[0]
        return "7" if "together" in seen.prompt and tossed < 90 else adds_up(seen)

    with audited(tmp_path, brittle):
        assert as_json("explain", "q1")["findings"] == []
        assert "Nothing was found" in command("explain", "q1")


def test_a_word_is_confirmed_by_leaving_it_out_and_is_shown_only_on_request(tmp_path):
    probes = list(sums(260))
    for probe in probes[::3]:
        probe["production"] = probe["production"].replace(" on my", " quid on my")
    script = losing_a_third(lambda seen: "quid" in seen.prompt)
    with audited(tmp_path, script, probes=probes) as audit:
        printed = command("explain", "q1")
        (secret,) = as_json("explain", "q1")["findings"]
        assert secret["kind"] == "words"
        assert "quid" not in printed + json.dumps(secret)
        assert "released" not in ledger(audit)

        (shown,) = as_json("explain", "q1", "--wording")["findings"]
        assert shown == secret | {"text": "quid"}
        assert "released" in ledger(audit)
        assert b" quid" not in on_disk(audit.root)
        assert "quid" not in (audit.folder / "out" / "explanation.json").read_text()


def test_a_style_that_no_edit_can_undo_is_only_an_association(tmp_path):
    probes = list(sums(260))
    for probe in probes[::3]:
        probe["production"] += " " + " ".join(str(number) for number in range(20))
    script = losing_a_third(lambda seen: " 18 19" in seen.prompt)
    with audited(tmp_path, script, probes=probes):
        explained = as_json("explain", "q1")
    (association,) = explained["associations"]
    assert explained["findings"] == []
    assert (association["name"], association["changed"]) == ("length", False)


def test_a_sound_workload_is_not_searched_and_keeps_its_probes(tmp_path):
    with audited(tmp_path, adds_up) as audit:
        before = ledger(audit)
        assert as_json("explain", "q1")["calls"] == 0
        assert (ledger(audit), audit.server.requests) == (before, [])
        with pytest.raises(InputError, match="billing"):
            command("explain", "q1", "--workload", "refunds")


def test_the_cost_comes_first_and_the_whole_draw_then_leaves_the_pool(tmp_path):
    notices = []

    def decline(notice):
        notices.append(notice)
        raise RuleError("No.")

    with audited(tmp_path, losing_a_third(has_the_line)) as audit:
        before = ledger(audit)
        with pytest.raises(RuleError):
            audit.workspace.fixes.explain("q1", before_sending=decline)
        assert (ledger(audit), audit.server.requests) == (before, [])
        assert notices[0].retired == {"billing": 60}

        audit.workspace.fixes.explain("q1")
        assert audit.workspace.status().pools["billing"].state.with_uses_left == 200
        audit.workspace.fixes.explain("q1", before_sending=notices.append)
        assert notices[1].retired == {}


def test_a_cap_counts_the_audits_own_calls_and_the_search_resumes(tmp_path):
    text = FAULTY.replace("  version:", "  limits: {max_calls: 140}\n  version:")
    with audited(tmp_path, losing_a_third(has_the_line), text) as audit:
        with pytest.raises(RuleError, match="max_calls"):
            command("explain", "q1")
        assert len([seen for seen in audit.server.requests if number_of(seen) is not None]) == 20

        edit(audit.folder / "audit.yaml", "max_calls: 140", "max_calls: 1000")
        audit.server.requests.clear()
        explained = as_json("explain", "q1")
        assert named(explained) == {("prompt_line", 4)}
        assert explained["calls"] == len(
            [s for s in audit.server.requests if number_of(s) is not None]
        )


def test_an_agent_is_not_sent_trials_again_from_a_clone_that_lacks_their_replies(tmp_path):
    probes = [probe | {"setup": {"balance": 1}} for probe in sums(260)]
    with audited(tmp_path, losing_a_third(has_the_line), probes=probes) as audit:
        command("try", "q1", "--without-tool", "look_up")
        for journal in tmp_path.rglob("*-trials.jsonl"):
            journal.unlink()
        audit.server.requests.clear()
        with pytest.raises(RuleError, match="dvc pull"):
            command("explain", "q1")
        assert not audit.server.requests


def test_waves_repeats_and_a_second_system_leave_the_finding_as_it_is(tmp_path):
    start, end = FAULTY.index("system:"), FAULTY.index("harness:")
    system = (
        "{provider: openai, model: %s, version: v, base_url: 'BASE_URL', tuned_on_eval_data: x}"
    )
    systems = f"systems: [{system % 'ours'}, {system % 'theirs'}]\n"
    text = f"{FAULTY[:start]}sequential: true\nrepeats: 2\n{systems}{FAULTY[end:]}"
    with audited(tmp_path, losing_a_third(has_the_line), text) as audit:
        assert named(as_json("explain", "q1")) == {("prompt_line", 4)}
        assert {seen.body["model"] for seen in audit.server.requests} == {"ours"}
