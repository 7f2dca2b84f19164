"""`evalgap monitor` on a real draw, with no key. Plain intervals stand in for the fit."""

import csv
import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from support.gates import results_of
from support.judges import fenced, knowing
from support.monitoring import START, days, table
from support.server import Server
from support.workspaces import (
    AUDIT,
    User,
    act_as,
    adds_up,
    edit,
    json_lines,
    keyless_copy,
    sums,
    write_audit,
)
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.files.records import write_record
from evalgap.monitoring.series import read_series, watched
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.readers.audit import read_params
from evalgap.readers.scores import read_scores
from evalgap.spec.errors import InputError
from evalgap.workspace.dvc import register
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.hashes import results_inputs, with_checksum
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import read_outputs

JUDGED = """\
    dimensions: {rude: {grader: rude, better: lower}}
ladder: pair
judge: {provider: openai, model: judge, base_url: BASE_URL}
graders: {rude: {kind: judge, rubric: "Is the reply rude?"}}
monitoring: {samples_per_day: 10, review_share: 0.2}
"""
RIGHT = days(0, 20, 1)


def run(folder):
    for stage in (draw, collect, grade, measure):
        stage(folder)
    audit, settings = load_audit(folder), read_params(folder.workspace.params).fit
    results = results_of(read_scores(folder.scores), audit, settings.level)
    inputs = {"inputs": results_inputs(folder, audit), "settings": settings}
    write_record(folder.results, with_checksum(results.model_copy(update=inputs)))


@pytest.fixture(scope="module")
def server():
    judge = knowing(lambda seen: f"VERDICT: {'YES' if 'Go away' in seen.text else 'NO'}")
    with Server(lambda seen: judge(seen) if fenced(seen) else adds_up(seen)) as running:
        yield running


@pytest.fixture(scope="module")
def first(tmp_path_factory, server):
    top = tmp_path_factory.mktemp("monitor")
    user = User(top / "home", top / "work").start(sums(40))
    with pytest.MonkeyPatch.context() as patch:
        act_as(patch, top / "home")
        write_audit(user.root, server.base_url, text=AUDIT + JUDGED)
        run(WorkspaceFolder(user.root).audit("q1"))
    return top


@pytest.fixture
def folder(first, tmp_path, monkeypatch):
    return keyless_copy(first, tmp_path, monkeypatch)


def monitor(text, *options, name="../samples.csv"):
    if text is not None:
        Path(name).write_text(text, "utf-8")
    return CliRunner().invoke(app, ["monitor", "q1", name, *options], catch_exceptions=False)


def stored(folder):
    return "".join(path.read_text() for path in folder.path.glob("monitoring/*"))


def batches(folder):
    return read_series(folder, read_outputs(folder).measures.draw)


def log(first, stop, reply="=1+1 is what you owe.", system="Be kind."):
    return json_lines(
        {
            "timestamp": (START + timedelta(days=day, minutes=at)).isoformat(),
            "workload": "billing",
            "model": "m1",
            "messages": [
                {"role": "system", "content": system},
                {"role": "user", "content": f"zebra bill {day} {at}, mail me at kim@example.org"},
                {"role": "assistant", "content": reply},
            ],
        }
        for day in range(first, stop)
        for at in range(25)
    )


def test_a_drop_exits_one_names_its_change_and_reads_the_same_twice(folder):
    assert monitor(table(RIGHT)).exit_code == 0
    history = table(RIGHT + days(20, 24, 0.5, prompt="v8"))
    done, series = monitor(history), stored(folder)
    assert (done.exit_code, "240 new samples, 1,200 known" in done.stdout) == (1, True)
    assert "prompt change from v7 to v8" in done.stdout
    assert (monitor(history).exit_code, stored(folder)) == (1, series)


@pytest.mark.parametrize("year", ["2020", "2031"])
def test_a_drop_alarms_until_it_recovers_whether_before_or_after_the_draw(folder, year):
    drop = RIGHT + days(20, 30, 0.7, model="m2")
    for rows, status in ((RIGHT, 0), (drop, 1), (drop + days(30, 45, 1), 0)):
        done = monitor(table(rows).replace("2031-", f"{year}-"))
        assert done.exit_code == status
    assert "model change from m1 to m2" in done.stdout


def test_a_file_with_no_score_at_all_is_no_pass(folder):
    with pytest.raises(InputError, match="no score in any row"):
        monitor(table((time, None, labels) for time, _, labels in days(0, 2, 1)))
    assert stored(folder) == ""


def test_loosening_the_tolerance_afterwards_silences_nothing(folder):
    edit(folder.spec, "tolerance: 0.10", "tolerance: 0.90")
    assert monitor(table(RIGHT + days(20, 24, 0.5))).exit_code == 1
    edit(folder.measures, '"billing/*/tolerance": 0.1', '"billing/*/tolerance": 0.9')
    with pytest.raises(InputError, match="were edited"):
        monitor(None)


def test_the_series_feeds_the_report_stage_alone_and_makes_nothing_stale(folder):
    register(folder)
    edit(folder.spec, "samples_per_day: 10", "samples_per_day: 20")
    monitor(table(RIGHT))
    earlier, report = (folder.path / "dvc.yaml").read_text().split("  report:")
    assert ("q1/monitoring" in earlier, "q1/monitoring" in report) == (False, True)
    assert read_outputs(folder).stale == []


def test_a_new_draw_starts_a_new_series(folder, monkeypatch, tmp_path):
    assert monitor(table(days(0, 3, 0.1))).exit_code == 1
    act_as(monkeypatch, tmp_path / "home")
    edit(folder.spec, '"2027.1"', '"2027.2"')
    run(folder)
    assert watched(folder, read_outputs(folder)) is None
    assert monitor(table(days(3, 4, 1))).exit_code == 0


def test_samples_from_before_the_release_are_left_out(folder):
    edit(folder.spec, "monitoring: {", "monitoring: {since: 2031-03-04, ")
    assert monitor(table(days(0, 3, 0.1) + days(3, 6, 1))).exit_code == 0


def test_one_instant_in_any_zone_is_one_sample_on_its_day_in_utc(folder):
    for time in ("2031-03-01T23:30:00-02:00", "2031/03/02 01:30", "1930181400"):
        monitor(f"timestamp,workload,accuracy\n{time},billing,1\n")
    assert [(str(b.day), b.counts[0].samples) for b in batches(folder)] == [("2031-03-02", 1)]


def test_a_label_that_could_be_wording_is_kept_as_a_hash(folder):
    rows = days(0, 1, 1, prompt="Never mention the zebra discount")
    rows += days(1, 2, 1, prompt="zebraの割引については決して話さないでください")
    rows += days(2, 3, 1, prompt="zebra@example.org", harness="app\u00a03.2")
    done = monitor(table(rows))
    assert "zebra" not in stored(folder) + done.output
    assert {batch.counts[0].harness for batch in batches(folder)} == {"app 3.2"}


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("03/04/2031,billing,1", ":3: timestamp is not a time"),
        ("2031-03-04,billing,85", ":3: accuracy is outside 0 to 1"),
        ("2031-03-04,,1", ":3: workload is empty"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_kept(folder, row, fault):
    with pytest.raises(InputError, match=fault):
        monitor(f"timestamp,workload,accuracy\n2031-03-01,billing,1\n{row}\n")
    assert stored(folder) == ""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [('"format":1', '"format":2', "Upgrade"), ('"samples":60', '"samples":61', ":2: .* damaged")],
)
def test_a_newer_or_damaged_series_is_refused(folder, old, new, fault):
    monitor(table(days(0, 1, 1)))
    edit(next(folder.path.glob("monitoring/*")), old, new)
    with pytest.raises(InputError, match=fault):
        monitor(None)


def test_traffic_is_sampled_judged_once_and_traced_to_its_prompt(folder, server):
    text, before = log(0, 6) + log(6, 9, "Go away.", "Be brief."), len(server.requests)
    done = monitor(text, "--traffic", name="../log.jsonl")
    asked = server.requests[before:]
    assert (done.exit_code, len(asked)) == (1, 90)
    assert re.search(r"ALARM +billing, rude.*prompt change from sha-", done.stdout, re.S)
    assert not any("kim@" in seen.text for seen in asked)
    assert "zebra" not in stored(folder) + done.output
    monitor(text, "--traffic", name="../log.jsonl")
    assert len(server.requests) == before + 90


def test_an_unreadable_date_in_traffic_is_not_called_absent(folder):
    text = re.sub(r"\d{4}-\d\d-\d\dT", "03/04/2031 ", log(0, 1))
    with pytest.raises(InputError, match=r"(?s)25 conversations whose .* unreadable.*ISO 8601"):
        monitor(text, "--traffic", name="../log.jsonl")


def test_accuracy_without_a_gold_is_unscored_until_people_label_it(folder):
    monitor(log(0, 2), "--traffic", "--review", "../review.csv", name="../log.jsonl")
    assert {c.scores["accuracy"] for b in batches(folder) for c in b.counts} == {None}
    with Path("../review.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4
    assert all(row["reply"].startswith("'=") and "[EMAIL]" in row["task"] for row in rows)
    with Path("../review.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, list(rows[0]))
        sheet.writeheader()
        sheet.writerows(row | {"accuracy": "yes"} for row in rows)
    done = monitor(None, name="../review.csv")
    assert "0 new samples, 4 scored anew" in done.stdout
    assert "accuracy: 100.0% in 4 samples" in done.stdout


def test_the_review_file_cannot_go_where_git_would_see_it(folder):
    with pytest.raises(InputError, match="outside every repository"):
        monitor(log(0, 1), "--traffic", "--review", "review.csv", name="../log.jsonl")
    assert (stored(folder), Path("review.csv").exists()) == ("", False)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_manuals_workflows():
    page = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text("utf-8")
    workflows = re.findall(r"```yaml\n(# \.github.*?)```", page, re.S)
    assert len(workflows) == 2
    for text in workflows:
        done = subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
