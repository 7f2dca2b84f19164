"""The data files that a system's code opens, and what a change to one does."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from support.gates import ids, run_stages
from support.ladder import audit
from support.runner import MemoryJournal, ask, jobs_for, run
from support.server import completion, in_turn, tool_call
from support.workspaces import AUDIT, User, act_as, sums, write_audit

from evalgap.gate.decision import gate_at_draw
from evalgap.spec.system import Endpoint
from evalgap.systems import providers
from evalgap.systems.data_files import data_files
from evalgap.systems.own_files import changed_files
from evalgap.systems.runner import Job
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_outputs

DESK = Endpoint(provider="python", model="desk:answer")
HEAD = """
import asyncio, functools, importlib, os, sqlite3
from pathlib import Path
HERE = Path(__file__).parent
"""
READS = "(HERE / 'data/prices.txt').read_text()"


@pytest.fixture(autouse=True)
def prices(write, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    write("lamp 7\n", "data/prices.txt")
    return tmp_path / "data" / "prices.txt"


def registered_by(write, source):
    write(HEAD + source, "desk.py")
    providers.preflight(DESK, [ask()])
    return data_files(run(jobs_for(DESK, 2)).values())


def changed(registered):
    return changed_files(audit(), registered)[0]


@pytest.mark.parametrize(
    "source",
    [
        f"answer = lambda messages: {READS}",
        f"TEXT = {READS}\nanswer = lambda messages: TEXT",
        f"load = functools.cache(lambda: {READS})\nanswer = lambda messages: load()",
        "async def answer(messages):\n    read = (HERE / 'data/prices.txt').read_text\n"
        "    return await asyncio.get_running_loop().run_in_executor(None, read)",
    ],
)
def test_a_file_is_registered_however_it_is_read_and_its_change_shows(write, prices, source):
    registered = registered_by(write, source)
    assert (list(registered), changed(registered)) == (["./data/prices.txt"], [])
    prices.write_bytes(b"lamp 7\r\n")
    assert changed(registered) == []
    prices.write_text("lamp 8\n")
    assert changed(registered) == ["./data/prices.txt"]
    prices.unlink()
    assert changed(registered) == ["./data/prices.txt"]


def test_a_new_file_in_a_folder_that_it_lists_shows_unless_git_ignores_it(write):
    registered = registered_by(write, "answer = lambda messages: str(os.listdir(HERE / 'data'))")
    write("*.bak\n", ".gitignore")
    write("old", "data/prices.bak")
    assert changed(registered) == []
    write("desk 90", "data/more.txt")
    assert changed(registered) == ["./data"]


def test_a_module_that_it_imports_by_name_is_registered(write):
    write("TEXT = 'Hi'", "plugin_4711.py")
    source = "answer = lambda messages: importlib.import_module('plugin_4711').TEXT"
    assert list(registered_by(write, source)) == ["./plugin_4711.py"]


def test_its_own_outputs_and_credentials_are_not_registered(write):
    write("KEY=1", ".env")
    write("0", "count.txt")
    source = """
def answer(messages):
    (HERE / '.env').read_text()
    (HERE / 'count.new').write_text((HERE / 'count.txt').read_text() + '0')
    os.replace(HERE / 'count.new', HERE / 'count.txt')
    with open(HERE / 'data/log.txt', 'a') as log:
        log.write(str(os.listdir(HERE / 'data')))
    return 'OK'
"""
    assert registered_by(write, source) == {}


@pytest.mark.parametrize(
    ("statement", "names"), [("select * from t", ["./shop.db"]), ("insert into t values (1)", [])]
)
def test_a_database_is_an_input_unless_it_is_written(write, tmp_path, statement, names):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("create table t (n)")
    source = f"""
def answer(messages):
    database = sqlite3.connect(HERE / 'shop.db', isolation_level=None)
    database.execute({statement!r})
    database.close()
    return 'OK'
"""
    assert list(registered_by(write, source)) == names


def test_a_change_between_two_waves_matches_neither_version(write, prices):
    write(f"{HEAD}answer = lambda messages: {READS}", "desk.py")
    journal = MemoryJournal()
    run(jobs_for(DESK, 1), journal)
    prices.write_text("lamp 80\n")
    assert changed(data_files(run(jobs_for(DESK, 2), journal).values())) == ["./data/prices.txt"]


def test_a_new_audit_in_the_same_process_registers_the_new_content(write, prices):
    registered_by(write, f"answer = lambda messages: {READS}")
    prices.write_text("lamp 80\n")
    assert changed(data_files(run(jobs_for(DESK, 2)).values())) == []


def test_a_file_that_git_does_not_carry_is_unchecked_in_a_clone(write, prices):
    registered = registered_by(write, f"answer = lambda messages: {READS}")
    write("data/prices.txt\n", ".gitignore")
    prices.unlink()
    assert changed_files(audit(), registered) == ([], ["./data/prices.txt"])


def test_a_tools_files_count_and_another_systems_do_not(write, server):
    write("Other.", "other.txt")
    registered_by(write, "answer = lambda messages: (HERE / 'other.txt').read_text()")
    write(f"{HEAD}look = lambda: {READS}", "shelf.py")
    server.script = in_turn(completion(None, tool_calls=[tool_call("look")]), "7")
    request = ask(tools=[{"name": "look", "function": "shelf:look"}])
    replies = run([Job("k", server.endpoint(), request)])
    assert list(data_files(replies.values())) == ["./data/prices.txt"]


@pytest.mark.slow
def test_a_changed_data_file_fails_the_gate_on_the_old_replies(tmp_path, monkeypatch):
    root = User(tmp_path / "home", tmp_path / "work").start(sums(30)).root
    (root / "desk.py").write_text(f"{HEAD}answer = lambda messages, **_: {READS}")
    (root / "data").mkdir()
    (root / "data" / "prices.txt").write_text("7")
    act_as(monkeypatch, tmp_path / "home")
    text = AUDIT.replace("provider: openai", "provider: python").replace(
        "support-bot", "desk:answer"
    )
    write_audit(root, "", text=text.replace("  base_url: BASE_URL\n", "") + "ladder: pair\n")
    folder = WorkspaceFolder(root).audit("q1")
    run_stages(folder)
    assert "system-changed" not in ids(gate_at_draw(read_outputs(folder)))
    (root / "data" / "prices.txt").write_text("8")
    run_stages(folder)
    assert "system-changed" in ids(gate_at_draw(read_outputs(folder)))
