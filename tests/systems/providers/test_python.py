import re
import sys

import pytest
from support.runner import MemoryJournal, ask, jobs_for, reply_from, run
from support.server import completion, in_turn, tool_call

from evalgap.spec.conversation import Step
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems import providers, user_code
from evalgap.systems.providers.local.files import find_checkpoint
from evalgap.systems.runner import Job
from evalgap.systems.user_code import load_function

MARKER = "zebra7quartz"


pytestmark = pytest.mark.usefixtures("write")


def desk(**fields):
    return Endpoint(provider="python", model="desk:answer", **fields)


def answer(request=None, **fields):
    return run([Job("k", desk(**fields), request or ask())])["k"]


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_the_function_gets_openai_messages_and_the_settings_that_are_set(write, keyword):
    write(f"{keyword} answer(messages, **settings): return repr((messages, settings))")
    request = ask("Hi", system_prompt="Be brief.", sampling={"reasoning_effort": "low"})
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    expected = repr((messages, {"index": "faq", "reasoning_effort": "low"}))
    assert answer(request, options={"index": "faq"}).answer == Wording(expected)


@pytest.mark.parametrize(
    ("returned", "fields"),
    [
        ('"<think>hm</think>42"', {"answer": Wording("42"), "reasoning": Wording("hm")}),
        ('{"content": "4", "finish_reason": "length"}', {"status": "truncated"}),
        ('{"content": "42", "model": "build-9"}', {"model_version": "build-9"}),
        ('{"content": "42", "usage": {"completion_tokens": 5}}', {"output_tokens": 5}),
        (f"ChatCompletion(**{completion('42').body})", {"answer": Wording("42")}),
    ],
)
def test_it_may_return_text_a_message_or_a_completion(write, returned, fields):
    write(f"from openai.types.chat import ChatCompletion\nanswer = lambda messages: {returned}")
    reply = answer()
    assert {name: getattr(reply, name) for name in fields} == fields


@pytest.mark.parametrize("returned", ["None", "42", '{"answer": "42"}'])
def test_anything_else_is_never_an_answer(write, returned):
    write(f"answer = lambda messages: {returned}")
    with pytest.raises(OutsideError, match="with no answer"):
        answer()


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize("raised", ["ValueError", "SystemExit", "StopIteration", "TimeoutError"])
def test_an_exception_is_placed_and_never_quoted(write, capfd, keyword, raised):
    write(f"{keyword} answer(messages):\n    raise {raised}(messages)")
    with pytest.raises(OutsideError, match=r"Error at \w+\.py:\d") as stopped:
        answer(ask(MARKER), limits={"retries": 0})
    shown, link = "".join(capfd.readouterr()), stopped.value
    while link is not None:
        shown += repr(link)
        link = link.__cause__ or link.__context__
    assert MARKER not in shown


def test_one_request_that_always_raises_is_unscored_and_the_rest_go_on(write):
    write("def answer(messages):\n    return str(1 // (messages[-1]['content'] != 'q1'))")
    replies = run(jobs_for(desk(), 3))
    assert [reply.error for reply in replies.values()] == [
        None,
        "ZeroDivisionError at desk.py:2",
        None,
    ]


def test_a_hung_function_times_out(write, monkeypatch):
    monkeypatch.setattr("evalgap.systems.retry.FUNCTION_GRACE_S", 0.01)
    write("import threading\nfree = threading.Event()\nanswer = lambda messages: free.wait(60)")
    with pytest.raises(OutsideError, match=r"no reply within 0\.01 s"):
        answer(limits={"timeout_s": 0.01, "retries": 0})
    sys.modules["desk"].free.set()


def test_plain_functions_overlap_when_asked_to(write):
    write("""
        import threading
        three = threading.Barrier(3, timeout=20)
        answer = lambda messages: str(three.wait())
    """)
    replies = run(jobs_for(desk(limits={"concurrency": 3}), 3))
    assert {reply.answer.reveal_plaintext() for reply in replies.values()} == {"0", "1", "2"}


def test_an_async_function_keeps_one_event_loop_from_run_to_run(write):
    write("""
        import asyncio
        loops = set()
        async def answer(messages):
            loops.add(asyncio.get_running_loop())
            return str(len(loops))
    """)
    assert answer().answer == answer().answer == Wording("1")


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("def answer(messages): ...", r"called with \(messages, temperature=...\)"),
        ("answer = 3", "has no function answer"),
        ("import not_installed_anywhere", "needs not_installed_anywhere"),
        (f"\nraise KeyError('{MARKER}')", r"raised KeyError at desk.py:2\. "),
        (f"\n\n'{MARKER}", r"raised SyntaxError at desk.py:3\. "),
        ("import sys; sys.exit(0)", "raised SystemExit"),
    ],
)
def test_a_function_that_cannot_be_called_is_found_before_the_draw(write, source, fault):
    write(source)
    (found,) = providers.check(desk(), [ask(sampling={"temperature": 0})])
    assert re.search(fault, found)
    assert MARKER not in found


def test_a_module_is_found_beside_the_audit_and_then_from_the_root(write, tmp_path):
    write("where = lambda: 'root'", "desk.py")
    write("where = lambda: 'audit'")
    write("from desk_words import WORD\nwhere = lambda: WORD", "desk_code/agent.py")
    write("WORD = 'package'", "desk_words.py")
    assert load_function("desk:where")() == "audit"
    assert load_function("desk_code.agent:where")() == "package"
    user_code.look_in(tmp_path / "audits" / "q2", tmp_path)
    assert load_function("desk:where")() == "root"


@pytest.mark.parametrize(
    ("name", "fault"),
    [("desk.py", "not module:function"), ("absent:f", "no module absent"), ("json:f", "Rename")],
)
def test_a_wrong_name_gets_its_cure(write, name, fault):
    write("f = print", "json.py")
    with pytest.raises(InputError, match=fault):
        load_function(name)


def test_a_local_models_folder_is_found_from_the_audit(write):
    write("", "audits/q1/weights/config.json")
    with pytest.raises(InputError, match="audits/q1/weights lacks"):
        find_checkpoint("weights", None)


ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}
LOOKUP = {"name": "lookup", "parameters": ORDER, "function": "desk:lookup"}


def calls_lookup(arguments):
    return completion(None, tool_calls=[tool_call("lookup", arguments)], finish="tool_calls")


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ('{"order": "7"}', '{"order": "7", "admin": false}'),
        ("{}", "Error: the arguments do not fit the tool's parameters."),
        ('{"order": "7", "admin": true}', "Error: the arguments do not fit the tool's parameters."),
    ],
)
def test_a_tools_function_gets_only_the_arguments_on_offer(write, server, arguments, result):
    write("def lookup(order, admin=False): return locals()")
    server.script = in_turn(calls_lookup(arguments), "Done.")
    reply = reply_from(server, ask(tools=[LOOKUP]))
    assert server.requests[1].messages[-1]["content"] == result
    assert reply.tool_calls[0].malformed == result.startswith("Error")
    assert "desk" not in str(server.requests)


def test_a_broken_tool_stops_the_run_and_is_not_scored_as_the_model(write, server):
    write("def lookup(order):\n    raise KeyError(order)")
    server.script = in_turn(calls_lookup(f'{{"order": "{MARKER}"}}'))
    journal = MemoryJournal()
    with pytest.raises(OutsideError, match=r"desk:lookup raised KeyError at desk\.py:2") as stopped:
        run(jobs_for(server.endpoint(), 1, tools=[LOOKUP]), journal)
    assert MARKER not in str(stopped.value)
    assert journal.entries == []


def test_a_tool_that_does_not_match_its_function_is_found_before_the_draw(write, server):
    write("def lookup(number): ...")
    found = providers.check(server.endpoint(), [ask(tools=[LOOKUP | {"result": "Canned."}])])
    assert "both result and function" in found[0]
    assert "has the parameters (order)" in found[1]


AGENT = """
    runs = []
    def answer(messages, setup, session):
        runs.append(session)
        setup["balance"] -= 1 // (messages[-1]["content"] != "q1")
        step = {"name": "pay", "arguments": {"sum": 1}, "result": "paid"}
        return {"content": "Done.", "steps": [step], "state": setup}
"""


def test_an_agent_starts_from_the_setup_and_its_steps_are_recorded_over_all_turns(write):
    write(AGENT)
    reply = answer(ask(setup='{"balance": 5}', followups=["Again."]))
    assert reply.steps == (Step(name="pay", arguments='{"sum": 1}', result="paid"),) * 2
    assert (reply.state, reply.tool_calls) == (Wording('{"balance": 4}'), ())
    first, second = sys.modules["desk"].runs
    assert first == second is not None


def test_an_agent_that_crashes_is_not_run_again(write):
    write(AGENT)
    jobs, journal = jobs_for(desk(), 3, setup='{"balance": 5}'), MemoryJournal()
    for _ in range(2):
        assert run(jobs, journal)["q1"].error == "ZeroDivisionError at desk.py:5"
    assert len(sys.modules["desk"].runs) == 3


def test_calls_to_tools_that_were_never_offered_are_the_agents_own_steps(write):
    reported = {"content": "Done.", "tool_calls": [tool_call("refund")]}
    write(f"runs = []\ndef answer(messages):\n    runs.append(1)\n    return {reported}")
    reply = answer()
    assert (reply.answer, reply.steps) == (Wording("Done."), (Step(name="refund", arguments="{}"),))
    assert sys.modules["desk"].runs == [1]


def test_a_function_that_cannot_take_the_setup_is_found_before_the_draw(write):
    write("def answer(messages): ...")
    assert "setup=..." in providers.check(desk(), [ask(setup="{}")])[0]


def test_a_seed_may_still_be_an_option(write):
    write("def answer(messages, seed, stop=None): return repr((seed, stop))")
    assert answer(ask(sampling={"seed": 1, "stop": "x"})).answer == Wording("(1, ['x'])")
    assert providers.check(desk(options={"seed": 2}), [ask()]) == []
