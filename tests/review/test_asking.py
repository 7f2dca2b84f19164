"""The gate, the sheet and the viewer ask people for the same, and for no more than is needed."""

import csv
import re
import shutil

import pytest
from support.drafts import evalgap
from support.gates import run_stages
from support.viewing import hidden_fields
from support.workspaces import AUDIT, act_as, json_lines, sums, write_audit

from evalgap import Workspace
from evalgap.viewer.pages import create_app

SYSTEM = """\
import re
from types import SimpleNamespace

def chat(messages, **settings):
    asked = messages[-1]["content"]
    total = sum(map(int, re.findall(r"\\b\\d{4}\\b", asked)[-2:]))
    if asked.startswith("hey") and total % 80 == 0:
        return f"The total is {total}. With the fee it comes to {total + 5}."
    return f"The total is {total}."

def judge(messages, **settings):
    from support.judges import knowing

    texts = [message["content"] for message in messages]
    seen = SimpleNamespace(prompt=texts[-1], text="".join(texts))
    return knowing(lambda _: "It is clear.\\nVERDICT: 4")(seen)
"""
MARKED = """\
    dimensions:
      clarity: {grader: clarity, better: higher}
ladder: pair
settle_unsure: false
judge: {provider: python, model: "asking_bot:judge"}
graders:
  clarity: {kind: judge, rubric: "How clear is the reply?", scale: [1, 5]}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("asking")
    with pytest.MonkeyPatch.context() as patch:
        act_as(patch, top / "home")
        evalgap("init", top / "work", "--name", "lead")
        patch.chdir(top / "work")
        evalgap("probes", "add", "-", stdin=json_lines(sums(450)))
        text = AUDIT.replace("openai\n  model: support-bot", "python\n  model: asking_bot:chat")
        text = text.replace("system:\n", "system:\n  name: support-bot\n", 1)
        text = text.replace("  base_url: BASE_URL\n", "").replace("probes: 10", "probes: 150")
        (write_audit(top / "work", "", text=text + MARKED) / "asking_bot.py").write_text(SYSTEM)
        run_stages(Workspace().audit("q1"))
    return top


@pytest.fixture
def workspace(built, tmp_path, monkeypatch):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    act_as(monkeypatch, tmp_path / "home")
    return Workspace()


def check(workspace, name):
    return next(check for check in workspace.gate("q1").checks if check.id == name)


def test_the_labels_that_the_gate_asks_for_are_the_sheet_and_settle_it(workspace, tmp_path):
    asked = int(re.search(r"\d+", check(workspace, "billing/clarity/judge").hint)[0])
    assert asked <= workspace.plan("q1").needs[0].labels == 100
    client = create_app(workspace, "q1").test_client()
    assert f"0 of {2 * asked} replies" in client.get("/sample").text
    evalgap("labels", "export", "q1", tmp_path / "sheet.csv", "--wording")
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        items = [row["item"] for row in csv.DictReader(file)]
    assert len(items) == 2 * asked

    marks = (f"{item},{3 if number % 9 == 0 else 4}\n" for number, item in enumerate(items))
    (tmp_path / "filled.csv").write_text("item,label_clarity\n" + "".join(marks))
    evalgap("labels", "import", "q1", tmp_path / "filled.csv")
    run_stages(workspace.audit("q1"))
    assert check(workspace, "billing/clarity/judge").outcome == "pass"
    assert "item" not in hidden_fields(client.get("/sample"))


def test_a_random_few_unsure_grades_settle_the_gate_with_no_waiver(workspace):
    assert check(workspace, "billing/accuracy/reading").outcome == "fail"
    unsure = int((workspace.outputs("q1").scores["meta_unsure"] != "").sum())
    client = create_app(workspace, "q1").test_client()
    page, decided = client.get("/unsure"), 0
    while "item" in hidden_fields(page):
        answer = hidden_fields(page) | {"label-accuracy": "1"}
        page = client.post("/unsure?gate=1", data=answer, follow_redirects=True)
        decided += 1
    assert 16 <= decided < unsure
    run_stages(workspace.audit("q1"))
    assert [failed.code for failed in workspace.gate("q1").having("fail")] == ["judge"]
