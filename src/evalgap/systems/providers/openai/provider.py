"""Calls an OpenAI-compatible server on the API that it asks for.

A request goes to chat completions unless the server sends its kind to Responses. So which API
answers depends on the request alone, never on the order of the requests or on a resumed run.
"""

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import urlsplit

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint
from evalgap.systems.http import (
    HttpClient,
    ServerOptions,
    error_in_body,
    merged,
    refuse,
    server_errors,
)
from evalgap.systems.http_errors import Rejection
from evalgap.systems.protocol import Model
from evalgap.systems.providers.openai import chat, responses
from evalgap.systems.providers.openai.dialect import Dialect
from evalgap.systems.untrusted import Screen, screen_for

RESERVED = frozenset(
    {"model", "messages", "tools", "stream", "n", "store", "max_tokens", "max_completion_tokens"}
    | {"temperature", "top_p", "reasoning_effort", "input", "instructions", "max_output_tokens"}
)
_CHAT, _RESPONSES = "/chat/completions", "/responses"


class Options(ServerOptions):
    api: Literal["chat", "responses"] | None = None
    """chat or responses"""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """max_tokens or max_completion_tokens"""
    send_store: bool = True
    """true or false"""
    starts_thinking: bool = False
    """true or false"""


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    reserved = RESERVED | request.sampling.model_dump(exclude_none=True).keys()
    errors = server_errors(endpoint, Options, reserved)
    return errors or (
        responses.setting_errors(request) if _chosen_api(endpoint) == "responses" else []
    )


def _chosen_api(endpoint: Endpoint) -> object:
    in_address = urlsplit(endpoint.base_url or "").path.rstrip("/").endswith(_RESPONSES)
    return endpoint.options.get("api") or ("responses" if in_address else None)


def connect(endpoint: Endpoint) -> Model:
    refuse(endpoint, server_errors(endpoint, Options, RESERVED))
    return OpenAIModel(endpoint)


class OpenAIModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._options = Options.model_validate(endpoint.options)
        self._api = _chosen_api(endpoint)
        self._for_responses: set[Hashable] = set()
        chosen_field = self._options.max_tokens_field
        self._dialect = Dialect(chosen_field or "max_tokens", chosen_field is not None)
        self._version: str | None = None
        self._http = HttpClient(endpoint, (_CHAT, _RESPONSES))
        self.may_drop_tools = False
        self.cuts_prompts: bool | None = None

    async def complete(self, request: Request) -> Reply:
        has_tools = bool(request.tools) or any(turn.tool_calls for turn in request.turns)
        kind, dialect = (has_tools, request.sampling.reasoning_effort), self._dialect
        on_chat = self._api != "responses" and kind not in self._for_responses
        start = time.perf_counter()
        outcome = await (self._chat(request) if on_chat else self._responses(request))
        latency = time.perf_counter() - start
        if isinstance(outcome, Reply):
            self._version = outcome.model_version or self._version
            return outcome.model_copy(update={"latency_s": latency})
        reply = outcome.outcome(request)
        if reply:
            return reply.model_copy(update={"latency_s": latency})
        adapt = Dialect.after_chat if on_chat else Dialect.after_responses
        if on_chat and self._api is None and outcome.wants_responses_api:
            self._for_responses.add(kind)
        elif adapt(dialect, outcome) != dialect:
            self._dialect = adapt(self._dialect, outcome)
        else:
            raise outcome.failure()
        return await self.complete(request)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _chat(self, request: Request) -> Reply | Rejection:
        body = chat.request_body(request, self._endpoint.model, self._dialect)
        data = await self._post(_CHAT, merged(self._options.extra_body, body), request)
        if isinstance(data, Rejection):
            return data
        error = chat.error_of(data)
        if error:
            return error_in_body(error, request)
        reasoning_field = chat.reasoning_field(data) or self._dialect.reasoning_field
        self._dialect = replace(self._dialect, reasoning_field=reasoning_field)
        # Only llama.cpp sends `timings`.
        self.may_drop_tools = "timings" in data
        if data.get("system_fingerprint") == "fp_ollama":
            self.cuts_prompts = True
        screen = self._screen(request, chat.content_of(data))
        return chat.read_reply(data, request, screen, starts_thinking=self._options.starts_thinking)

    async def _responses(self, request: Request) -> Reply | Rejection:
        refuse(self._endpoint, responses.setting_errors(request))
        summary = responses.summary_request(request) if self._dialect.summaries else {}
        body = responses.request_body(request, self._endpoint.model)
        data = await self._post(
            _RESPONSES, merged(summary, self._options.extra_body, body), request
        )
        if isinstance(data, Rejection):
            return data
        if self._api is None and data.get("model") == self._endpoint.model:
            # Azure repeats the deployment's name here, and names the snapshot on the other API.
            del data["model"]
        screen = self._screen(request, responses.content_of(data))
        return responses.read_reply(data, request, screen)

    async def _post(
        self, route: str, body: dict[str, Any], request: Request
    ) -> dict[str, Any] | Rejection:
        store = {"store": False} if self._options.send_store else {}
        return await self._http.post(route, body | store, request)

    def _screen(self, request: Request, content: str) -> Screen:
        screen = screen_for(self._endpoint, request, self._http.secrets, content)
        # A version that has passed once is public already.
        return lambda value: self._version if value == self._version else screen(value)
