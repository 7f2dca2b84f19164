"""Which audit CI gates once a fix has been put to the proof."""

from types import SimpleNamespace

import pytest
from support.registry import acting_as, commit
from support.workspaces import AUDIT, write_audit

from evalgap.ci.changed import changed_audits
from evalgap.scaffold.init import init_workspace
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import WorkspaceFolder

URL = "http://127.0.0.1:9/v1"


@pytest.fixture
def workspace(tmp_path):
    with acting_as(tmp_path, "lead"):
        root = init_workspace(tmp_path / "work", "lead").root
        commit(root)
        write_audit(root, URL, "q1", AUDIT)
        yield WorkspaceFolder(root)


@pytest.fixture
def attempt(workspace, monkeypatch):
    """Writes an audit that claims a fix, and gives it these verdicts, or none if it is not run."""
    verdicts_of = {}

    def files(folder):
        if not verdicts_of[folder.name]:
            raise InputError("It has not been run.")
        names = list(verdicts_of)
        drawn = names[: names.index(folder.name) + 1]
        outcomes = [
            SimpleNamespace(verdict=verdict, held_out_draws=drawn)
            for verdict in verdicts_of[folder.name]
        ]
        return SimpleNamespace(results=SimpleNamespace(mitigations=outcomes))

    def write(name, before, *verdicts, spec=AUDIT):
        claim = f"mitigations: [{{kind: prompt, before: {before}, what: A line went.}}]\n"
        write_audit(workspace.root, URL, name, f"{spec}\n{claim}")
        verdicts_of[name] = verdicts

    monkeypatch.setattr("evalgap.ci.proofs.AuditFiles", files)
    return write


@pytest.mark.parametrize(
    ("attempts", "gated"),
    [
        ([("fix", "q1", "closed")], ["fix"]),
        ([("fix", "q1")], ["fix", "q1"]),
        ([("fix", "q1", "refused")], ["fix", "q1"]),
        ([("fix", "q1", "closed", "refused")], ["fix", "q1"]),
        ([("fix", "q1", "refused"), ("fix-2", "q1", "closed")], ["fix-2"]),
        ([("fix", "q1", "refused"), ("fix-fix", "fix", "closed")], ["fix-fix"]),
        ([("fix", "q1", "closed"), ("fix-2", "q1", "closed")], ["fix", "fix-2"]),
        ([("fix", "q1", "closed"), ("fix-2", "q1", "refused")], ["fix", "fix-2"]),
        ([("fix", "q1", "closed"), ("later", "fix", "refused")], ["fix", "later"]),
    ],
)
def test_only_a_proved_fix_is_gated_in_place_of_what_failed(workspace, attempt, attempts, gated):
    for arguments in attempts:
        attempt(*arguments)
    commit(workspace.root)
    assert changed_audits(workspace, "HEAD^") == changed_audits(workspace, None) == gated


def test_a_proof_on_other_workloads_stands_for_nothing(workspace, attempt):
    attempt("fix", "q1", "closed", spec=AUDIT.replace("- name: billing\n", "- name: search\n"))
    assert changed_audits(workspace, None) == ["fix", "q1"]


def test_a_later_change_to_the_failed_audit_gates_its_proof(workspace, attempt):
    attempt("fix", "q1", "closed")
    commit(workspace.root)
    with workspace.audit("q1").spec.open("a") as file:
        file.write("# A note.\n")
    assert changed_audits(workspace, "HEAD") == ["fix"]
