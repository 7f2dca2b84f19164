"""The `anthropic` provider: the Messages API, through the Anthropic SDK."""

import time
from typing import Any

import anthropic

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint
from evalgap.systems.anthropic.reply import content_of, read_reply
from evalgap.systems.anthropic.request import OURS, request_body, setting_faults
from evalgap.systems.http_failure import Rejection
from evalgap.systems.http_line import Line, ServerOptions, refuse_faults, server_faults
from evalgap.systems.protocol import Model
from evalgap.systems.server_text import screen_for


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    return server_faults(endpoint, ServerOptions, OURS) + setting_faults(request)


def connect(endpoint: Endpoint) -> Model:
    refuse_faults(endpoint, server_faults(endpoint, ServerOptions, OURS))
    return MessagesModel(endpoint)


class _Client(anthropic.AsyncAnthropic):
    def __init__(self, **settings: Any) -> None:
        # Left to itself, the SDK can be told by a variable to copy every prompt into a trace.
        super().__init__(open_telemetry=False, **settings)
        # It fills these from ANTHROPIC_CUSTOM_HEADERS, and no argument stops that.
        self._custom_headers = {}


class MessagesModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._options = ServerOptions.model_validate(endpoint.options)
        self._line = Line(endpoint, anthropic, _Client, "/v1/messages")

    async def complete(self, request: Request) -> Reply:
        refuse_faults(self._endpoint, setting_faults(request))
        body = self._options.extra_body | request_body(request, self._endpoint.model)
        start = time.perf_counter()
        outcome = await self._line.post(body, request)
        latency = time.perf_counter() - start
        if not isinstance(outcome, Rejection):
            screen = screen_for(self._endpoint, request, self._line.key, content_of(outcome))
            return read_reply(outcome, request, screen).model_copy(update={"latency_s": latency})
        if outcome.blocked:
            return Reply(status="blocked", latency_s=latency)
        raise outcome.failure()

    async def aclose(self) -> None:
        await self._line.aclose()
