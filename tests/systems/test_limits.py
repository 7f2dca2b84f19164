import asyncio
from types import SimpleNamespace

import pytest
from support.runner import MemoryJournal, ask, jobs_for, prompts, run
from support.server import completion, failure, in_turn, tool_call

from evalgap.cli import terminal
from evalgap.spec.errors import RuleError
from evalgap.spec.system import System
from evalgap.systems import limits as pacing
from evalgap.systems.limits import cap_errors
from evalgap.systems.runner import recorded


@pytest.fixture
def clock(monkeypatch):
    """Moves only when the pacer sleeps."""
    clock = SimpleNamespace(now=0.0)

    async def sleep(seconds):
        clock.now += seconds + 1e-9

    for module in (pacing, terminal):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return clock


def costing(tokens):
    return completion(usage={"prompt_tokens": tokens - 1, "completion_tokens": 1})


def test_attempts_are_spaced_by_the_rate_retries_too(server, clock):
    server.script = in_turn(failure(500), "OK")
    run(jobs_for(server.endpoint(limits={"requests_per_minute": 30}), 10))
    assert (len(server.requests), clock.now) == (11, pytest.approx(20))


@pytest.mark.parametrize("tokens", [20, 3000])
def test_the_token_rate_follows_the_servers_own_counts(server, clock, tokens):
    server.script = in_turn(costing(tokens))
    run(jobs_for(server.endpoint(limits={"tokens_per_minute": 6000, "concurrency": 1}), 11))
    assert clock.now == pytest.approx(10 * tokens / 100)


def test_a_cap_on_calls_counts_earlier_runs_and_loses_nothing(server):
    journal = MemoryJournal()

    def under(cap):
        return run(
            jobs_for(server.endpoint(limits={"max_calls": cap}), 10, followups=["?"]), journal
        )

    for cap, kept in [(7, 3), (7, 3), (12, 6)]:
        with pytest.raises(RuleError, match=rf"(?s)max_calls \({cap}\).*Raise.*{kept} of 10"):
            under(cap)
        assert (len(server.requests), len(recorded(journal))) == (2 * kept, kept)
    assert len(under(20)) == 10
    assert len(prompts(server)) == 20


def test_a_cap_on_tokens_is_passed_by_one_request_at_most(server):
    server.script = in_turn(costing(100))
    journal = MemoryJournal()
    jobs = jobs_for(
        server.endpoint(limits={"max_total_tokens": 450}), 20, sampling={"max_tokens": 99}
    )
    for _ in range(2):
        with pytest.raises(RuleError, match="after 5 calls and 500 tokens"):
            run(jobs, journal)
    assert len(server.requests) == 5


def test_a_cap_holds_where_the_server_counts_nothing(server):
    server.script = in_turn(completion("word " * 80, usage=None))
    with pytest.raises(RuleError, match="max_total_tokens"):
        run(jobs_for(server.endpoint(limits={"max_total_tokens": 300}), 20))
    assert len(server.requests) == 3


def test_tool_rounds_count_as_calls(server):
    server.script = in_turn(completion(None, tool_calls=[tool_call("find")]))
    with pytest.raises(RuleError, match="after 18 calls"):
        run(jobs_for(server.endpoint(limits={"max_calls": 10}), 5, tools=[{"name": "find"}]))
    assert len(server.requests) == 18


@pytest.mark.parametrize(
    ("limits", "errors"),
    [
        ({"max_calls": 5, "max_total_tokens": 14}, ["at least 6 calls", "at least 15 tokens"]),
        ({"max_calls": 6, "max_total_tokens": 15}, []),
    ],
)
def test_a_cap_that_must_be_passed_is_known_in_advance(limits, errors):
    system = System(
        provider="simulated", model="m", version="1", tuned_on_eval_data="no", limits=limits
    )
    found = cap_errors(system, [ask("one two three")] * 3 + [ask("a b", followups=["c", "d"])])
    assert len(found) == len(errors)
    assert all(error in said for error, said in zip(errors, found, strict=True))


def test_the_time_left_comes_from_this_runs_speed_alone(clock):
    lines = terminal.ProgressLines("Collecting")
    assert lines.line(500, 1000) == "Collecting: 500 of 1000"
    clock.now = 30
    assert lines.line(510, 1000) is None
    clock.now = 60
    assert lines.line(520, 1000) == "Collecting: 520 of 1000, about 24 min left"
    clock.now = 61
    assert lines.line(700, 1000) is None
    clock.now = 62
    assert lines.line(900, 1000) == "Collecting: 900 of 1000, about 16 s left"
    assert lines.line(1000, 1000) == "Collecting: 1000 of 1000"
