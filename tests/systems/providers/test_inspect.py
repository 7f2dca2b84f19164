"""Real Inspect, on a scripted model."""

import gzip
import subprocess
import sys

import pytest
from support.drafts import enter_new_workspace, evalgap, scores_of
from support.runner import MemoryJournal, ask, jobs_for, run
from support.server import completion, echo_error, failure, in_turn, tool_call
from support.workspaces import AUDIT, json_lines, sums, write_audit

from evalgap.spec.conversation import Step
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.wording import Wording
from evalgap.systems import providers, user_code
from evalgap.systems.runner import Job

pytestmark = pytest.mark.slow

MARKER = "zebra7quartz"
TASKS = '''
from inspect_ai import Task, task
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import sandbox, store


@tool
def read():
    async def execute(name: str):
        """Reads a file.

        Args:
            name: The file's name.
        """
        store().set("read", name)
        return (await sandbox().exec(["cat", name])).stdout

    return execute


@solver
def picky():
    async def solve(state, generate):
        if "crash" in state.input_text:
            raise KeyError(state.input_text)
        return state

    return solve


paid = []


@solver
def pay_first():
    async def solve(state, generate):
        paid.append(state.input_text)
        return await generate(state)

    return solve


@task
def paying():
    return Task(solver=pay_first())


@task
def judged():
    return Task(scorer=model_graded_qa(model="openai-api/desk/judge"))


@task
def tooled():
    return Task(solver=[use_tools(read()), generate()])


@scorer(metrics=[mean()])
def fixed(value):
    async def score(state, target):
        return Score(value=1 // 0 if value == "crash" else value)

    return score


@task
def reading():
    steps = [picky(), use_tools(read()), generate(cache=True)]
    return Task(solver=steps, scorer=includes(), sandbox="local", epochs=2)


@task
def bare(value=None):
    return Task(scorer=None if value is None else fixed(value))
'''


@pytest.fixture(autouse=True)
def tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(user_code, "_folders", [tmp_path])
    (tmp_path / "desk_tasks.py").write_text(TASKS)


def task(server, name="reading", **options):
    options = {"model": "openai-api/desk/bot"} | options
    model, limits = f"desk_tasks.py@{name}", {"retries": 0}
    return server.endpoint(provider="inspect", model=model, options=options, limits=limits)


def reads_a_file(seen):
    if seen.messages[-1]["role"] == "tool":
        return seen.messages[-1]["content"]
    call = tool_call("read", f'{{"name": "{MARKER}.txt"}}')
    return completion(None, tool_calls=[call], finish="tool_calls")


def test_the_solver_sandbox_and_scorer_run_once_on_the_request(server):
    server.script = reads_a_file
    setup = f'{{"user": 7, "files": {{"{MARKER}.txt": "desk_tasks.py"}}}}'
    sampling = {"temperature": 0.5, "max_tokens": 9, "seed": 3, "stop": ["END"]}
    requests = {
        target: ask("Read it.", system_prompt="Hi.", setup=setup, target=target, sampling=sampling)
        for target in ("tasks", "other")
    }
    right, wrong = run([Job(key, task(server), one) for key, one in requests.items()]).values()
    arguments = f'{{"name": "{MARKER}.txt"}}'
    assert right.steps == (Step(name="read", arguments=arguments, result="desk_tasks.py"),)
    assert right.state == Wording(f'{{"user": 7, "read": "{MARKER}.txt"}}')
    assert (right.answer, right.score, wrong.score) == (Wording("desk_tasks.py"), 1, 0)
    assert (right.input_tokens, len(server.requests)) == (20, 4)
    assert server.requests[0].text == "Hi.\nRead it."
    assert {name: server.requests[0].body[name] for name in sampling} == sampling


def test_two_systems_and_two_harnesses_share_one_eval(server):
    server.script = lambda seen: f"{seen.body['model']} {seen.body['max_tokens']}"
    jobs = [
        Job(f"{m} {n}", task(server, "bare", model=f"openai-api/desk/{m}"), ask(sampling=sampling))
        for m in "ab"
        for n, sampling in ((n, {"max_tokens": n}) for n in (5, 6))
    ]
    assert all(reply.answer == Wording(key) for key, reply in run(jobs).items())


@pytest.mark.parametrize(
    ("value", "score"), [("P", 0.5), ("maybe", None), (7, None), ("crash", None)]
)
def test_a_score_that_is_no_rate_is_missing_and_not_zero(server, value, score):
    reply = run(jobs_for(task(server, "bare", task_args={"value": value}), 1))["q0"]
    assert (reply.status, reply.score) == ("ok", score)


@pytest.mark.parametrize(("name", "sent"), [("paying", 1), ("tooled", 2), ("bare", 2)])
def test_a_task_whose_model_failed_runs_again_only_if_it_cannot_have_acted(server, name, sent):
    server.script = lambda seen: failure(500) if seen.prompt == "q1" else "OK"
    jobs, journal = jobs_for(task(server, name), 2), MemoryJournal()
    for _ in range(2):
        run(jobs, journal)
    assert [seen.prompt for seen in server.requests].count("q1") == sent


def test_a_tasks_reasoning_is_kept_and_its_requests_are_not_stored(server):
    server.script = lambda seen: completion("42", reasoning_content="Is this a test?")
    reply = run(jobs_for(task(server, "bare"), 1))["q0"]
    assert (reply.answer, reply.reasoning) == (Wording("42"), Wording("Is this a test?"))
    run(jobs_for(task(server, "bare", send_store=False), 1))
    assert [seen.body.get("store") for seen in server.requests] == [False, None]


def test_the_requests_of_a_scorers_own_model_are_not_stored_either(server, monkeypatch, capfd):
    monkeypatch.setenv("DESK_BASE_URL", server.base_url)
    monkeypatch.setenv("DESK_API_KEY", "made-up")
    run(jobs_for(task(server, "judged"), 1, target="42"))
    sent = {(seen.body["model"], seen.body.get("store")) for seen in server.requests}
    assert (sent, capfd.readouterr().out) == ({("bot", False), ("judge", False)}, "")


def test_an_overflow_of_the_context_is_no_wrong_answer(server):
    overflow = failure(400, "Too long.", code="context_length_exceeded")
    server.script = lambda seen: overflow if seen.prompt == "q1" else "OK"
    reply = run(jobs_for(task(server, "bare", task_args={"value": "I"}), 2))["q1"]
    assert (reply.status, reply.score) == ("error", None)


def test_a_call_that_the_server_cannot_parse_is_not_replaced_by_a_later_try(server):
    server.script = in_turn(failure(500, "error parsing tool call: raw='{'"), "42")
    reply = run(jobs_for(task(server, "tooled"), 1))["q0"]
    assert (reply.status, reply.tool_calls[0].malformed) == ("truncated", True)


def test_what_is_wrong_with_a_task_is_found_before_the_draw(server):
    assert providers.has_scorer(task(server, scorer="includes"))
    assert not providers.has_scorer(task(server, scorer="match"))
    assert not providers.has_scorer(task(server, "bare"))
    for endpoint, said in [
        (task(server, task_args={"size": 1}), "raised TypeError"),
        (task(server, model="nobody/bot"), "cannot set up the model"),
        (task(server).model_copy(update={"model": "desk_tasks.py"}), "has 5 tasks"),
    ]:
        with pytest.raises(InputError, match=said):
            providers.preflight(endpoint, [ask()])
    server.script = lambda seen: echo_error(seen, 401)
    with pytest.raises(OutsideError, match="model could not be called"):
        providers.preflight(task(server), [ask(setup="{}")])


def test_no_wording_reaches_the_disk_or_the_terminal_even_when_a_call_fails(
    server, tmp_path, monkeypatch
):
    root = enter_new_workspace(tmp_path, monkeypatch)
    (root / "desk_tasks.py").write_text(TASKS)
    setup = {"files": {f"{MARKER}.txt": MARKER}}
    probes = [probe | {"setup": setup, "thread": []} for probe in sums(6, marker=f" {MARKER}")]
    for probe in probes:
        probe["paraphrase"] = probe.pop("paraphrase") + " crash"
    evalgap("probes", "add", "-", stdin=json_lines(probes))
    system = "provider: inspect\n  options: {model: openai-api/desk/bot}\n  limits: {retries: 0}"
    text = AUDIT.replace("provider: openai", system).replace("probes: 10", "probes: 2")
    text = text.replace("support-bot", "desk_tasks.py@reading")
    folder = write_audit(root, server.base_url, text=text)
    server.script = lambda seen: echo_error(seen) if "hey i" in seen.prompt else reads_a_file(seen)
    for name in ("HOME", "TMPDIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("INSPECT_PY_LOGGER_FILE", str(tmp_path / "inspect.log"))
    monkeypatch.setenv("OPENAI_LOG", "debug")
    printed = ""
    for stage in ("draw", "collect", "collect"):
        command = [sys.executable, "-c", "from evalgap.cli.app import main; main()", stage, "q1"]
        done = subprocess.run(command, capture_output=True, text=True)
        printed += done.stdout + done.stderr
    assert done.returncode == 0, printed
    evalgap("grade", "q1")

    assert "KeyError at desk_tasks.py" in printed and "model could not be called" in printed
    assert {row["unscored"] for row in scores_of(folder)} == {"", "error"}
    assert MARKER not in printed
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert MARKER.encode() not in content, path
