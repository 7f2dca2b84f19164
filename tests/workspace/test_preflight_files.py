import shutil

import pytest
from support.registry import acting_as
from support.workspaces import AUDIT, write_audit

from evalgap.scaffold.init import init_workspace
from evalgap.sealing.key_file import key_path
from evalgap.spec.errors import InputError
from evalgap.workspace.preflight import load_audit_to_send

INLINE = "system_prompt: You answer for the billing desk."


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    top = tmp_path_factory.mktemp("prompts")
    with acting_as(top, "lead"):
        workspace = init_workspace(top / "work", "lead")
        shutil.copy(key_path(), workspace.root / "mine.json")
    for name in ("outside.txt", "work/.env", "work/notes.txt", "work/shared.txt"):
        (top / name).write_text("TOKEN=quillwort")
    (workspace.root / "link.txt").symlink_to(top / "outside.txt")
    (workspace.root / ".gitignore").write_text("notes.txt\n")
    return workspace


def load(workspace, old, new):
    write_audit(workspace.root, "http://127.0.0.1:9/v1", text=AUDIT.replace(old, new))
    return load_audit_to_send(workspace.audit("q1"))


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("../outside.txt", "outside the workspace"),
        ("link.txt", "outside the workspace"),
        ("notes.txt", "ignored by git"),
        (".env", "credentials"),
        (".git/config", "credentials"),
        ("mine.json", "credentials"),
    ],
)
def test_a_private_file_is_not_sent_as_a_prompt(workspace, name, why):
    with pytest.raises(InputError, match=rf"audit.yaml:\d+: .*{why}") as caught:
        load(workspace, INLINE, f"system_prompt_file: ../../{name}")
    assert "quillwort" not in str(caught.value)


def test_a_prompt_that_audits_share_is_taken(workspace):
    audit = load(workspace, INLINE, "system_prompt_file: ../../shared.txt")
    assert audit.harness.production.system_prompt == "TOKEN=quillwort"
