"""Time-outs, rate limits and proxies."""

import asyncio
import socket
import threading

import pytest
from support.runner import MemoryJournal, ask, jobs_for, prompts, reply_from, run
from support.server import failure, stall

from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.spec.system import Limits
from evalgap.systems import providers


def slow_on(*slow):
    return lambda seen: stall() if seen.prompt in slow else "OK"


def test_an_attempt_may_take_ten_minutes_unless_the_audit_says_otherwise():
    assert (Limits().time_limit_s, Limits(timeout_s=120).time_limit_s) == (600, 120)


@pytest.mark.parametrize("response", [stall(), failure(504)])
def test_a_slow_request_goes_out_twice_in_a_run(server, response):
    server.script = lambda seen: response if seen.prompt == "q1" else "OK"
    replies = run(jobs_for(server.endpoint(limits={"timeout_s": 0.5}), 2))
    assert (replies["q1"].status, prompts(server).count("q1")) == ("error", 2)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_attempts_that_time_out_count_against_the_cap_over_every_run(server, concurrency):
    server.script = slow_on("q1", "q2")
    limits = {"timeout_s": 0.4, "max_calls": 10, "concurrency": concurrency}
    jobs, journal = jobs_for(server.endpoint(limits=limits), 14), MemoryJournal()
    for _ in range(2):
        with pytest.raises(RuleError):
            run(jobs, journal)
    assert len(server.requests) <= 10


def test_a_limit_by_the_minute_is_outlasted_without_retry_after(server, monkeypatch):
    waited, sleep = [], asyncio.sleep

    async def skip(seconds):
        waited.append(seconds)
        await sleep(0)

    monkeypatch.setattr("evalgap.systems.retry.FIRST_WAIT_S", 0.5)
    monkeypatch.setattr(asyncio, "sleep", skip)
    server.script = lambda seen: failure(429) if sum(waited) < 61 else "OK"
    assert reply_from(server).status == "ok"
    assert sum(waited) < 120


@pytest.fixture
def proxy_variable(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return lambda address: monkeypatch.setenv("ALL_PROXY", address)


@pytest.mark.parametrize("answer", [b"\x05\xff", b"no SOCKS"])
def test_a_socks_proxy_is_used_and_its_refusal_is_named(server, proxy_variable, answer):
    greetings = []

    def refuse(listener):
        with listener.accept()[0] as connection:
            greetings.append(connection.recv(16)[0])
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=(listener,), daemon=True).start()
        proxy_variable(f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        secure = server.endpoint(base_url=server.base_url.replace("http", "https"))
        with pytest.raises(OutsideError, match="ALL_PROXY"):
            providers.preflight(secure.model_copy(update={"limits": Limits(retries=0)}), [ask()])
    assert greetings == [5]


def test_a_proxy_of_an_unknown_kind_is_bad_input_and_its_password_is_not_shown(
    server, proxy_variable
):
    proxy_variable("socks4://me:hunter2@127.0.0.1:9")
    with pytest.raises(InputError, match="ALL_PROXY") as raised:
        reply_from(server, base_url=server.base_url.replace("http", "https"))
    assert "hunter2" not in str(raised.value) and raised.value.__context__ is None
