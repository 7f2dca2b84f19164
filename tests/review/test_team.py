"""Two people decide the same things in their own clones, and git merges them."""

import csv
import json
import shutil

import pytest
from support.drafts import evalgap, scores_of
from support.viewing import add_drafts, colleague, commit, graded_workspace, merge, work_in

from evalgap.decisions.corrections import corrected_grades, with_corrections
from evalgap.registry.pools import read_probe_file
from evalgap.registry.store import Registry
from evalgap.review.correcting import Corrector
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditFiles, scores_are_current


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("team")
    with pytest.MonkeyPatch.context() as patch:
        folder = graded_workspace(top / "work", patch, probes=6)
        evalgap("pipeline", "q1")
        add_drafts(folder.workspace.root, count=3)
        colleague(folder, patch)
    return top


@pytest.fixture
def clones(built, tmp_path, monkeypatch):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    lead, ana = (WorkspaceFolder(tmp_path / name).audit("q1") for name in ("work", "ana"))
    work_in(lead, monkeypatch)
    return lead, ana


def probes(folder):
    return sorted({row["probe"] for row in scores_of(folder.path)})


def correct(probe, score, reason="Read it."):
    options = ("--rung", "eval", "--score", score, "--reason", reason)
    return evalgap("labels", "set", "q1", probe, *options).stdout.split()[-1]


def listed():
    return json.loads(evalgap("labels", "list", "q1", "--format", "json").stdout)


def counted(folder, probe):
    """Its score on eval, and whether that is unsure, once it is graded again."""
    evalgap("grade", "q1")
    row = next(r for r in scores_of(folder.path) if (r["probe"], r["rung"]) == (probe, "eval"))
    return row["accuracy"], bool(row["meta_unsure"])


def test_corrections_merge_with_their_authors_and_a_disagreement_stays_open(clones, monkeypatch):
    lead, ana = clones
    agreed, disputed, mine, hers, *_ = probes(lead)
    for probe, score in [(agreed, 0), (disputed, 0), (mine, 0)]:
        correct(probe, score, f"lead on {probe}")
    work_in(ana, monkeypatch)
    for probe, score in [(agreed, 0), (disputed, 1), (hers, 0)]:
        correct(probe, score, f"ana on {probe}")
    merge(ana, lead)

    files, corrector = AuditFiles(ana), Corrector.of(ana)
    for made in files.corrections:
        assert corrector.reason(made).reveal_plaintext() == f"{made.by} on {made.probe}"
    assert listed()["people"] == {"compared": 2, "agreed": 1, "open": 1}
    assert [counted(ana, probe) for probe in (agreed, disputed)] == [("0", False), ("1", True)]
    table = with_corrections(files.scores, files.corrections)
    no_fit = type("Results", (), {"workloads": {}})
    assert corrected_grades(table, files.corrections, lambda _: no_fit).changed == 3

    save = correct(disputed, 0)
    assert listed()["people"] == {"compared": 2, "agreed": 1, "open": 0}
    assert counted(ana, disputed) == ("0", False)
    evalgap("labels", "undo", "q1", save)
    assert listed()["people"]["open"] == 1


def test_taking_a_correction_back_leaves_a_colleagues(clones, monkeypatch):
    lead, ana = clones
    probe = probes(lead)[0]
    correct(probe, 0)
    merge(ana, lead)
    work_in(ana, monkeypatch)
    correct(probe, 1)
    evalgap("labels", "unset", "q1", probe, "--rung", "eval")
    assert [(row["by"], row["score"]) for row in listed()["decisions"]] == [("lead", 0)]


def test_undoing_the_only_save_leaves_the_audit_as_it_was(clones):
    lead, _ = clones
    evalgap("measure", "q1")
    before = {path: path.read_bytes() for path in lead.path.rglob("*") if path.is_file()}
    evalgap("labels", "undo", "q1", correct(probes(lead)[0], 0))
    assert {path: path.read_bytes() for path in lead.path.rglob("*") if path.is_file()} == before
    assert scores_are_current(lead)


def test_a_second_sheet_overwrites_nothing_unless_it_is_told_to(clones, tmp_path):
    evalgap("labels", "export", "q1", tmp_path / "out.csv", "--wording", "--size", "2")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        items = [row["item"] for row in csv.DictReader(file)][:4]

    def fill_in(labels, *options):
        rows = "".join(f"{item},{label}\n" for item, label in zip(items, labels, strict=True))
        (tmp_path / "sheet.csv").write_text("item,label_accuracy\n" + rows)
        evalgap("labels", "import", "q1", tmp_path / "sheet.csv", *options)
        return listed()

    assert fill_in("1111") == fill_in("1111")
    assert fill_in("1110")["people"]["open"] == 1
    assert fill_in("1110", "--replace")["people"] is None
    assert fill_in("0110", "--by", "ben")["people"] == {"compared": 4, "agreed": 3, "open": 1}


def statuses(folder):
    facts = Registry.at(folder.workspace.root).facts()
    return [probe.status for probe in facts if probe.id.startswith("draft")]


def test_decisions_on_drafts_merge_and_a_disputed_one_stays_a_draft(clones, monkeypatch):
    lead, ana = clones
    evalgap("probes", "approve", "draft-0", "draft-1")
    evalgap("probes", "retire", "draft-2")
    evalgap("probes", "reopen", "draft-2")
    evalgap("probes", "approve", "draft-2")
    work_in(ana, monkeypatch)
    evalgap("probes", "approve", "draft-0")
    evalgap("probes", "retire", "draft-1", "draft-2")
    merge(ana, lead)
    assert statuses(ana) == ["active", "draft", "draft"]
    evalgap("check")

    evalgap("probes", "approve", "draft-1", "draft-2")
    commit(ana.workspace.root)
    evalgap("keys", "revoke", "lead")
    assert statuses(ana) == ["active"] * 3
    registry = Registry.at(ana.workspace.root)
    assert registry.verify() == []
    assert "draft-0" in evalgap("probes", "show", "draft-0", "--wording").stdout
    pinned = read_probe_file(
        ana.workspace.root / "registry", "pools/billing/draft-0.2.probe", registry.chain.newest
    )
    assert pinned.header.status == "active"


def test_old_files_that_a_merge_kept_both_sides_of_count_each_decision_once(clones):
    lead, _ = clones
    draw, (probe, other, *_) = AuditFiles(lead).draw.id, probes(lead)
    system = AuditFiles(lead).audit.audited[0].label
    rows = [(probe, 0, "lead"), (other, 0, "lead"), (probe, 1, "ana"), (other, 0, "lead")]
    lead.corrections.write_text(
        "format,draw,system,probe,rung,repeat,dimension,score,by,on\n"
        + "".join(
            f"1,{draw},{system},{p},eval,0,accuracy,{s},{by},2027-01-04\n" for p, s, by in rows
        )
    )
    lead.labels.write_text(
        "format,draw,workload,probe,rung,repeat,dimension,label\n"
        + "".join(f"1,{draw},billing,{probe},eval,0,accuracy,{label}\n" for label in "101")
    )
    stored = lead.corrections.read_bytes()
    assert [row["disputed"] for row in listed()["decisions"]] == [True, True, False, True, True]
    correct(probe, 0)
    evalgap("labels", "unset", "q1", other, "--rung", "eval")
    assert [counted(lead, name) for name in (probe, other)] == [("0", False), ("1", False)]
    assert lead.corrections.read_bytes() == stored
