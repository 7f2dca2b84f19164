"""A team's code that may act is never run twice on a request, and plain code is still retried."""

import sys

import pytest
from support.runner import CONTROL_TEXT, MemoryJournal, ask, jobs_for, run
from support.server import Response

from evalgap.spec.errors import OutsideError
from evalgap.spec.system import Endpoint
from evalgap.systems import providers
from evalgap.systems.runner import is_due, recorded

FLAKY = """
    seen = []

    def answer(messages):
        asked = messages[-1]["content"]
        seen.append(asked)
        if {fails} and seen.count(asked) == 1:
            raise KeyError
        return {returns}
"""
AGENT = '{"content": "Done.", "steps": []}'
ACTS_ON_PROBES_ONLY = '{"content": "Done.", "steps": [{"name": "pay"}]} if "q" in asked else "OK"'


def desk(**limits):
    return Endpoint(provider="python", model="desk:answer", limits=limits)


def asked():
    return [text for text in sys.modules["desk"].seen if text != CONTROL_TEXT]


@pytest.mark.parametrize("returns", [AGENT, ACTS_ON_PROBES_ONLY, '{"content": "Hi", "state": 0}'])
def test_an_agent_with_no_setup_that_fails_on_its_first_call_acts_once(write, returns):
    write(FLAKY.format(fails='asked == "q0"', returns=returns))
    jobs, journal = jobs_for(desk(), 3), MemoryJournal()
    for _ in range(3):
        replies = run(jobs, journal)
    assert asked() == ["q0", "q1", "q2"]
    assert [reply.status for reply in replies.values()] == ["error", "ok", "ok"]
    assert not is_due(jobs[0], recorded(journal)["q0"])


def test_an_agent_that_fails_on_every_probe_is_known_by_its_answer_to_a_greeting(write):
    write(FLAKY.format(fails='"q" in asked', returns=AGENT))
    with pytest.raises(OutsideError):
        run(jobs_for(desk(), 5), MemoryJournal())
    assert asked() == ["q0", "q1", "q2", "q3", "q4"]


@pytest.mark.parametrize("fails", ['asked == "q0"', "True"])
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_plain_function_is_retried_also_on_its_first_call(write, fails, concurrency):
    write(FLAKY.format(fails=fails, returns='"42"'))
    replies = run(jobs_for(desk(concurrency=concurrency), 12), MemoryJournal())
    assert {reply.status for reply in replies.values()} == {"ok"}


def test_without_retries_a_plain_function_waits_for_the_next_run(write):
    write(FLAKY.format(fails='asked == "q0"', returns='"42"'))
    jobs, journal = jobs_for(desk(retries=0), 2), MemoryJournal()
    assert [run(jobs, journal)["q0"].status for _ in range(2)] == ["error", "ok"]


@pytest.mark.parametrize(("returns", "again"), [(AGENT, ["q1"]), ('"42"', ["q1", "q0"])])
def test_a_kill_in_the_very_first_call_repeats_it_only_for_plain_code(
    write, monkeypatch, returns, again
):
    write(FLAKY.format(fails="False", returns=returns))
    jobs, journal = jobs_for(desk(), 2), MemoryJournal()
    run(jobs, journal)
    del journal.entries[1:]
    sys.modules["desk"].seen.clear()
    monkeypatch.setattr("evalgap.systems.providers.python._known_agents", [])  # A new process.
    run(jobs, journal)
    assert asked() == again


@pytest.mark.parametrize(
    ("returns", "safe", "told"), [(AGENT, False, 1), (AGENT, True, 0), ('"42"', False, 0)]
)
def test_the_caller_hears_once_that_calls_can_act(write, returns, safe, told):
    write(FLAKY.format(fails="False", returns=returns))
    heard = []
    run(jobs_for(desk(safe_to_retry=safe), 3), on_acting=lambda: heard.append(True))
    assert len(heard) == told


def test_of_an_agent_that_was_greeted_the_caller_hears_before_its_first_probe(write):
    write(FLAKY.format(fails="False", returns=AGENT))
    providers.preflight(desk(), [ask(CONTROL_TEXT)])
    asked_by_then = []
    run(jobs_for(desk(), 2), on_acting=lambda: asked_by_then.append(asked()))
    assert asked_by_then == [[]]


def test_of_an_application_the_caller_hears_before_the_first_request(server):
    server.script = lambda seen: Response({"text": "Done."})
    options = {"body": {"messages": "{messages}"}, "answer": "text"}
    sent_by_then = []
    jobs = jobs_for(server.endpoint(provider="http", options=options), 3)
    run(jobs, on_acting=lambda: sent_by_then.append(len(server.requests)))
    assert sent_by_then == [0]


SLOW_ONCE = """
    import asyncio, time

    account, running = [], []

    {keyword} answer(messages, setup):
        asked = messages[-1]["content"]
        overlaps = list(running)
        running.append(asked)
        account.clear()
        try:
            {wait}(0.9 if asked == "q0" else 0.1)
            account.append(asked)
        finally:
            running.remove(asked)
        return {{"content": "Done.", "state": account + overlaps}}
"""


@pytest.mark.parametrize(
    ("keyword", "wait"),
    [("def", "time.sleep"), ("async def", "await asyncio.sleep"), ("async def", "time.sleep")],
)
def test_a_function_that_timed_out_does_not_run_beside_the_next_call(write, keyword, wait):
    write(SLOW_ONCE.format(keyword=keyword, wait=wait))
    late, *others = run(jobs_for(desk(timeout_s=0.6), 3, setup="{}")).values()
    assert late.status == "error"
    assert [reply.state.reveal_plaintext() for reply in others] == ['["q1"]', '["q2"]']


def test_a_function_that_would_never_end_is_stopped(write):
    write("""
        import time

        def answer(messages, setup):
            while messages[-1]["content"] == "q0":
                try:
                    time.sleep(0.01)
                except Exception:
                    pass
            return "Done."
    """)
    replies = run(jobs_for(desk(timeout_s=0.3), 2, setup="{}"))
    assert [reply.status for reply in replies.values()] == ["error", "ok"]


def test_an_agent_that_cannot_be_stopped_ends_the_run_and_costs_no_other_request(
    write, monkeypatch
):
    monkeypatch.setattr("evalgap.systems.retry.AGENT_GRACE_S", 0.05)
    write(
        "import threading\nfree = threading.Event()\nanswer = lambda messages, setup: free.wait()"
    )
    journal = MemoryJournal()
    with pytest.raises(OutsideError, match="cannot be stopped"):
        run(jobs_for(desk(timeout_s=0.05), 3, setup="{}"), journal)
    sys.modules["desk"].free.set()
    assert list(recorded(journal)) == ["q0"]
