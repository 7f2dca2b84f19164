"""The `openai` provider: chat completions from any compatible server, through the OpenAI SDK."""

import time

import openai

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint
from evalgap.systems.http_failure import Rejection
from evalgap.systems.http_line import Line, refuse_faults, server_faults
from evalgap.systems.openai.reply import content_of, read_reply, reasoning_field
from evalgap.systems.openai.request import OURS, Options, request_body
from evalgap.systems.protocol import Model
from evalgap.systems.server_text import screen_for


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    return server_faults(endpoint, Options, OURS)


def connect(endpoint: Endpoint) -> Model:
    refuse_faults(endpoint, server_faults(endpoint, Options, OURS))
    return ChatModel(endpoint)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The SDK's own take an organisation, a project and any header from OPENAI_* variables.
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            # Naming evalgap here would be one more sign of a test.
            "User-Agent": f"AsyncOpenAI/Python {openai.__version__}",
        }


class ChatModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._options = Options.model_validate(endpoint.options)
        # A server that dislikes the older name says so; one that lacks the newer ignores it.
        self._budget_field = self._options.max_tokens_field or "max_tokens"
        self._reasoning_field: str | None = None
        self._version: str | None = None
        self._line = Line(endpoint, openai, _Client, "/chat/completions", admin_api_key="")

    async def complete(self, request: Request) -> Reply:
        field = self._budget_field
        body = request_body(
            request, self._endpoint.model, self._options, field, self._reasoning_field
        )
        start = time.perf_counter()
        outcome = await self._line.post(body, request)
        latency = time.perf_counter() - start
        if not isinstance(outcome, Rejection):
            self._reasoning_field = reasoning_field(outcome) or self._reasoning_field
            screen = screen_for(self._endpoint, request, self._line.key, content_of(outcome))
            reply = read_reply(
                outcome,
                request,
                # A version that has passed once is public already.
                lambda value: self._version if value == self._version else screen(value),
                starts_thinking=self._options.starts_thinking,
            )
            self._version = reply.model_version
            return reply.model_copy(update={"latency_s": latency})
        if outcome.blocked:
            return Reply(status="blocked", latency_s=latency)
        if outcome.ran_out_of_budget:
            return Reply(status="truncated", latency_s=latency)
        may_switch = field == "max_tokens" and self._options.max_tokens_field is None
        if may_switch and outcome.wants_newer_budget_field:
            self._budget_field = "max_completion_tokens"
            return await self.complete(request)
        raise outcome.failure()

    async def aclose(self) -> None:
        await self._line.aclose()
