"""Trials where they meet passages, choices, an application and a prompt that git ignores."""

import pytest
from support.fixes import PROMPT, audited
from support.workspaces import adds_up, sums

from evalgap.files.git import git_would_take
from evalgap.fixes.changes import Change
from evalgap.fixes.experiment import Experiment
from evalgap.fixes.options import read_fixes
from evalgap.spec.errors import InputError
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder

PASSAGE = "Both invoices fall due in May."


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    probes = [
        probe | {"context": [PASSAGE], "choices": [probe["gold"], "12"], "needs_choices": True}
        for probe in sums(260)
    ]
    with audited(tmp_path_factory.mktemp("meeting"), adds_up, probes=probes) as made:
        made.opened = decrypt_draw(WorkspaceFolder(made.root).audit("q1"))
        yield made


def test_a_trial_with_no_change_is_the_request_that_was_audited(audit):
    trials = Experiment(audit.opened.folder, sends=False).trials
    for call in (call for call in audit.opened.calls if call.rung == "production"):
        control = trials.call(call.probe)
        assert (control.request, control.lists_choices) == (call.request, True)
    framed = trials.call(call.probe, Change(framed=True)).request.turns[-1].content
    assert framed.reveal_plaintext().startswith(f"Question: [1] {PASSAGE}")


def test_an_application_is_not_tried_under_another_models_name(audit):
    stated = audit.opened.audit
    application = stated.audited[0].model_copy(update={"provider": "http"})
    with pytest.raises(InputError, match="http"):
        read_fixes([("--model", "new-bot")], stated.model_copy(update={"system": application}))


def test_a_proof_resumes_with_windows_line_ends_and_keeps_an_ignored_prompt_out_of_git(audit):
    (audit.folder / ".gitignore").write_text("prompt.txt\n")
    (audit.root / "fix.txt").write_bytes(f"{PROMPT}Be exact.\n".replace("\n", "\r\n").encode())
    names = [audit.workspace.fixes.prepare_proof("q1", [("--prompt", "fix.txt")]) for _ in range(2)]
    assert names == ["q1-fix", "q1-fix"]
    (copy,) = (audit.root / "audits/q1-fix").glob("*.txt")
    assert not git_would_take(copy)
