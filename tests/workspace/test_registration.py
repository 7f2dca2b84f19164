"""What the draw puts on record, and what the gate makes of a later change."""

import shutil

import pytest
from support.gates import ids, run_stages, said
from support.workspaces import AUDIT, User, act_as, edit, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.files.git import git_would_take
from evalgap.gate.decision import gate_at_draw
from evalgap.pipeline.draw import draw
from evalgap.pipeline.measure import measure
from evalgap.planning.plan import plan
from evalgap.releases.compare import compare_audits
from evalgap.spec.draw import DrawOrder
from evalgap.spec.errors import InputError, RuleError
from evalgap.systems.own_files import changed_files, own_files
from evalgap.systems.providers.local.files import FILES
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import read_outputs
from evalgap.workspace.registration import earlier_tries, keep_prompts

TEXT = (
    AUDIT.replace("provider: openai", "provider: python")
    .replace("model: support-bot", "model: desk:answer\n  name: support-bot")
    .replace("  base_url: BASE_URL\n", "")
    .replace(
        "system_prompt: You answer for the billing desk.", "system_prompt_file: ../../prompt.txt"
    )
    .replace("tolerance: 0.10", "tolerance: 0.45")
    .replace("[refusal]", "[]")
) + "ladder: pair\n"
DESK = """\
from adding import total

def answer(messages, **_):
    return "0" if "Be unhelpful" in str(messages) else total(messages[-1]["content"])
"""
ADDING = """\
import re

def total(text):
    return str(sum(map(int, re.findall(r"\\b\\d{4}\\b", text)[-2:])))
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    top = tmp_path_factory.mktemp("registered")
    root = User(top / "home", top / "work").start(sums(60)).root
    for name, text in {"desk.py": DESK, "adding.py": ADDING, "prompt.txt": "Be brief."}.items():
        (root / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        act_as(patch, top / "home")
        write_audit(root, "", text=TEXT)
        run_stages(WorkspaceFolder(root).audit("q1"))
    return top


@pytest.fixture
def q1(first, tmp_path, monkeypatch):
    shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    act_as(monkeypatch, tmp_path / "home")
    return WorkspaceFolder(tmp_path / "work").audit("q1")


def gate(folder):
    return gate_at_draw(read_outputs(folder))


def beside(folder, name, old, new):
    write_audit(folder.workspace.root, "", name, TEXT.replace(old, new))
    run_stages(folder.workspace.audit(name))
    return folder.workspace.audit(name)


@pytest.mark.parametrize("file", ["desk.py", "adding.py", "prompt.txt"])
def test_code_or_a_prompt_changed_after_the_draw_fails_the_gate(q1, file):
    assert gate(q1).passed
    path = q1.workspace.root / file
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert gate(q1).passed
    path.write_text(path.read_text() + "\n# changed\n")
    assert (ids(gate(q1)), gate(q1).unsound) == (["system-changed"], [])
    assert file.removesuffix(".py") in said(gate(q1), "system-changed")


def test_a_tool_or_local_weights_that_changed_are_named(q1):
    root = q1.workspace.root
    (root / "weights").mkdir()
    for name in ("orders.py", *(f"weights/{file}" for file in FILES)):
        (root / name).write_text("# first\n")
    audit = load_audit(q1)
    data = audit.model_dump(exclude_defaults=True)
    data["system"] |= {"provider": "local", "model": "weights"}
    data["harness"]["production"]["tools"] = [{"name": "find", "function": "orders:find"}]
    del data["harness"]["production"]["system_prompt_file"]
    audit = audit.model_validate(data)
    registered = own_files(audit)
    assert changed_files(audit, registered) == ([], [])
    for name in ("orders.py", f"weights/{FILES[0]}"):
        (root / name).write_text("# the second\n")
    assert changed_files(audit, registered) == (["orders", "weights"], [])


def test_a_prompt_edited_for_the_next_release_leaves_this_one_as_it_was_drawn(q1):
    drawn = draw(q1)
    (q1.workspace.root / "prompt.txt").write_text("Be unhelpful.")
    q2 = beside(q1, "q2", "2027.1", "2027.2")
    assert draw(q1) == drawn
    opened = decrypt_draw(q1)
    assert opened.audit.harness.production.system_prompt == "Be brief."
    assert len(opened.all_replies()) == 20
    done = CliRunner().invoke(app, ["gate", "q2", "--baseline", "q1"], catch_exceptions=False)
    assert (done.exit_code, "FAIL   billing/accuracy/baseline" in done.stdout) == (1, True)
    # An audit from before prompts were kept is compared all the same.
    (q1.out / "prompts.json").unlink()
    found = compare_audits(q1.workspace, ["q1", "q2"])
    assert [one.production for one in found.comparisons[0].readings] == [1, 0]
    assert "prompt.txt" in found.warnings[0]
    before = draw(q2)
    (q1.workspace.root / "prompt.txt").write_text("Be kind.")
    assert draw(q2).id != before.id


def test_measure_refuses_scores_that_were_edited_by_hand(q1):
    written = q1.scores.read_text()
    q1.scores.write_text(written.replace(",answer,,,1,", ",answer,,,0,", 1))
    assert q1.scores.read_text() != written
    with pytest.raises(RuleError, match="evalgap grade q1"):
        measure(q1)
    q1.measures.unlink()
    q1.scores.write_bytes(written.replace("\n", "\r\n").encode())
    measure(q1)


def test_a_second_draw_for_one_release_is_counted_and_its_ladder_cannot_be_put_away(q1):
    again = beside(q1, "again", "ladder: pair", "ladder: full")
    assert read_outputs(again).measures.workloads["billing"].earlier_draws == ("q1",)
    assert [any("draw 2" in w for w in plan(one).warnings) for one in (q1, again)] == [False, True]
    edit(again.spec, "ladder: full", "ladder: pair")
    run_stages(again)
    assert "billing/ladder" in ids(gate(again))


@pytest.mark.parametrize(
    ("change", "counted"),
    [
        ({"seed": 8, "exposure": "other frames", "release": "RC 1"}, True),
        ({"systems": ("rival 1", "bot 1")}, True),
        ({"systems": ()}, True),
        ({"systems": ("bot 2",)}, False),
        ({"release": "rc2"}, False),
        ({"sizes": {"returns": 9}}, False),
        ({"prompt": "other"}, False),
        ({"own_files": {"desk": "other"}}, False),
    ],
)
def test_an_earlier_draw_counts_if_it_had_this_system_workload_and_release(change, counted):
    own = DrawOrder(
        **{"audit": "q1", "release": "rc1", "seed": 7, "sizes": {"billing": 9}, "exposure": "x"},
        **{"tolerances": {}, "criteria": {"system": "bot"}, "systems": ("bot 1",), "prompt": "p"},
        own_files={"desk": "d"},
    )
    assert earlier_tries([own.model_copy(update=change)], own, "billing") == ("q1",) * counted


@pytest.mark.parametrize(
    "rule", ["tolerance: 1", "tolerance: 0.1\n    dimensions: {accuracy: {tolerance: 0.5}}"]
)
def test_a_tolerance_of_half_the_scale_is_refused_before_the_draw(q1, rule):
    edit(q1.spec, "tolerance: 0.45", rule)
    with pytest.raises(InputError, match=r"audit.yaml:\d+: .*Did you mean 0.0"):
        draw(q1)


def test_a_prompt_that_git_ignores_is_not_copied_into_git(q1):
    with (q1.workspace.root / ".gitignore").open("a") as file:
        file.write("prompt.txt\n")
    keep_prompts(q1, load_audit(q1), git_would_take)
    assert not (q1.out / "prompts.json").exists()
