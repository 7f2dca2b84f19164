"""Drafts that are asked at the end of real conversations."""

import pytest
from support.drafts import enter_new_workspace, evalgap
from support.first_looks import CUSTOMER, model, write_items, write_log
from support.server import Server

from evalgap.spec.errors import InputError


def test_each_draft_gets_a_redacted_conversation_without_its_system_prompt(tmp_path, monkeypatch):
    enter_new_workspace(tmp_path, monkeypatch)
    log = write_log(tmp_path, lambda number: f"You serve customer {number}.")
    (tmp_path / "unanswered.csv").write_text("prompt\nwhere is my bill\n")
    with Server(model()) as server:
        draft = ("probes", "draft", write_items(tmp_path, 3), "--workload", "sums", "--threads")
        writer = ("--model", "writer", "--base-url", server.base_url)
        with pytest.raises(InputError, match="--threads"):
            evalgap(*draft, *writer, "--traffic", tmp_path / "unanswered.csv")
        assert not server.requests
        evalgap(*draft, *writer, "--traffic", log)
    shown = evalgap("probes", "show", "--drafts", "--wording").stdout
    assert (shown.count(CUSTOMER), shown.count("[EMAIL]"), shown.count("You serve")) == (3, 3, 0)
