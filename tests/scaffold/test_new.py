import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML
from support.drafts import evalgap
from support.logs import inspect_archive, inspect_header, jsonl, sample, user
from support.readers import SECRET, refusal
from support.workspaces import AUDIT, sums

from evalgap.readers.probes import read_probes
from evalgap.readers.schemas import schema_text
from evalgap.registry.store import Registry
from evalgap.scaffold.init import init_workspace
from evalgap.scaffold.new import new_audit
from evalgap.scaffold.questions import answer, open_questions
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.inputs import load_audit

ANSWERS = {
    **{"provider": "simulated", "last_run": "2026-12-01", "file": "traffic.jsonl"},
    **{"consent": "shadow", "redacted": "true", "safety_dimensions": "[]", "traffic_share": "0.5"},
    **{
        "tolerance": "0.1",
        "probes": "10",
        "grader": "exact",
        "frame": '"Q: {task}\\n{instruction}"',
    },
    **dict.fromkeys(("release", "model", "version", "tuned_on_eval_data", "name", "split"), "x"),
    **dict.fromkeys(("scoring_script", "benchmark", "failure_cost", "system_prompt"), "x"),
}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "lead.key"))
    return init_workspace(tmp_path / "work", "lead")


def schema_faults(name, data):
    schema = json.loads(schema_text(name))
    Draft202012Validator.check_schema(schema)
    as_an_editor_sees_it = json.loads(json.dumps(data, default=str))
    return list(Draft202012Validator(schema).iter_errors(as_an_editor_sees_it))


def test_each_empty_field_of_a_new_audit_is_refused_by_name(workspace):
    path = new_audit(workspace, "q1").path
    message = refusal(load_audit, workspace.audit("q1"))
    assert [name for name in ANSWERS if f"has no {name}" not in message] == []
    assert "exists, and is left alone" in refusal(new_audit, workspace, "Q1")
    assert "cannot name an audit" in refusal(new_audit, workspace, "../q2")
    schema = path.parent / path.read_text().splitlines()[0].partition("$schema=")[2]
    assert schema.read_text() == schema_text("audit")


def test_a_new_audit_lists_the_pools_and_is_valid_once_filled_in(workspace, tmp_path):
    probes = [
        probe | {"workload": name} for probe, name in zip(sums(2), ("no", "007"), strict=True)
    ]
    Registry.at(workspace.root).unlock().add(read_probes([jsonl(tmp_path, *probes)]))
    path = new_audit(workspace, "q1").path
    empty = re.compile(rf"^([ -]*)({'|'.join(ANSWERS)}):(?= *(#|$))", re.MULTILINE)
    path.write_text(empty.sub(lambda m: f"{m[0]} {ANSWERS[m[2]]}", path.read_text()))
    (path.parent / "traffic.jsonl").touch()
    assert [entry.name for entry in load_audit(workspace.audit("q1")).workloads] == ["007", "no"]
    assert not schema_faults("audit", YAML(typ="safe").load(path))


def test_the_audit_schema_takes_real_audits_and_marks_mistakes():
    example = Path(__file__).parents[2] / "audits" / "example" / "audit.yaml"
    audit = YAML(typ="safe").load(AUDIT)
    assert not schema_faults("audit", YAML(typ="safe").load(example))
    assert not schema_faults("audit", audit | {"release": 2027.1})
    for mistake in ({"sead": 1}, {"seed": "seven"}, {"systems": [audit["system"]]}):
        assert schema_faults("audit", audit | mistake)


def test_the_probes_schema_takes_what_the_reader_takes():
    [probe] = sums(1)
    assert not schema_faults("probes", [probe | {"gold": 42, "tags": "a", "notes": "b"}])
    assert not schema_faults("probes", {"probes": [probe]})
    assert schema_faults("probes", [probe | {"golden": 42}])


ASK = "Reply in the format 'ANSWER: $LETTER'."


def asked(number, note=""):
    task, choices = f"Is the {SECRET} number {number} tall?", ["yes", "no"]
    text = f"Answer this question. {ASK}\n\n{note}{task}\n\nA) yes\nB) no"
    system = {"role": "system", "content": f"Be exact.\nExample: Is the {SECRET} number 1 tall?"}
    fields = {"input": task, "choices": choices, "target": "A", "output": {"model": "desk-0301"}}
    return sample(number, "C", messages=[system, user(text)], **fields)


def from_log(workspace, samples, **run):
    header = inspect_header(
        plan={"config": {"temperature": 0, "seed": 4, "stop_seqs": ["END"], "top_k": 5}},
        results={"scores": [{"scorer": "choice", "metrics": {"accuracy": {"value": 0.75}}}]},
    )
    header["eval"] = {"task": "suite/tall", "created": "2026-12-01T09:00:00+01:00", **run}
    log = inspect_archive(workspace.root.parent, samples, entries={"header.json": header})
    written = new_audit(workspace, "q1", str(log))
    assert "walrus" not in written.path.read_text()
    return YAML(typ="safe").load(written.path), "\n".join(written.not_carried)


def test_an_inspect_log_fills_in_what_it_knows_and_lists_the_rest(workspace):
    run = {"model": "openai/desk", "model_base_url": "https://me:pw@example.org/v1?key=1"}
    samples = [asked(number, f"Hint {number}.\n") for number in range(3)]
    audit, not_carried = from_log(workspace, samples, **run)
    assert audit["system"] == {
        **{"provider": "openai", "model": "desk", "version": "desk-0301"},
        **{"base_url": "https://example.org/v1", "tuned_on_eval_data": "unknown"},
    }
    assert audit["harness"]["eval"] == {
        **{"name": "Inspect", "temperature": 0, "seed": 4, "stop": ["END"]},
        "system_prompt": "Be exact.",
    }
    [benchmark], [workload] = audit["benchmarks"], audit["workloads"]
    assert (benchmark["headline"], benchmark["last_run"]) == (0.75, "2026-12-01")
    assert (workload["name"], workload["grader"], workload["instruction"]) == (
        "tall",
        "choice",
        ASK,
    )
    assert workload["frame"] == "Answer this question. {instruction}\n\n{task}\n\n{choices}"
    for lost in ("top_k", "lines of the frame", "lines of the system prompt", "API key"):
        assert lost in not_carried


def test_one_sample_cannot_show_which_words_are_the_frames(workspace):
    audit, _ = from_log(workspace, [asked(1, "A walrus.\n")], model="google/g")
    assert audit["workloads"][0]["frame"].split() == ["{task}", "{choices}"]
    assert (audit["system"]["provider"], audit["system"]["model"]) == ("inspect", "google/g")


def test_the_next_release_keeps_the_audit_but_not_its_waivers(workspace):
    earlier = AuditFolder(workspace, "r1")
    earlier.path.mkdir(parents=True)
    earlier.spec.write_text(
        "# Ask the desk.\nrelease: 2027.10\nsystem: {version: 2027.10}\nheld_out: true\n"
        "harness:\n  production: {system_prompt_file: desk.txt}\ntraffic: {file: t.jsonl}\n"
        "gate:\n  direction: harmful\n  waivers: [{reason: later}]\n"
    )
    for name in ("desk.txt", "checks.py", "t.jsonl"):
        (earlier.path / name).write_text(name)
    written = new_audit(workspace, "r2", "r1")
    assert written.path.read_text() == (
        '# Ask the desk.\nrelease: "r2"\nfollows: "r1"\n'
        "sequential: true\nsystem: {version: 2027.10}\n"
        "harness:\n  production: {system_prompt_file: desk.txt}\ntraffic: {file: ../r1/t.jsonl}\n"
        "gate:\n  direction: harmful\n"
    )
    assert {p.name for p in written.path.parent.iterdir()} == {
        "audit.yaml",
        "checks.py",
        "desk.txt",
    }
    assert [note.split(",")[0] for note in written.not_carried] == ["held_out", "gate.waivers"]
    assert "The audits are: r1, r2" in refusal(new_audit, workspace, "r3", "r0")


def test_the_next_release_gets_no_copy_that_git_would_take_of_a_file_it_ignores(workspace):
    earlier = AuditFolder(workspace, "r1")
    (earlier.path / "private").mkdir(parents=True)
    earlier.spec.write_text("release: 1\nharness:\n  production: {system_prompt_file: desk.txt}\n")
    for name in ("desk.txt", "secrets.py", "private/keys.py", "local_settings.py", "agent.py"):
        (earlier.path / name).write_text(name)
    (earlier.path / ".gitignore").write_text("secrets.py\nprivate/\n")
    (workspace.root / ".gitignore").write_text("/audits/r1/desk.txt\nlocal_settings.py\n")
    written = new_audit(workspace, "r2", "r1")
    copied = {path.name for path in written.path.parent.rglob("*")}
    assert copied == {"audit.yaml", "agent.py", "local_settings.py"}
    left_out = [note.split(",")[0] for note in written.not_carried]
    assert left_out == ["desk.txt", "private/keys.py", "secrets.py"]


def test_a_terminal_is_asked_for_each_field_until_the_answer_fits(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)
    monkeypatch.setattr("evalgap.cli.workspace.is_interactive", lambda: True)
    typed = ["2027.10", "opneai", "OpenAI", "desk", "", "http://127.0.0.1:1/v1"]
    evalgap("new", "q1", stdin="\n".join(typed) + "\n")
    audit = YAML(typ="safe").load(workspace.audit("q1").spec)
    assert audit["release"] == "2027.10"
    assert audit["system"] == {
        **{"provider": "openai", "model": "desk", "base_url": "http://127.0.0.1:1/v1"},
        **{"version": None, "tuned_on_eval_data": None},
    }
    assert "has no version" in refusal(load_audit, workspace.audit("q1"))


def test_every_empty_field_of_a_new_audit_has_its_question(workspace):
    path = new_audit(workspace, "q1").path
    for question in open_questions(path):
        typed = ANSWERS[question.loc[-1]].strip('"')
        answer(path, question, typed)
    (path.parent / "traffic.jsonl").touch()
    assert load_audit(workspace.audit("q1")).workloads[0].frame == "Q: {task}\n{instruction}"
