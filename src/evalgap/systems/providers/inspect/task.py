"""An Inspect task's solver, sandbox and scorer, on the ladder's requests.

Each request is one sample. The probe's `setup` is its metadata and files, and the gold its target.
"""

import base64
import copy
import json
import math
import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.event import Event, ModelEvent, ToolEvent
from inspect_ai.log import EvalError, EvalSample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import value_to_float
from inspect_ai.util import registry_create, registry_info
from pydantic import Field, JsonValue

from evalgap.spec.conversation import Reply, Request, Step
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint
from evalgap.systems import http, user_code
from evalgap.systems.agents import read_state, read_steps
from evalgap.systems.history import withheld_call
from evalgap.systems.protocol import CallError
from evalgap.systems.providers.inspect import storage, translation
from evalgap.systems.providers.inspect.engine import Engine
from evalgap.systems.untrusted import screen_for

_GRADES = ("C", "I", "P", "N")
_TRUTH_WORDS = ("yes", "true", "no", "false")
_WITHHELD = "Its message is withheld, since it may quote a probe. Run the task in Inspect to see."
_PROMPT_SOLVERS = frozenset(
    f"inspect_ai/{name}"
    for name in (
        *("generate", "system_message", "user_message", "assistant_message", "prompt_template"),
        *("chain_of_thought", "multiple_choice", "self_critique"),
    )
)
"""They do nothing but talk to the model."""
_TOOL_SOLVERS = frozenset({"inspect_ai/use_tools", "inspect_ai/basic_agent", "inspect_ai/react"})
"""They act only through tool calls, each of which leaves an event."""


class Options(translation.ModelOptions):
    model: str | None = None
    """a model as Inspect names it, such as openai/gpt-5"""
    task_args: dict[str, JsonValue] = Field(default={})
    """a mapping of arguments for the task"""
    scorer: str | None = None
    """the name of one of the task's scorers"""


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    errors = http.option_errors(endpoint, Options) + translation.setting_errors(request)
    if (endpoint.base_url or endpoint.api_key_env) and not endpoint.options.get("model"):
        errors.append("base_url and api_key_env belong to options.model. Name that model.")
    if request.tools:
        errors.append("An Inspect task has its own tools. Remove them from the harness.")
    if request.followups:
        errors.append("An Inspect task runs once for each request, so it takes no followups.")
    setup = _setup(request)
    files = setup.get("files", {}) if isinstance(setup, dict) else None
    if not isinstance(files, dict) or not all(isinstance(text, str) for text in files.values()):
        errors.append("For Inspect, a setup is a mapping, whose `files` maps names to their text.")
    return errors


class TaskModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._options = Options.model_validate(endpoint.options)
        self._key = translation.api_key(endpoint)
        self._loaded = _load_task(endpoint)
        solvers = _solver_names(self._loaded)
        self.acts = not solvers <= _PROMPT_SOLVERS
        self._acts_unseen = not solvers <= _PROMPT_SOLVERS | _TOOL_SOLVERS
        self._engine = Engine.join()

    async def complete(self, request: Request) -> Reply:
        key = self, request.sampling
        sample = await self._engine.run(key, partial(self._task, request), _sample(request))
        # What a scorer does is no part of the reply, and its failure leaves only the score out.
        solving = list(takewhile(_before_scoring, sample.events))
        failure = sample.error if len(solving) == len(sample.events) else None
        calls = [event for event in solving if isinstance(event, ModelEvent)]
        state = read_state(sample.metadata | sample.store or None)
        done = {"steps": _steps(solving), "state": state, "latency_s": sample.working_time}
        if any(translation.broke_a_call(call, request) for call in calls):
            return Reply(status="truncated", tool_calls=(withheld_call(),)).model_copy(update=done)
        if failure and calls and calls[-1].error:
            hint = f"Check options.model, base_url and api_key_env. {_WITHHELD}"
            reason = "the task's model could not be called"
            acted = self._acts_unseen or bool(done["steps"])
            raise CallError(reason, "transient", hint=hint, acted=acted, retried=True)
        if failure:
            raise CallError(_type_and_place(failure), "transient", hint=_WITHHELD)
        screen = screen_for(self._endpoint, request, self._key, sample.output.completion)
        reply = translation.read_output(sample.output, [call.output for call in calls], screen)
        status = "truncated" if sample.limit and reply.status == "ok" else reply.status
        return reply.model_copy(update=done | {"status": status, "score": self._score(sample)})

    async def aclose(self) -> None:
        await self._engine.leave()
        storage.release(self)

    def _task(self, request: Request) -> Task:
        limits, task = self._endpoint.limits, copy.copy(self._loaded)
        task.config = task.config.merge(translation.config_of(request)).merge(
            GenerateConfig(
                max_retries=limits.retries,
                attempt_timeout=math.ceil(limits.time_limit_s),
                max_connections=limits.concurrency,
            )
        )
        if self._options.model:
            arguments = self._options.model_args
            task.model = translation.set_up_model(self._options.model, self._endpoint, arguments)
        if self._options.send_store:
            storage.decline_for(self)
        return task

    def _score(self, sample: EvalSample) -> float | None:
        """None for a value that is no rate: Inspect's own conversion would make it 0."""
        scores = sample.scores or {}
        score = scores.get(self._options.scorer or next(iter(scores), ""))
        value = score.value if score else None
        word = isinstance(value, str) and (value in _GRADES or value.lower() in _TRUTH_WORDS)
        if value is not None and (word or (isinstance(value, int | float) and 0 <= value <= 1)):
            return value_to_float()(value)
        return None


def _solver_names(task: Task) -> set[str]:
    """With "unnamed" for a bare function, and for the task's own setup or cleanup."""
    names = {"unnamed"} if task.setup or task.cleanup else set()
    for solver in task.solver if isinstance(task.solver, Sequence) else [task.solver]:
        try:
            names.add(registry_info(solver).name)
        except ValueError:
            names.add("unnamed")
    return names


def has_scorer(endpoint: Endpoint) -> bool:
    scorers = _load_task(endpoint).scorer or ()
    names = [registry_info(scorer).name.rpartition("/")[2] for scorer in scorers]
    chosen = endpoint.options.get("scorer")
    return chosen in names if chosen else bool(names)


def _load_task(endpoint: Endpoint) -> Task:
    arguments = json.dumps(endpoint.options.get("task_args", {}))
    return _built(endpoint.model, arguments, tuple(user_code.folders()))


@cache
def _built(name: str, arguments: str, folders: tuple[Path, ...]) -> Task:
    """Once a process, since a task may load a large dataset that is then set aside."""
    create = _task_function(name)
    try:
        task = create(**json.loads(arguments))
    except Exception as error:
        problem = f"raised {user_code.type_and_place(error)}"
    else:
        if isinstance(task, Task):
            return task
        problem = "is no Task"
    raise InputError(f"The Inspect task {name} {problem}.\nCheck its name and options.task_args.")


def _task_function(name: str) -> user_code.Function:
    """As `inspect eval` names a task: file.py@task, a file with one task, or package/task."""
    file, _, task = name.partition("@")
    if not file.endswith(".py"):
        create = partial(registry_create, "task", name)
        return user_code.load_function(name) if ":" in name else create
    if not task:
        paths = [folder / file for folder in user_code.folders() if (folder / file).is_file()]
        tasks = inspect_ai.list_tasks(paths[0].name, root_dir=paths[0].parent) if paths else []
        if len(tasks) != 1:
            raise InputError(f"{file} has {len(tasks)} tasks.\nWrite the model as {file}@TASK.")
        task = tasks[0].name
    return user_code.load_function(f"{user_code.module_name(file)}:{task}")


def _setup(request: Request) -> Any:
    return json.loads(request.setup.reveal_plaintext()) if request.setup else {}


def _sample(request: Request) -> Sample:
    metadata = _setup(request)
    # Given bare text, Inspect would first try it as a path or an address.
    files = {
        name: f"data:text/plain;base64,{base64.b64encode(text.encode()).decode()}"
        for name, text in metadata.pop("files", {}).items()
    }
    return Sample(
        input=translation.messages_of(request),
        target=request.target.reveal_plaintext() if request.target else "",
        metadata=metadata,
        files=files or None,
    )


def _steps(events: list[Event]) -> tuple[Step, ...]:
    return read_steps(
        [
            {
                "name": event.function,
                "arguments": event.arguments,
                "result": event.error.message if event.error else event.result,
            }
            for event in events
            if isinstance(event, ToolEvent)
        ]
    )


def _before_scoring(event: Event) -> bool:
    return not (event.event == "span_begin" and event.type == "scorers")


def _type_and_place(error: EvalError) -> str:
    """Inspect keeps an exception only as text, most of which may quote a probe."""
    kind = re.match(r"[A-Z]\w{0,40}(?:Error|Exception)(?=\()", error.message)
    places = re.findall(r'^  File "(.+)", line (\d+)', error.traceback, re.MULTILINE)
    in_teams_code = [
        f" at {Path(file).name}:{line}"
        for file, line in places
        if user_code.is_own(file) and Path(file).is_file()
    ]
    return (
        f"{kind[0] if kind else 'an error in the task'}{in_teams_code[-1] if in_teams_code else ''}"
    )
