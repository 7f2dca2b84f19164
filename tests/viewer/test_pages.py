"""The pages and the commands on one graded audit, with no model fitted and no browser."""

import html
import json
import re
import shutil

import pytest
from support.drafts import evalgap, scores_of
from support.viewing import (
    HOSTILE,
    MARKER,
    add_drafts,
    graded_workspace,
    hidden_fields,
    holding_marker,
)
from support.workspaces import act_as, edit

from evalgap import Workspace
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.spec.ledger import Released
from evalgap.viewer.pages import create_app
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditFiles, scores_are_current


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("viewed")
    with pytest.MonkeyPatch.context() as patch:
        graded_workspace(top / "work", patch)
    return top


@pytest.fixture
def folder(built, tmp_path, monkeypatch):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    act_as(monkeypatch, tmp_path / "home")
    return WorkspaceFolder(tmp_path / "work").audit("q1")


def browse(folder):
    app = create_app(Workspace(folder.workspace.root), folder.name)
    app.testing = True
    return app.test_client()


def wrong_in_production(folder):
    rows = scores_of(folder.path)
    return sorted(r["probe"] for r in rows if (r["rung"], r["accuracy"]) == ("production", "0"))


def hostile_probe(folder):
    return next(name for name in wrong_in_production(folder) if int(name[4:]) % 2)


def listed(page):
    return re.findall(r'class="item" href="/probes/([\w-]+)', page.text)


def readings(folder):
    events = Registry.at(folder.workspace.root).events().values()
    return [(e.purpose, len(e.probes)) for e in events if isinstance(e, Released)]


def test_lists_filter_by_their_address_and_a_search_stays_out_of_it(folder):
    client = browse(folder)
    assert readings(folder) == [("view", 10)]
    assert listed(client.get("/probes?flipped=gap")) == wrong_in_production(folder)
    assert listed(client.get("/probes?flipped=tool")) == []
    odd = [name for name in wrong_in_production(folder) if int(name[4:]) % 2]
    assert listed(client.get("/probes?stratum=odd")) == odd
    found = client.post("/probes", data={"text": "ONERROR=", "workload": "billing"})
    assert re.fullmatch(r"/probes\?workload=billing&search=[0-9a-f]{12}&audit=q1", found.location)
    assert listed(client.get(found.location)) == odd
    with pytest.raises(InputError, match="flipped"):
        client.get("/probes?flipped=sideways")


def test_a_probes_page_has_the_reply_as_text_with_its_answer_judge_and_steps(folder):
    name = hostile_probe(folder)
    text = browse(folder).get(f"/probes/{name}").text
    assert f"<mark>{3001 + 20 * int(name[4:])}</mark>" in text
    assert HOSTILE.split("\x1b")[0] in html.unescape(text)
    assert "<h1 id=injected" not in text
    assert f"It keeps calm about {MARKER}" in text
    assert re.search(r"steps</summary>.*\[add\]", text)


def test_without_a_key_there_are_ids_and_numbers(folder, tmp_path, monkeypatch):
    add_drafts(folder.workspace.root)
    act_as(monkeypatch, tmp_path / "stranger")
    client, name = browse(folder), hostile_probe(folder)
    assert listed(client.get("/probes?flipped=gap")) == wrong_in_production(folder)
    page = client.get(f"/probes/{name}")
    assert 'aria-label="wrong"' in page.text
    assert MARKER not in page.text
    assert {client.get(address).status_code for address in ("/sample", "/drafts")} == {403}
    assert readings(folder) == []


def test_a_correction_is_kept_apart_sealed_and_used_by_the_next_grading(folder, tmp_path):
    name = hostile_probe(folder)
    which = ("q1", name, "--rung", "production", "--dimension", "accuracy")
    evalgap("labels", "set", *which, "--score", "1", "--reason", f"It says {MARKER}.")
    (stored,) = AuditFiles(folder).corrections
    assert (stored.probe, stored.score, stored.by) == (name, 1, "lead")
    assert not folder.label_saves.exists()
    assert f"It says {MARKER}." in evalgap("show", "q1", name, "--wording").output
    assert not scores_are_current(folder)
    client = browse(folder)
    assert f"It says {MARKER}." in client.get(f"/probes/{name}").text
    assert name not in listed(client.get("/probes?flipped=gap"))

    evalgap("grade", "q1")
    assert name not in wrong_in_production(folder)
    assert holding_marker(tmp_path) == []
    evalgap("labels", "unset", *which)
    assert name in listed(client.get("/probes?flipped=gap"))


def test_a_correction_that_names_no_grade_changes_nothing(folder):
    usual = {"--rung": "eval", "--dimension": "accuracy", "--score": "0", "--reason": "Wrong."}
    for option, value, said in [
        ("--rung", "prod", "It has: eval"),
        ("--dimension", "latency_s", "accuracy, refusal, polite"),
        ("--score", "0.5", "0 or 1"),
        ("--score", "nan", "0 or 1"),
        ("--reason", " ", "needs a reason"),
        ("--repeat", "1", "It has: 0"),
    ]:
        options = (word for pair in (usual | {option: value}).items() for word in pair)
        with pytest.raises(InputError, match=said):
            evalgap("labels", "set", "q1", hostile_probe(folder), *options)
    assert not folder.correction_saves.exists()


def test_an_answer_in_the_unsure_queue_settles_that_reply(folder):
    client = browse(folder)
    page = client.get("/unsure")
    reply, name = hidden_fields(page), re.search(r"<code>(sum-\d+)", page.text)[1]
    assert name in listed(client.get("/probes?only=unsure"))
    client.post("/unsure", data=reply | {"label-accuracy": "1"})
    assert hidden_fields(client.get("/unsure")).get("item") != reply["item"]
    assert listed(client.get("/probes?only=corrected")) == [name]


def test_the_sample_is_blind_and_a_label_that_differs_is_listed_and_changes_no_score(folder):
    client = browse(folder)
    page = client.get("/sample")
    assert not re.search(r'class="score|<mark>|sum-\d|production', page.text)
    answers = {"label-accuracy": "1", "label-refusal": "1", "label-polite": "1"}
    following = client.post("/sample", data=hidden_fields(page) | answers)
    assert hidden_fields(client.get(following.location)) != hidden_fields(page)
    labels = AuditFiles(folder).labels
    assert len(labels) == 3
    assert set(listed(client.get("/disagreements"))) == {labels[0].probe}
    assert not folder.correction_saves.exists()


def test_drafts_are_approved_or_rejected_beside_those_that_were_dropped(folder):
    add_drafts(folder.workspace.root)
    client = browse(folder)
    for verdict in ("approve", "reject"):
        page = client.get("/drafts")
        client.post("/drafts", data=hidden_fields(page) | {"verdict": verdict})
    assert re.search(r"gave the answer away.*items\.csv:9.*just 4", page.text, re.S)
    status = {facts.id: facts.status for facts in Registry.at(folder.workspace.root).facts()}
    assert (status["draft-0"], status["draft-1"]) == ("active", "retired")
    assert ("draft review", 2) in readings(folder)
    with pytest.raises(InputError, match="has changed"):
        client.post("/drafts", data={"id": "draft-0", "version": "1", "verdict": "reject"})


def test_show_prints_wording_only_when_asked_and_the_ledger_notes_that_probe(folder):
    name = hostile_probe(folder)
    assert MARKER not in evalgap("show", "q1", name).output
    assert readings(folder) == []
    assert "⟨U+001B⟩[2J" in evalgap("show", "q1", name, "--wording").output
    shown = json.loads(evalgap("show", "q1", name, "--wording", "--format", "json").stdout)
    (last,) = (reply for reply in shown["replies"] if reply["rung"] == "production")
    assert [turn["role"] for turn in last["messages"]] == ["system", "user", "assistant", "user"]
    assert HOSTILE in last["reply"]
    assert (last["extracted"], last["scores"]["accuracy"]) == (str(3001 + 20 * int(name[4:])), 0)
    assert readings(folder) == [("show", 1)]


def test_plan_shows_the_requests_that_the_draw_then_sends_and_spends_nothing(folder):
    edit(folder.spec, '"2027.1"', '"2027.2"')
    before = sum(facts.uses for facts in Registry.at(folder.workspace.root).facts())
    planned = evalgap("plan", "q1", "--show").stdout
    assert sum(facts.uses for facts in Registry.at(folder.workspace.root).facts()) == before
    assert readings(folder) == [("plan", 1)]
    for stage in ("draw", "collect", "grade"):
        evalgap(stage, "q1")
    sent = json.loads(
        evalgap("show", "q1", planned.split()[0], "--wording", "--format", "json").stdout
    )
    lines = {
        line for reply in sent["replies"] for line in reply["messages"][-1]["content"].split("\n")
    }
    assert all(line in planned for line in lines)


def test_plan_never_shows_a_held_out_probe(folder):
    facts = Registry.at(folder.workspace.root).facts()
    held = [one.id for one in facts if not one.uses]
    evalgap("probes", "hold", *held)
    edit(folder.spec, '"2027.1"', '"2027.2"\nheld_out: true')
    assert evalgap("plan", "q1", "--show").stdout.split()[0] not in held
