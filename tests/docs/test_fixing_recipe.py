"""The way from a failed gate to a pass, as it is printed, on the real small model."""

import pytest
from support.pages import run_page

from evalgap import Workspace
from evalgap.workspace.outputs import AuditFiles


@pytest.mark.slow
def test_a_bad_line_is_named_cured_and_proved(tmp_path, monkeypatch):
    printed = run_page("fixing.md", "", tmp_path, monkeypatch)
    workspace = Workspace()
    assert not workspace.gate("q1").passed

    culprits = AuditFiles(workspace.audit("q1")).explanation.culprits
    assert [culprit.part.line for culprit in culprits if culprit.part.line] == [2]
    *_, tried, proof = printed
    assert printed[tried].splitlines()[-1] == proof

    (outcome,) = workspace.outputs("q1-fix").results.mitigations
    assert (outcome.verdict, outcome.untouched) == ("closed", 40)
    assert workspace.gate("q1-fix").passed
