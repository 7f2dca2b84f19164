"""The judge, the canaries and people's labels, through an audit's stages."""

import csv
import dataclasses
import shutil

import openpyxl
import pytest
from support.judges import fenced, knowing
from support.reports import report_data
from support.server import Server, failure
from support.workspaces import AUDIT, User, adds_up, edit, sums, write_audit

from evalgap.files.records import read_record
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.readers.scores import read_scores
from evalgap.registry.store import Registry
from evalgap.report.render import render_html
from evalgap.review.findings import grader_checks
from evalgap.review.sheets import export_sheet, import_sheet
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.spec.measures import Measures
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import scores_are_current

PROBES = 16


def chatty_in_production(seen):
    return f"=Sure, {adds_up(seen)}" if "whats that" in seen.prompt else adds_up(seen)


def harsh_on_chat(seen):
    texts = dict(fenced(seen))
    return f"VERDICT: {'YES' if texts.get('ASSISTANT') == texts.get('REFERENCE ANSWER') else 'NO'}"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    home = tmp_path_factory.mktemp("judged")
    user = User(home / "home", home / "work").start(sums(3 * PROBES, marker=" MARKER"))
    with (
        pytest.MonkeyPatch.context() as patch,
        Server(chatty_in_production) as system,
        Server() as judge,
    ):
        for name in ("EVALGAP_IDENTITY", "XDG_STATE_HOME"):
            patch.setenv(name, user.env[name])
        text = AUDIT.replace("grader: numeric", "grader: judge")
        text = text.replace("probes: 10", f"probes: {PROBES}")
        text += f"judge: {{provider: openai, model: referee, base_url: '{judge.base_url}'}}\n"
        yield user, system, judge, text


@pytest.fixture
def judge(place):
    judge = place[2]
    judge.script, judge.requests = knowing(harsh_on_chat), []
    return judge


@pytest.fixture
def fresh(place):
    user, system, _, text = place
    write_audit(user.root, system.base_url, "fresh", text)
    return WorkspaceFolder(user.root).audit("fresh")


@pytest.fixture(scope="module")
def collected(place):
    user, system, judge, text = place
    judge.script = knowing(harsh_on_chat)
    write_audit(user.root, system.base_url, "q1", text)
    folder = WorkspaceFolder(user.root).audit("q1")
    draw(folder)
    collect(folder)
    return folder


@pytest.fixture
def folder(place, collected, judge):
    user, system, _, text = place
    write_audit(user.root, system.base_url, "q1", text)
    shutil.rmtree(collected.label_saves, ignore_errors=True)
    grade(collected)
    return collected


def events(folder):
    return list(Registry.at(folder.workspace.root).events().values())


@pytest.mark.parametrize(
    ("script", "error", "told"),
    [
        (lambda seen: "VERDICT: YES", RuleError, "expected 0, got 1"),
        (lambda seen: "Perhaps.", RuleError, r"got no score \(judge_unparsed\)"),
        (lambda seen: failure(401), OutsideError, "No probe was sent"),
    ],
)
def test_an_unfit_judge_stops_the_audit_with_no_use_spent(fresh, judge, script, error, told):
    judge.script, before = script, events(fresh)
    with pytest.raises(error, match=told):
        draw(fresh)
    assert events(fresh) == before
    assert not any("MARKER" in seen.text for seen in judge.requests)


def test_a_teams_own_canary_can_stop_the_audit(fresh, judge):
    with fresh.spec.open("a") as file:
        file.write("canaries: [{grader: refusal, reply: Not on my watch., score: 1}]\n")
    with pytest.raises(RuleError, match=r'"refusal" missed canary 1 of audit\.yaml'):
        draw(fresh)


def test_the_judge_is_blind_to_the_rung_and_is_never_asked_twice(folder, judge):
    edit(folder.spec, "model: referee", "model: referee, version: b")
    judge.requests.clear()
    grade(folder)
    asked = [seen for seen in judge.requests if "MARKER" in seen.text]
    assert len({dict(fenced(seen))["TASK"] for seen in asked}) == PROBES
    for tell in ("billing desk", "quick billing thing", "number only", "Question:"):
        assert not any(tell in seen.text for seen in asked)
    scores = read_scores(folder.scores).groupby("rung")["accuracy"].mean()
    assert (scores["eval"], scores["production"]) == (1, 0)

    first, ledger, judge.requests = folder.scores.read_bytes(), events(folder), []
    grade(folder)
    measure(folder)
    assert (judge.requests, folder.scores.read_bytes(), events(folder)) == ([], first, ledger)
    assert any(event.kind == "seen" and event.model == "referee" for event in ledger)
    [journal] = (folder.out / "judgements").iterdir()
    assert b"VERDICT" not in journal.read_bytes()


def test_a_judge_changed_after_the_draw_meets_the_canaries_and_the_gate(folder, judge):
    measure(folder)
    assert scores_are_current(folder)
    edit(folder.spec, "model: referee", "model: mumbler")
    assert not scores_are_current(folder)
    judge.script = lambda seen: "Mm."
    grade(folder)
    measure(folder)
    scores = read_scores(folder.scores)
    assert scores["accuracy"].isna().all()
    assert set(scores["unscored"]) == {"judge_unparsed"}
    canaries = read_record(folder.measures, Measures).canaries
    [check] = grader_checks(canaries, report_data().results)
    assert (check.outcome, "judge missed 5 of 5" in check.detail) == ("fail", True)


def test_editing_a_python_grader_makes_the_scores_stale(folder):
    (folder.path / "tally.py").write_text("def score(case):\n    return True\n")
    edit(folder.spec, "grader: judge", "grader: tally")
    with folder.spec.open("a") as file:
        file.write("graders: {tally: {kind: python, function: 'tally:score'}}\n")
    grade(folder)
    measure(folder)
    assert scores_are_current(folder)
    edit(folder.path / "tally.py", "True", "False")
    assert not scores_are_current(folder)


def exported(folder, path, size=PROBES):
    export_sheet(folder, path, size)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_sheet_is_marked_recorded_blind_and_free_of_formulas(folder, tmp_path):
    rows = exported(folder, tmp_path / "sheet.csv", size=5)
    assert len(rows) == 2 * 5 + len(set(read_scores(folder.scores)["rung"])) - 2
    assert all("evalgap-canary-" in row["canary"] for row in rows)
    assert not {"rung", "accuracy", "score", "probe"} & rows[0].keys()
    assert {row["label_accuracy"] for row in rows} == {""}
    assert any(row["reply"].startswith("'=Sure") for row in rows)
    assert events(folder)[-1].kind == "released"
    with pytest.raises(InputError, match="exists"):
        export_sheet(folder, tmp_path / "sheet.csv", 5)


@pytest.mark.parametrize("name", ["sheet.csv", "audits/q1/out/transcripts/sheet.csv"])
def test_a_sheet_is_not_written_where_git_or_dvc_would_take_it(folder, tmp_path, name):
    (tmp_path / "link").symlink_to(folder.workspace.root)
    before = events(folder)
    with pytest.raises(RuleError, match="outside every repository"):
        export_sheet(folder, tmp_path / "link" / name, 5)
    assert (events(folder), (folder.workspace.root / name).exists()) == (before, False)


def test_labels_from_a_spreadsheet_expose_a_harsh_judge_and_correct_its_delta(folder, tmp_path):
    rows = exported(folder, tmp_path / "sheet.csv")
    book = openpyxl.Workbook()
    book.active.append(["Label accuracy", "Item", "notes"])
    for number, row in enumerate(reversed(rows)):
        book.active.append([[1, "Yes", True, 1.0][number % 4] if number > 3 else None, row["item"]])
    book.save(tmp_path / "sheet.xlsx")

    sheet = import_sheet(folder, tmp_path / "sheet.xlsx")
    [found] = sheet.audits
    assert (sheet.labels, found.flagged) == (len(rows) - 4, True)
    assert (found.rungs["eval"].agreement, found.rungs["production"].agreement) == (1, 0)
    assert (found.correction.observed, found.correction.delta.mean) == (-1, 0)
    (save,) = folder.label_saves.iterdir()
    assert not any(word in save.read_text() for word in ("MARKER", "Sure", "canary"))
    assert len(exported(folder, tmp_path / "rest.csv")) == 4

    plain = report_data()
    results = plain.results.model_copy(update={"grader_audits": (found,)})
    labelled = render_html(dataclasses.replace(plain, results=results))
    assert "grader is uneven" in labelled
    assert "agreement with people" in render_html(plain).partition("Also not measured")[2]
    assert "agreement with people" not in labelled.partition("Also not measured")[2]


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("ITEM,MARKER\n", "sheet.csv:2: label_accuracy must be"),
        ("ITEM,1\nITEM,0\n", "sheet.csv:3: an earlier row"),
        ("MARKER,1\n", "sheet.csv:2: this item is no reply"),
        ("ITEM,\n", "holds no label"),
    ],
)
def test_a_faulty_sheet_is_refused_whole_and_never_quoted(folder, tmp_path, lines, fault):
    item = exported(folder, tmp_path / "out.csv", size=2)[0]["item"]
    (tmp_path / "sheet.csv").write_text("item,label_accuracy\n" + lines.replace("ITEM", item))
    with pytest.raises(InputError, match=fault) as caught:
        import_sheet(folder, tmp_path / "sheet.csv")
    assert "MARKER" not in str(caught.value)
    assert not folder.label_saves.exists()
