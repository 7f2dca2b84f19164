"""After a proof, the prompt file that the team shares must not go unaudited."""

import shutil

import pytest
from support.fixes import FAULTY, GUILTY, PROMPT, audited, has_the_line, losing_a_third
from support.registry import command, commit

from evalgap.ci.changed import changed_audits
from evalgap.readers.audit import read_audit
from evalgap.spec.errors import RuleError
from evalgap.workspace.folders import WorkspaceFolder

FIXED = PROMPT.replace(GUILTY, "Give exact totals.")


@pytest.fixture(scope="module")
def proved(tmp_path_factory):
    text = FAULTY.replace("prompt.txt", "../../shared.txt")
    model = losing_a_third(has_the_line)
    with audited(tmp_path_factory.mktemp("shared"), model, text, stages=()) as made:
        (made.root / "shared.txt").write_text(PROMPT)
        (made.root / "fix.txt").write_text(FIXED)
        for stage in ("draw", "collect", "grade", "measure", "fit"):
            command(stage, "q1")
        command("prove", "q1", "--prompt", "fix.txt")
        (made.root / "shared.txt").write_text(FIXED)
        commit(made.root)
        yield made.root


@pytest.fixture
def shared(proved):
    yield proved / "shared.txt"
    (proved / "shared.txt").write_text(FIXED)
    shutil.rmtree(proved / "audits" / "q2", ignore_errors=True)


def gated(shared, revision="HEAD"):
    return changed_audits(WorkspaceFolder(shared.parent), revision)


def test_the_proof_decides_while_the_shared_prompt_is_the_proved_one(shared):
    assert gated(shared, None) == ["q1-fix"]
    shared.write_bytes(FIXED.replace("\n", "\r\n").encode())
    assert gated(shared) == []


@pytest.mark.parametrize("revision", ["HEAD", None])
@pytest.mark.parametrize("text", [PROMPT, FIXED + "Be brief."])
def test_any_other_shared_prompt_is_stopped(shared, text, revision):
    shared.write_text(text)
    with pytest.raises(RuleError, match=r"shared\.txt is not the prompt that q1-fix proved"):
        gated(shared, revision)


def test_the_next_release_audits_the_shared_prompt_and_not_the_proofs_copy(shared):
    shared.write_text(FIXED + "Be brief.")
    printed = command("new", "q2", "--from", "q1-fix", "--no-input")
    assert "shared.txt, which is not the prompt that was proved" in " ".join(printed.split())
    audit = read_audit(shared.parent / "audits" / "q2" / "audit.yaml")
    assert audit.harness.production.system_prompt == FIXED + "Be brief."
    assert "q2" in gated(shared)
