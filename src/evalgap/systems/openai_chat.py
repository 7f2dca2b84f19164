"""The `openai` provider: chat completions from any compatible server, through the OpenAI SDK.

A request goes to the audit's address with the audit's key, whatever the environment holds, and
follows no redirect. Nothing that the SDK raises leaves this module.
"""

import asyncio
import json
import ssl
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint, System
from evalgap.systems.connection import address_faults, quieten, read_api_key
from evalgap.systems.openai_failure import Rejection
from evalgap.systems.openai_reply import (
    as_mapping,
    first_choice,
    parse_json,
    read_reply,
    reasoning_field,
)
from evalgap.systems.openai_request import Options, option_faults, request_body
from evalgap.systems.protocol import CallError, Model
from evalgap.systems.server_text import screened

CONNECT_TIMEOUT_S = 10.0


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    return address_faults(endpoint) + option_faults(endpoint)


def connect(endpoint: Endpoint) -> Model:
    if faults := address_faults(endpoint) + option_faults(endpoint):
        raise InputError("\n".join(f'"{endpoint.model}": {fault}' for fault in faults))
    quieten("openai", "httpx", "httpx2", "httpcore", "httpcore2")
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
        self._key = read_api_key(endpoint)
        self._public = [endpoint.model]
        if isinstance(endpoint, System):
            self._public.append(endpoint.version)
        # A server that dislikes the older name says so; one that lacks the newer ignores it.
        self._budget_field = self._options.max_tokens_field or "max_tokens"
        self._reasoning_field: str | None = None
        self._headers: dict[str, str | openai.Omit] = {
            "Authorization": f"Bearer {self._key}" if self._key else openai.Omit()
        }
        address = urlsplit(endpoint.base_url or "")
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._client = _Client(
            api_key="unused",
            admin_api_key="",
            base_url=f"{address.scheme}://{address.netloc}{path}",
            default_query=dict(parse_qsl(address.query)),
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_TIMEOUT_S),
            # A proxy named in the environment could read plain HTTP; HTTPS only tunnels through.
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=address.scheme == "https"
            ),
        )

    async def complete(self, request: Request) -> Reply:
        field = self._budget_field
        body = request_body(
            request, self._endpoint.model, self._options, field, self._reasoning_field
        )
        start = time.perf_counter()
        outcome = await self._post(body, request)
        latency = time.perf_counter() - start
        if isinstance(outcome, CallError):
            raise outcome
        if not isinstance(outcome, Rejection):
            return self._reply(outcome, request).model_copy(update={"latency_s": latency})
        if outcome.blocked:
            return Reply(status="blocked", latency_s=latency)
        may_switch = field == "max_tokens" and self._options.max_tokens_field is None
        if may_switch and outcome.wants_newer_budget_field:
            self._budget_field = "max_completion_tokens"
            return await self.complete(request)
        raise outcome.failure()

    async def aclose(self) -> None:
        await self._client.close()

    async def _post(
        self, body: dict[str, Any], request: Request
    ) -> dict[str, Any] | Rejection | CallError:
        """Failures are returned, so that none is raised with the SDK's exception attached."""
        limit = self._endpoint.limits.timeout_s
        try:
            # The SDK's timeout is for each read, which a server that drips bytes never reaches.
            async with asyncio.timeout(limit):
                content = await self._client.post(
                    "/chat/completions",
                    cast_to=bytes,
                    content=json.dumps(body).encode(),
                    options={"headers": self._headers},
                )
        except openai.APIStatusError as error:
            data = parse_json(error.response.content)
            return Rejection(error.status_code, error.response.headers, data, _sent(request))
        except TimeoutError:
            cure = "Raise limits.timeout_s, or lower limits.concurrency."
            return CallError(f"no reply within {limit:g} s", "passing", cure=cure)
        except openai.APIConnectionError as error:
            return _unreachable(error)
        data = parse_json(content)
        if data.get("error") and not first_choice(data):
            # Gateways send the headers early, and then put the real status in the body.
            code = as_mapping(data["error"]).get("code")
            status = code if type(code) is int and 400 <= code < 600 else 200
            return Rejection(status, {}, data, _sent(request))
        return data

    def _reply(self, data: dict[str, Any], request: Request) -> Reply:
        def secrets() -> Iterator[str]:
            yield self._key or ""
            yield _sent(request)
            yield str(as_mapping(first_choice(data).get("message")).get("content"))

        self._reasoning_field = reasoning_field(data) or self._reasoning_field
        return read_reply(
            data,
            request,
            lambda value: screened(value, secrets(), self._public),
            starts_thinking=self._options.starts_thinking,
        )


def _sent(request: Request) -> str:
    """All of the request's wording, in the clear."""
    wordings = [request.system_prompt] if request.system_prompt else []
    for turn in request.turns:
        wordings += (turn.content, *(call.arguments for call in turn.tool_calls))
    described = (tool.description for tool in request.tools)
    return "\n".join((*(wording.reveal_plaintext() for wording in wordings), *described))


def _unreachable(error: BaseException) -> CallError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            cure = "For a private authority, name its certificate in SSL_CERT_FILE."
            return CallError("its TLS certificate is not trusted", "endpoint", cure=cure)
        cause = cause.__cause__ or cause.__context__
    cure = "Check base_url, and that the server is running."
    return CallError("the connection failed", "passing", cure=cure)
