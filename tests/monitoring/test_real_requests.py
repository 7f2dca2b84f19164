"""A workload that was audited on real requests is monitored on the same kind of turn."""

from datetime import UTC, datetime

from support.gates import audit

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
