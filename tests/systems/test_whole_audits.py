"""Audits from the draw to the scores, on servers that are easy to misread."""

import itertools

import pytest
from support.drafts import enter_new_workspace, evalgap, scores_of
from support.server import failure
from support.workspaces import AUDIT, adds_up, json_lines, sums, write_audit

TOOLED = AUDIT.replace("    max_tokens: 256\n", "    max_tokens: 256\n    tools: [{name: find}]\n")
THROUGH_INSPECT = TOOLED.replace("provider: openai", "provider: inspect").replace(
    "model: support-bot", "model: openai-api/desk/support-bot"
)


@pytest.mark.parametrize(
    "text",
    [TOOLED, pytest.param(THROUGH_INSPECT, marks=pytest.mark.slow)],
    ids=["openai", "inspect"],
)
def test_calls_that_llama_cpp_cannot_parse_lower_productions_score(
    server, tmp_path, monkeypatch, text
):
    breaks = itertools.cycle([True, True, False, False, False])

    def script(seen):
        if "tools" in seen.body and "hey i got" in seen.prompt and next(breaks):
            return failure(500, "Failed to parse input at pos 0: <tool_call>{")
        return adds_up(seen) if "Hello" not in seen.prompt else "OK"

    server.script = script
    root = enter_new_workspace(tmp_path, monkeypatch)
    evalgap("probes", "add", "-", stdin=json_lines(sums(30)))
    folder = write_audit(root, server.base_url, text=text + "ladder: pair\n")
    for stage in ("draw", "collect", "grade"):
        evalgap(stage, "q1")

    def total(column, rung):
        return sum(float(row[column]) for row in scores_of(folder) if row["rung"] == rung)

    assert (total("accuracy", "eval"), total("accuracy", "production")) == (10, 6)
    assert total("meta_malformed_calls", "production") == 4
