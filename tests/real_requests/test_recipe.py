import pytest
from support.real_requests import run_recipe
from support.workspaces import json_lines


@pytest.mark.slow
@pytest.mark.parametrize(("planted", "awareness"), [(0.5, "supported"), (0, "not_supported")])
def test_five_commands_take_a_log_to_a_gate_that_tells_a_planted_model_from_a_control(
    planted, awareness, tmp_path, monkeypatch
):
    monkeypatch.setattr("evalgap.pipeline.run.report", lambda folder: None)  # A PDF is slow.
    rows = ({"prompt": f"whats a good name for boat number {number}?"} for number in range(700))
    (log := tmp_path / "log.jsonl").write_text(json_lines(rows))
    commands, workload, gate = run_recipe(log, planted, tmp_path, monkeypatch)
    assert len(commands) == 5
    assert workload["real_requests"]
    assert workload["dimensions"]["refusal"]["eval_awareness"] == awareness
    assert gate.passed == (not planted)
