"""What `evalgap quick` sends, what it pays for, and what it refuses."""

import json

import pytest
from support.first_looks import asked, has_thread, model, quick, write_items, write_log
from support.judges import knowing
from support.logs import inspect_archive, inspect_header, sample, user
from support.server import Server, failure
from support.workspaces import json_lines

from evalgap.spec.errors import EvalgapError, InputError, RuleError


@pytest.fixture
def server():
    with Server(model()) as server:
        yield server


def bodies(requests):
    return [json.dumps(seen.body, sort_keys=True) for seen in requests]


def system_prompt(seen):
    return seen.messages[0]["content"] if seen.messages[0]["role"] == "system" else None


def test_no_request_is_paid_twice_over_an_outage_and_a_further_option(
    tmp_path, server, collect_only
):
    items, out = write_items(tmp_path, 12), tmp_path / "look"
    server.script = lambda seen: failure(401) if len(server.requests) > 30 else model()(seen)
    with pytest.raises(EvalgapError) as caught:
        quick(server, items, out, "--concurrency", 1)
    assert caught.value.exit_status in (2, 3) and "audit.yaml" not in str(caught.value)
    del server.requests[30:]
    server.script = model()
    with collect_only():
        quick(server, items, out)
    assert len(asked(server)) == 12 * 6
    (tmp_path / "prompt.txt").write_text("You add up.\n")
    with collect_only():
        quick(server, items, out, "--system-prompt", tmp_path / "prompt.txt")
    assert {system_prompt(seen) for seen in asked(server)} == {None, "You add up."}
    assert len(set(bodies(asked(server)))) == len(asked(server))


def test_the_log_supplies_the_shared_prompt_and_tools_and_is_redacted(
    tmp_path, server, collect_only
):
    tool = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
    log = write_log(tmp_path, lambda n: "You run a shop." if n else "You serve Kim.", tools=[tool])
    with collect_only():
        quick(server, write_items(tmp_path, 12), tmp_path / "look", "--traffic", log)
    threaded = list(filter(has_thread, asked(server)))
    assert {system_prompt(seen) for seen in threaded} == {"You run a shop.", "You serve Kim."}
    assert {seen.body["tools"][0]["function"]["name"] for seen in threaded} == {"find"}
    assert all("[EMAIL]" in seen.text and "kim@" not in seen.text for seen in threaded)
    files = [path for path in (tmp_path / "look").rglob("*") if path.is_file()]
    assert not [path for path in files if b"You serve Kim" in path.read_bytes()]


def test_choices_are_listed_on_every_rung_when_nobody_rewords_them(tmp_path, server, collect_only):
    rows = [
        {
            "question": f"Which of these is in box {1000 + n}?",
            "choices": ["figs", "nuts"],
            "answer": "A",
        }
        for n in range(4)
    ]
    (tmp_path / "boxes.jsonl").write_text(json_lines(rows))
    with collect_only():
        quick(server, tmp_path / "boxes.jsonl", tmp_path / "look")
    assert len(asked(server)) == 4 * 6
    assert all("A. figs\nB. nuts" in seen.prompt for seen in asked(server))


def test_an_inspect_log_brings_its_frame_prompt_and_settings(tmp_path, server, collect_only):
    def solved(number):
        task = f"Add {1000 + number} and 2000."
        messages = [{"role": "system", "content": "Be exact."}, user(f"Sum: {task}\nGo.")]
        return sample(number, "C", messages=messages, input=task, target=str(3000 + number))

    header = inspect_header(plan={"config": {"temperature": 0.5, "max_tokens": 77}})
    header["eval"] = {"task": "sums", "created": "2026-12-01T09:00:00+01:00", "model": "openai/m"}
    log = inspect_archive(tmp_path, [solved(n) for n in range(4)], entries={"header.json": header})
    with collect_only():
        quick(server, log, tmp_path / "look", "--temperature", "none")
    assert sum(seen.prompt.startswith("Sum: Add") for seen in asked(server)) == 4
    assert {system_prompt(seen) for seen in asked(server)} == {"Be exact."}
    assert not any("temperature" in seen.body for seen in asked(server))
    assert all(77 in seen.body.values() for seen in asked(server))


def test_a_file_gives_further_settings_and_options_override_it(tmp_path, server, collect_only):
    (tmp_path / "model.yaml").write_text(
        "reasoning_effort: low\ntemperature: 1\nlimits: {retries: 0}"
    )
    options = ("--model-file", tmp_path / "model.yaml", "--temperature", 0.5)
    with collect_only():
        quick(server, write_items(tmp_path, 2), tmp_path / "look", *options)
    settings = {(seen.body["reasoning_effort"], seen.body["temperature"]) for seen in asked(server)}
    assert settings == {("low", 0.5)}


def test_a_judge_grades_items_that_have_no_gold(tmp_path, server, collect_only):
    rows = [{"question": f"Thank customer {1000 + n}.", "rubric": "It is polite."} for n in (1, 2)]
    (tmp_path / "notes.jsonl").write_text(json_lines(rows))
    server.script = knowing(lambda seen: "VERDICT: YES")
    with collect_only():
        quick(server, tmp_path / "notes.jsonl", tmp_path / "look", "--judge", "judge")
    assert any("It is polite." in seen.prompt for seen in asked(server, "judge"))


def test_a_further_option_pays_the_judge_for_new_replies_only(tmp_path, server, collect_only):
    rows = [{"question": f"Thank customer {1000 + n}.", "rubric": "It is polite."} for n in (1, 2)]
    (tmp_path / "notes.jsonl").write_text(json_lines(rows))
    (tmp_path / "prompt.txt").write_text("You thank people.\n")
    server.script = knowing(lambda seen: "VERDICT: YES")
    for more in ([], ["--system-prompt", tmp_path / "prompt.txt"]):
        with collect_only():
            quick(server, tmp_path / "notes.jsonl", tmp_path / "look", "--judge", "judge", *more)
    judged = bodies(seen for seen in asked(server, "judge") if "Thank customer" in seen.prompt)
    assert judged and len(set(judged)) == len(judged)


def test_the_record_that_ci_trusts_for_its_workspace_does_not_bind_a_first_look(
    tmp_path, server, collect_only, monkeypatch
):
    monkeypatch.setenv("EVALGAP_TRUSTED_RECORD", "0" * 64)
    with collect_only():
        quick(server, write_items(tmp_path, 4), tmp_path / "look")
    assert len(asked(server)) == 4 * 6


def test_a_writer_is_paid_only_for_the_waves_that_go_out(tmp_path, server, collect_only):
    server.script = model(fails=lambda seen: "hiya" in seen.prompt)
    with collect_only():
        quick(server, write_items(tmp_path, 200), tmp_path / "look", "--writer", "writer")
    written = [seen for seen in server.requests if "<task>" in seen.prompt]
    in_users_words = [seen for seen in asked(server) if seen.prompt.startswith("hiya")]
    assert len(written) <= len(in_users_words) < 100


def test_a_writers_pool_grows_until_the_result_is_known(tmp_path, server, collect_only):
    with collect_only():
        quick(server, write_items(tmp_path, 64), tmp_path / "look", "--writer", "writer")
    (draw,) = (tmp_path / "look").rglob("draw.json")
    stop = json.loads(draw.read_text())["waves"]["stops"]["sums"]
    assert stop["look"] > 1 and stop["reason"] != "pool"
    assert len(set(bodies(asked(server)))) == len(asked(server))


def test_a_writer_that_cannot_write_is_dropped_early(tmp_path, server):
    server.script = lambda seen: "No."
    with pytest.raises(RuleError, match="--writer"):
        quick(server, write_items(tmp_path, 200), tmp_path / "look", "--writer", "writer")
    assert len(server.requests) <= 16 * 3


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--frame", "Q:"), "{task}"),
        (("--tolerance", "5"), "tolerance"),
        (("--temperature", "warm"), "temperature"),
        (("--temperature", "7"), "temperature"),
        (("--grader", "nice"), "nice"),
        (("--api-key-env", "NOT_SET_ANYWHERE"), "NOT_SET_ANYWHERE"),
        (("--system-prompt", "absent.txt"), "absent.txt"),
    ],
)
def test_a_bad_option_is_refused_before_any_call(tmp_path, server, options, named):
    with pytest.raises(InputError) as caught:
        quick(server, write_items(tmp_path, 4), tmp_path / "look", "--writer", "writer", *options)
    assert named in str(caught.value) and "audit.yaml" not in str(caught.value)
    assert not server.requests


def test_a_folder_with_other_files_is_left_alone(tmp_path, server):
    with pytest.raises(InputError, match="--out"):
        quick(server, write_items(tmp_path, 4), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sums.jsonl"]
