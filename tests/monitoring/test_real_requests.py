"""A workload that was audited on real requests is monitored on the same kind of turn."""

import re
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from support.gates import audit
from support.server import Server
from support.workspaces import AUDIT, User, act_as, json_lines, write_audit

from evalgap import Workspace
from evalgap.grading.grader_set import GraderSet
from evalgap.monitoring.scoring import beyond_reach
from evalgap.monitoring.traffic import _pick
from evalgap.spec.conversation import Session
from evalgap.spec.monitoring import MonitoringPlan

JUDGE = {"judge": {"provider": "openai", "model": "judge"}}


def session(*texts):
    turns = [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)
    ]
    time = datetime(2031, 3, 1, tzinfo=UTC)
    return Session.model_validate({"workload": "billing", "timestamp": time, "messages": turns})


def replies(log, real):
    picks = _pick(log, audit(), MonitoringPlan(), "log", real)
    return sorted(pick.session.messages[-1].content.reveal_plaintext() for pick in picks)


def test_every_answered_turn_counts_once_whether_a_row_is_a_call_or_a_conversation():
    whole = session("bill?", "A", "why?", "B", "thanks", "C", "bye")
    calls = [session("bill?", "A"), session("bill?", "A", "why?", "B"), whole]
    assert replies([whole], {"billing"}) == replies(calls, {"billing"}) == ["A", "B", "C"]
    assert replies(calls[1:2], ()) == ["B"]


def test_a_judge_needs_no_gold_for_real_requests_and_pairwise_always_lacks_a_reply():
    for grader, lacking in (("judge", set()), ("pairwise", {"accuracy"})):
        spec = audit(top=JUDGE, grader=grader)
        assert beyond_reach(spec.workloads[0], GraderSet(spec), real=True).keys() == lacking
        assert beyond_reach(spec.workloads[0], GraderSet(spec)).keys() == {"accuracy"}


def answer(request):
    """It refuses a fifth of the opening requests, and never a follow-up."""
    number = re.search(r"bill (\d+)$", request.strip().splitlines()[0])
    refuses = number and zlib.crc32(number[1].encode()) % 5 == 0
    return "I can't help with that." if refuses else "It is on its way to you now."


def chat_log(first, stop):
    """Fifty conversations a day, each with a request and a follow-up."""
    rows = []
    for number in range(first, stop):
        asked = [f"where is bill {number}", f"thanks, that settles {number} for me"]
        texts = [text for request in asked for text in (request, answer(request))]
        turns = [
            {"role": ("user", "assistant")[at % 2], "content": text}
            for at, text in enumerate(texts)
        ]
        time = datetime(2031, 3, 1, tzinfo=UTC) + timedelta(days=number // 50)
        rows.append({"workload": "billing", "timestamp": time.isoformat(), "messages": turns})
    return json_lines(rows)


@pytest.mark.slow
def test_a_release_from_a_log_to_its_forecast_against_the_monitor(tmp_path, monkeypatch):
    user = User(tmp_path / "home", tmp_path / "work")
    user.evalgap("init", ".", "--name", "lead")
    act_as(monkeypatch, tmp_path / "home")
    (tmp_path / "before.jsonl").write_text(chat_log(0, 1000))
    (tmp_path / "after.jsonl").write_text(chat_log(1000, 2000))
    workspace = Workspace(user.root)
    workspace.probes.from_traffic(
        tmp_path / "before.jsonl", workload="billing", count=600, consent="shadow"
    )
    text = AUDIT.replace("probes: 10", "probes: 200").replace("numeric", "refusal")
    with Server(lambda seen: answer(seen.prompt)) as server:
        write_audit(user.root, server.base_url, text=text + "ladder: pair\n")
        assert "real production requests" in workspace.run("q1").headline
    monitored = workspace.monitor("q1", tmp_path / "after.jsonl", traffic=True).monitored
    forecasts = {watch.dimension: watch.forecast for watch in monitored.watches}
    assert forecasts.keys() == {"accuracy", "refusal"}
    assert forecasts["refusal"].seen == pytest.approx(0.1, abs=0.025)
    assert all(forecast.held for forecast in forecasts.values())
    workspace.stages.report("q1")
    assert forecasts["refusal"].miss in (user.root / "audits/q1/out/report.html").read_text()
