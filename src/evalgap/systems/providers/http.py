"""The `http` provider: any JSON endpoint, by a template for the body and JMESPath for the reply.

Each conversation has a session id and cookies of its own. Nothing that a request holds is dropped:
what the template has no place for is refused before the draw.
"""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import httpx2
import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field, JsonValue

from evalgap.spec.base import UserRecord
from evalgap.spec.conversation import Reply, Request, Sampling
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems import http
from evalgap.systems.agents import read_state, read_steps
from evalgap.systems.http_errors import Rejection
from evalgap.systems.protocol import CallError, Model, split_thinking
from evalgap.systems.providers.openai.chat import messages_of
from evalgap.systems.untrusted import as_json_text, parse_json, wording_of

_NAMES = ("messages", "message", "session", "setup", *Sampling.model_fields)
_PLACEHOLDER = re.compile(r"\{(\w+)\}")

Expression = Annotated[str, AfterValidator(lambda text: jmespath.compile(text).expression)]


class Options(UserRecord):
    """A field's docstring ends the sentence "options.NAME must be"."""

    body: dict[str, JsonValue] | list[JsonValue]
    """the JSON to send, such as {messages: "{messages}"}"""
    answer: Expression
    """a JMESPath expression for the answer's text, such as reply.text"""
    steps: Expression | None = None
    """a JMESPath expression for a list of steps"""
    state: Expression | None = None
    """a JMESPath expression for the final state"""
    key_header: http.HeaderName | None = None
    """the name of a header, such as api-key"""
    headers: dict[http.HeaderName, http.HeaderValue] = Field(default={})
    """a mapping of headers to quoted text, such as {X-Tenant: "${TENANT}"}"""


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    if errors := http.address_errors(endpoint) + http.option_errors(endpoint, Options):
        return errors
    options = Options.model_validate(endpoint.options)
    texts = list(_texts(options.body))
    placed = {text[1:-1] for text in texts if _PLACEHOLDER.fullmatch(text)}
    errors += [
        f'options.body has "{{{name}}}", which is none of {", ".join(_NAMES)}.'
        for name in sorted(placed - set(_NAMES))
    ]
    errors += [
        f"options.body has {{{name}}} inside a longer text. Make it a value of its own."
        for text in texts
        for name in _PLACEHOLDER.findall(text)
        if name in _NAMES and text != f"{{{name}}}"
    ]
    errors += http.header_errors(endpoint)
    if not placed & {"message", "messages"}:
        return [*errors, 'options.body needs the value "{messages}" or "{message}", in quotes.']
    if any("{session}" in text for text in (endpoint.base_url or "", *options.headers.values())):
        placed.add("session")
    return errors + list(_unsendable(request, placed))


def _unsendable(request: Request, placed: set[str]) -> Iterator[str]:
    for name in request.sampling.model_dump(exclude_none=True):
        if name not in placed:
            yield (
                f"The harness sets {name}, and options.body has no place for it. "
                f'Add "{{{name}}}", or remove it if the application sets its own.'
            )
    if request.tools:
        yield "An application runs its own tools. Remove them from the harness or the trajectory."
    if request.setup and "setup" not in placed:
        yield 'The probes have a setup, and options.body has no "{setup}". Add it.'
    if "messages" in placed:
        return
    if request.system_prompt:
        yield (
            '"{message}" cannot carry a system prompt. Use "{messages}", or write '
            '`system_prompt: ""` if the application has its own.'
        )
    if len(request.turns) > 1:
        yield (
            '"{message}" cannot carry a probe\'s thread. Use "{messages}", or give the user\'s '
            "turns as followups."
        )
    if request.followups and "session" not in placed:
        yield 'The probes have followups, which need "{session}" or "{messages}" in options.body.'


def _texts(template: JsonValue) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for value in template.values() if isinstance(template, dict) else template:
            yield from _texts(value)


def _filled(template: JsonValue, values: Mapping[str, Any]) -> Any:
    """Only the template is searched, so a probe that says "{setup}" stays as it is."""
    if isinstance(template, list):
        return [_filled(value, values) for value in template]
    if isinstance(template, dict):
        filled = {key: _filled(value, values) for key, value in template.items()}
        # A setting that the harness leaves out is left to the application.
        return {key: v for key, v in filled.items() if v is not None or template[key] is None}
    if isinstance(template, str) and _PLACEHOLDER.fullmatch(template):
        return values.get(template[1:-1], template)
    return template


def connect(endpoint: Endpoint) -> Model:
    http.refuse(endpoint, unsupported(endpoint, Request(turns=())))
    return Application(endpoint)


class Application:
    acts = True

    def __init__(self, endpoint: Endpoint) -> None:
        self._options = Options.model_validate(endpoint.options)
        self._url, self._limit = endpoint.base_url or "", endpoint.limits.time_limit_s
        key = http.read_api_key(endpoint)
        usual = http.HEADERS | http.key_headers(key, self._options.key_header)
        self._headers = http.with_headers(endpoint, usual, self._options.headers)
        self._cookies: dict[str, httpx2.Cookies] = {}
        self._client = http.new_client(self._url)

    async def complete(self, request: Request) -> Reply:
        session = request.session or str(uuid.uuid4())
        response = await self._post(request, session)
        if not response.is_success:
            data = parse_json(response.content)
            refused = Rejection(response.status_code, response.headers, data, wording_of(request))
            if refused.blocked:
                return Reply(status="blocked")
            raise refused.failure()
        return self._read(response.content).model_copy(update={"session": session})

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _post(self, request: Request, session: str) -> httpx2.Response:
        values = request.sampling.model_dump(mode="json") | {
            "messages": messages_of(request),
            "message": request.turns[-1].content.reveal_plaintext(),
            "session": session,
            "setup": request.setup and json.loads(request.setup.reveal_plaintext()),
        }
        cookies = self._cookies.setdefault(session, httpx2.Cookies())
        response = await http.post_json(
            self._client,
            self._url.replace("{session}", session),
            _filled(self._options.body, values),
            {name: value.replace("{session}", session) for name, value in self._headers.items()},
            self._limit,
            cookies,
        )
        cookies.extract_cookies(response)
        return response

    def _read(self, content: bytes) -> Reply:
        try:
            data = json.loads(content)
        except (ValueError, RecursionError):
            hint = "Check base_url, and that the application does not stream."
            raise CallError("the reply is not JSON", "request", hint=hint) from None
        answer = self._find("answer", data)
        if answer is None:
            hint = "Check the expression against one of the application's replies."
            raise CallError("options.answer finds nothing in the reply", "request", hint=hint)
        split = split_thinking(as_json_text(answer))
        return Reply(
            status="truncated" if split.unfinished else "ok",
            answer=Wording(split.answer),
            reasoning=Wording(split.reasoning),
            steps=read_steps(self._find("steps", data)),
            state=read_state(self._find("state", data)),
        )

    def _find(self, option: str, data: object) -> object:
        expression = getattr(self._options, option)
        try:
            return expression and jmespath.search(expression, data)
        except JMESPathError:
            hint = "Check the types that its functions are given."
            raise CallError(f"options.{option} fails on the reply", "request", hint=hint) from None
