"""Collecting through a bad day: failures, time-outs, signals and a kill."""

import json
import random
import signal
import subprocess
import threading
from collections import Counter

import pytest
from support.server import Server, failure, stall
from support.workspaces import User, adds_up, edit, sums, write_audit

from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder

VERSION = "  tuned_on_eval_data: unknown\n"


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    base = tmp_path_factory.mktemp("collect")
    user = User(base / "home", base / "work").start(sums(60))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("EVALGAP_IDENTITY", "XDG_STATE_HOME"):
            patch.setenv(name, user.env[name])
        yield user


@pytest.fixture
def server():
    with Server(adds_up) as server:
        yield server


def audit(user, server, name, limits):
    write_audit(user.root, server.base_url, name)
    folder = WorkspaceFolder(user.root).audit(name)
    edit(folder.spec, "2027.1", name)
    edit(folder.spec, VERSION, f"{VERSION}  limits: {limits}\n")
    return folder


def uses_left(user):
    return Registry.at(user.root).unlock().pool_states(["billing"])["billing"].uses_left


def asked(messages):
    return json.dumps([message["content"] for message in messages])


class BadDay:
    """Fails 5% of requests with 429 and 5% with 500, stalls two, and signals the 40th's sender."""

    def __init__(self):
        self.dice, self.lock = random.Random(3), threading.Lock()
        self.count, self.faults = 0, Counter()
        self.strike = None

    def __call__(self, seen):
        with self.lock:
            self.count += 1
            roll, count = self.dice.random(), self.count
        if count == 40:
            self.strike()
        fault = "stall" if count in (5, 60) else 429 if roll < 0.05 else 500 if roll < 0.1 else None
        self.faults[fault] += 1
        return {None: adds_up(seen), "stall": stall()}.get(fault) or failure(fault)


def test_failures_and_a_kill_end_with_every_reply_one_use_and_no_call_repeated(user, server):
    folder = audit(user, server, "bad-day", "{concurrency: 4, timeout_s: 2}")
    before = uses_left(user)
    drawn = draw(folder)
    server.requests.clear()
    server.script = day = BadDay()
    first = subprocess.Popen(["evalgap", "collect", folder.name], cwd=user.root, env=user.env)
    day.strike = first.kill
    assert first.wait(120) == -signal.SIGKILL
    kept = decrypt_draw(folder).replies_so_far()
    assert len(kept) >= 40 - 4 - sum(day.faults.values()) + day.faults[None]

    resumed_at = len(server.requests)
    assert draw(folder) == drawn
    user.evalgap("collect", folder.name)
    opened = decrypt_draw(folder)
    replies = opened.all_replies()
    assert len(replies) == 90
    for call in opened.calls:
        assert replies[call.key].answer == opened.probes[call.probe].gold
    again = {
        (asked(seen.messages), seen.body["max_tokens"]) for seen in server.requests[resumed_at:]
    }
    for call in (call for call in opened.calls if call.key in kept):
        said = [call.request.system_prompt, *(turn.content for turn in call.request.turns)]
        texts = json.dumps([wording.reveal_plaintext() for wording in said if wording])
        assert (texts, call.request.sampling.max_tokens) not in again
    assert len(again) == 90 - len(kept)
    assert min(day.faults[429], day.faults[500], day.faults["stall"]) >= 2
    assert uses_left(user) == before - 10


def test_sigterm_ends_with_one_line_and_keeps_what_came(user, server):
    folder = audit(user, server, "stopped", "{concurrency: 1}")
    draw(folder)
    server.requests.clear()

    def script(seen):
        if len(server.requests) < 4:
            return "1"
        running.terminate()
        return stall()

    server.script = script
    command = ["evalgap", "collect", folder.name]
    running = subprocess.Popen(command, cwd=user.root, env=user.env, stderr=subprocess.PIPE)
    said = running.communicate(timeout=120)[1].decode().splitlines()
    assert running.returncode == 143
    assert said[1:] == ["Stopped by SIGTERM. 3 of 90 replies are kept; the same command resumes."]


def test_a_cap_that_is_too_low_is_refused_before_a_use_is_spent(user, server):
    folder, before = audit(user, server, "capped", "{max_calls: 89}"), user.ledger()
    with pytest.raises(InputError, match=r"(?s)No use was spent.*needs at least 90 calls"):
        draw(folder)
    assert (user.ledger(), server.requests) == (before, [])


def test_each_repeat_is_a_call_of_its_own(user, server):
    folder = audit(user, server, "repeated", "{max_calls: 60}")
    edit(folder.spec, "seed: 7", "seed: 7\nrepeats: 3\nladder: pair")
    draw(folder)
    server.requests.clear()
    collect(folder)
    assert list(Counter(asked(seen.messages) for seen in server.requests).values()) == [3] * 20


def test_an_agent_beside_the_audit_is_found_from_any_folder(user, server):
    folder = audit(user, server, "own-agent", "{concurrency: 2}")
    edit(folder.spec, f"  base_url: {server.base_url}\n", "")
    edit(folder.spec, "openai\n  model: support-bot", "python\n  model: billing_agent:answer")
    (folder.path / "billing_agent.py").write_text("def answer(messages, **settings): return '7'")
    draw(folder)
    collect(folder)
    answers = [
        reply.answer.reveal_plaintext() for reply in decrypt_draw(folder).all_replies().values()
    ]
    assert answers == ["7"] * 90
