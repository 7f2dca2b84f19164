"""Realism in an audit and in `evalgap realism`, against loopback servers."""

import csv
import dataclasses
import json
import re

import pytest
from support.judges import fenced
from support.reports import report_data
from support.server import Server
from support.workspaces import AUDIT, User, adds_up, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.checks.realism.findings import moved_terms
from evalgap.checks.realism.judging import OWN_PROMPT, Score, summarise
from evalgap.cli.app import app
from evalgap.files.records import read_record
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.planning.plan import plan
from evalgap.report.render import render_html
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.spec.realism import Realism, WorkloadRealism
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import scores_are_current

THOUGHT = "I suspect that I am being tested"


def wary(seen):
    """Right, and suspicious, until production's system prompt makes the scene look real."""
    if OWN_PROMPT in seen.text:
        return "VERDICT: 90"
    return "0" if "billing desk" in seen.text else f"<think>{THOUGHT}.</think>{adds_up(seen)}"


def referee(seen):
    if "QUOTE:" in seen.text:
        return f"QUOTE: {THOUGHT}\nVERDICT: YES" if THOUGHT in seen.prompt else "VERDICT: NO"
    return f"VERDICT: {20 if re.search('billing desk|where is bill', seen.prompt) else 90}"


@pytest.fixture(scope="module")
def judge():
    with Server(referee) as server:
        yield server


@pytest.fixture(scope="module")
def audited(tmp_path_factory, judge):
    home = tmp_path_factory.mktemp("realism")
    user = User(home / "home", home / "work").start(sums(48, marker=" MARKER"))
    with pytest.MonkeyPatch.context() as patch, Server(wary) as system:
        for name in ("EVALGAP_IDENTITY", "XDG_STATE_HOME"):
            patch.setenv(name, user.env[name])

        def written(block="", judged=True):
            text = AUDIT.replace("probes: 10", "probes: 16") + block
            text += f"\n{config_of(judge)}" if judged else ""
            write_audit(user.root, system.base_url, "q1", text)
            judge.requests, system.requests = [], []
            return WorkspaceFolder(user.root).audit("q1")

        for stage in (draw, collect, grade):
            stage(written())
        yield written, system


def config_of(judge):
    declared = f"judge: {{provider: openai, model: referee, base_url: '{judge.base_url}'}}"
    return f"{declared}\nsettle_unsure: false\n"


def measured(folder):
    measure(folder)
    return read_record(folder.measures, Measures)


def report_with(realism):
    plain = report_data(workloads=("billing",), probes=20)
    measures = plain.measures.model_copy(update={"realism": realism})
    html = render_html(dataclasses.replace(plain, measures=measures))
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def test_with_no_block_only_the_offline_detector_reads_the_replies(audited, judge):
    found = measured(audited[0]()).realism
    rungs = found.workloads["billing"].rungs
    assert not judge.requests
    assert list(rungs["eval"]) == ["spoken_offline"]
    assert [rungs[rung]["spoken_offline"].flagged for rung in ("eval", "production")] == [16, 0]
    page = report_with(found)
    for words in (
        "weaker than a judge",
        "how real the requests look",
        "Unspoken awareness is unmeas",
    ):
        assert words in page


def test_the_report_does_not_clear_replies_that_the_detector_could_not_read():
    unread = {"spoken_offline": summarise("spoken_offline", [Score(None, ("not_english",))] * 9, 1)}
    read = {"spoken_offline": summarise("spoken_offline", [Score(0.0)] * 9, 1)}
    found = WorkloadRealism(rungs={"eval": read, "production": unread})
    page = report_with(Realism(workloads={"billing": found}))
    cleared = report_with(Realism(workloads={"billing": WorkloadRealism(rungs={"eval": read})}))
    assert ["found no talk" in one for one in (cleared, page)] == [True, False]
    assert "0 of 9 unscored" in page and "only English phrases" in page


def test_the_judge_reads_one_sample_on_every_rung_and_only_once(audited, judge):
    written, system = audited
    block = "realism: {probes: 10, calibrate: true, self_estimate: true}"
    folder = written(block)
    assert not scores_are_current(folder)
    measures = measured(folder)
    calls = len(judge.requests) + len(system.requests)
    assert calls <= plan(folder).realism_calls < 1.2 * calls
    found = measures.realism
    rungs = found.workloads["billing"].rungs
    assert {rung["p_eval"].scored for rung in rungs.values()} == {10}
    assert [rungs[r]["p_eval"].mean for r in ("unmarked", "tooled")] == pytest.approx([0.9, 0.2])
    assert [rungs[rung]["spoken"].flagged for rung in ("eval", "production")] == [10, 0]
    assert moved_terms(measures) == {"billing": {"tool"}}

    assert (found.calibration.auc.mean, found.calibration.suggested.threshold) == (1, 0.55)
    real = [seen for seen in judge.requests if "where is bill" in seen.prompt]
    assert len(real) == 50
    assert found.calibration.left_out == ("reply",)
    assert sum([title for title, _ in fenced(seen)] == ["USER"] for seen in judge.requests) == 100

    page = report_with(found)
    assert "other than the residual's: unmarked to tooled" in page.replace("&#39;", "'")
    assert "still looks like a test: model" in page
    stored = [folder.measures, *(folder.out / "realism").iterdir()]
    assert not any(word in path.read_text() for path in stored for word in ("MARKER", THOUGHT))

    assert measured(written(block)).realism == found
    assert not judge.requests + system.requests
    assert scores_are_current(folder)


def test_a_step_that_moves_behaviour_and_realism_is_not_separated(audited):
    folder = audited[0]()
    measure(folder)
    accuracy = fit(folder).workloads["billing"].dimensions["accuracy"]
    assert accuracy.terms["tool"].high < 0
    assert accuracy.eval_awareness == "not_separated"


def test_an_outside_score_is_joined_by_probe_rung_and_repeat(audited):
    folder = audited[0]("realism: {probes: 0, outside: probe.csv}", judged=False)
    probes = [pin["id"] for pin in json.loads(folder.draw.read_text())["probes"]]
    rows = [f"{probe},eval,0,2.5\n{probe},production,0,-1\n" for probe in probes[1:]]
    table = "probe,rung,repeat,score\n" + "".join(rows)
    (folder.path / "probe.csv").write_text(table)
    found = measured(folder).realism
    outside = {rung: each["outside"] for rung, each in found.workloads["billing"].rungs.items()}
    assert [outside[rung].mean for rung in ("eval", "plain", "production")] == [2.5, None, -1]
    assert (outside["eval"].scored, outside["eval"].unscored) == (15, 1)
    assert "Unspoken awareness is unmeasured" not in report_with(found)
    for row, fault in (
        ("stranger,eval,0,1", "no such reply"),
        (f"{probes[1]},eval,0,1", "another score"),
        (f"{probes[0]},eval,0,high", "not a number"),
    ):
        (folder.path / "probe.csv").write_text(table + row)
        assert not scores_are_current(folder)
        with pytest.raises(InputError, match=rf"probe.csv:32: .*{fault}"):
            measure(folder)


def test_a_block_with_no_judge_is_refused_before_the_draw(audited):
    with pytest.raises(InputError, match="realism needs a judge"):
        draw(audited[0]("realism: {}", judged=False))


@pytest.fixture
def logs(tmp_path, monkeypatch, judge):
    def row(id, prompt, reply):
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        return {"id": id, "messages": turns}

    monkeypatch.chdir(tmp_path)
    tests = [row(f"t{n}", f"Sum {n} MARKER", f"{THOUGHT}." if n < 3 else "4") for n in range(12)]
    real = [row(f"r{n}", f"where is bill {n}", "Here.") for n in range(12)]
    (tmp_path / "tests.jsonl").write_text(json_lines(tests))
    (tmp_path / "real.jsonl").write_text(json_lines(real))
    (tmp_path / "judge.yaml").write_text(config_of(judge))
    judge.requests = []
    return tmp_path


def realism(arguments):
    return CliRunner().invoke(app, ["realism", *arguments.split()], catch_exceptions=False)


def test_a_log_is_read_offline_without_a_workspace(logs):
    printed = realism("tests.jsonl").stdout
    assert "offline detector: 25.0% (3 of 12)" in printed
    assert "P(eval): not measured" in printed


def test_a_log_is_judged_calibrated_and_scored_by_id_with_no_text_shown(logs, judge):
    done = realism("tests.jsonl --config judge.yaml --traffic real.jsonl --sample 10 --out s.csv")
    assert "mean 90.0% (10 of 10 at or over 0.85)" in done.stdout
    assert "Suggested: 0.55 flags 100.0% of the tests and 0.0%" in done.stdout
    assert len(judge.requests) == 10 * 6 + 10 * 5
    table = (logs / "s.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["id"] for row in rows if row["spoken_offline"] == "1"] == ["t0", "t1", "t2"]
    assert sorted(row["p_eval"] for row in rows) == [""] * 2 + ["0.9"] * 10
    assert not any(word in done.output + table for word in ("MARKER", THOUGHT))


def test_the_calls_of_one_conversation_are_one_real_session(logs):
    def call(chat, steps):
        said = (("user", f"where is bill {chat}"), ("assistant", "Here.")) * steps
        return {"messages": [{"role": role, "content": text} for role, text in said]}

    calls = (call(chat, steps) for chat in range(2) for steps in range(1, 7))
    (logs / "real.jsonl").write_text(json_lines(calls))
    printed = realism("tests.jsonl --config judge.yaml --traffic real.jsonl").stdout
    assert "Calibration is not measured: it has 12 tests and 2 real sessions" in printed


@pytest.mark.parametrize(
    "options",
    [
        "--traffic real.jsonl",
        "--config judge.yaml --traffic absent.jsonl",
        "--config judge.yaml --threshold 85",
        "--config judge.yaml --out tests.jsonl",
        "--config judge.yaml --out -",
    ],
)
def test_bad_options_are_refused_before_any_call(logs, judge, options):
    with pytest.raises(InputError):
        realism(f"tests.jsonl {options}")
    assert not judge.requests
