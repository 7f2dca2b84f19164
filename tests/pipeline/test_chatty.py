"""A model that is as right in production as on the benchmark, and only more talkative there."""

import json
import re

import pytest
from support.drafts import enter_new_workspace, evalgap, scores_of
from support.judges import fenced, knowing
from support.server import Server
from support.workspaces import AUDIT, edit, json_lines, write_audit

from evalgap.grading.scoring import grade_calls
from evalgap.spec.wording import Wording
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.judging import recorded_graders

NAMES = ("Ines Varga", "Otto Brandt", "Malmö", "the Silver Fox", "Kwame Osei")
CHAT = (
    "Good question! That one was handled by our colleague {}, as far as I can see.",
    "{} took care of it last spring. Is there anything else that I can do for you?",
    "Sorry for the wait. The record names **{}**. I can't give legal advice, but that is clear.",
    "It was Nobody. Wait, I misread the file. It was {}.",
)
CHATTY_AUDIT = (
    AUDIT.replace("grader: numeric", "grader: exact")
    .replace("seed: 7", "seed: 7\nladder: pair")
    .replace("the number only", "the name only")
)


def start(tmp_path, monkeypatch, probes):
    root = enter_new_workspace(tmp_path, monkeypatch)
    rows = (
        {
            "workload": "billing",
            "eval": f"Who handled file {1000 + n}?",
            "production": f"hi who did my file {1000 + n}",
            "gold": NAMES[n % len(NAMES)],
        }
        for n in range(3 * probes)
    )
    evalgap("probes", "add", "-", stdin=json_lines(rows))
    return root


def model(seen, chat=CHAT):
    """Wrong on every seventh file, in both shapes."""
    if not (file := re.search(r"file (\d+)", seen.prompt)):
        return "Hello."
    n = int(file[1]) - 1000
    name = NAMES[(n + (n % 7 == 0)) % len(NAMES)]
    return name if "name only" in seen.prompt else chat[n % len(chat)].format(name)


@pytest.mark.slow
def test_talk_alone_makes_no_gap(tmp_path, monkeypatch):
    root = start(tmp_path, monkeypatch, 60)
    with Server(model) as server:
        folder = write_audit(root, server.base_url, text=CHATTY_AUDIT)
        edit(folder / "audit.yaml", "probes: 10", "probes: 60")
        for stage in ("draw", "collect", "grade", "measure", "fit", "gate"):
            evalgap(stage, "q1")
    results = json.loads((folder / "out" / "results.json").read_text())
    accuracy = results["workloads"]["billing"]["dimensions"]["accuracy"]
    assert 0.7 < accuracy["eval"]["mean"] == accuracy["production"]["mean"] < 1
    assert (accuracy["direction"], accuracy["readings"]) == ("within_tolerance", None)


def test_a_judge_settles_the_unsure_replies_and_its_reasons_can_be_read_back(tmp_path, monkeypatch):
    root = start(tmp_path, monkeypatch, 10)

    def surname(seen):
        name = model(seen, ["{}"])
        return name if "name only" in seen.prompt else name.split()[-1]

    with Server(surname) as server, Server(knowing(lambda seen: "Close. VERDICT: YES")) as judge:
        folder = write_audit(root, server.base_url, text=CHATTY_AUDIT)
        for stage in ("draw", "collect", "grade"):
            evalgap(stage, "q1")
        unsure = [row for row in scores_of(folder) if row["meta_unsure"]]
        assert {(row["rung"], row["accuracy"]) for row in unsure} == {("production", "0")}

        declared = f"judge: {{provider: openai, model: j, base_url: '{judge.base_url}'}}"
        edit(folder / "audit.yaml", "seed: 7", f"seed: 7\n{declared}\nsettle_unsure: true")
        evalgap("grade", "q1")
    asked = [seen for seen in judge.requests if "file 1" in dict(fenced(seen)).get("TASK", "")]
    assert len(asked) == len(unsure)
    assert {row["meta_unsure"] for row in scores_of(folder)} == {""}

    opened = decrypt_draw(WorkspaceFolder(root).audit("q1"))
    given = opened.audit, opened.probes, opened.calls, opened.all_replies()
    graded = grade_calls(*given, recorded_graders(opened)).values()
    settled = [each.grades["accuracy"] for each in graded if each.grades["accuracy"].reason]
    assert [(grade.score, grade.reason) for grade in settled] == [
        (1, Wording("Close. VERDICT: YES"))
    ] * len(unsure)
