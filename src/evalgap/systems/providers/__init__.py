"""The table of providers, and the checks that come before a probe is spent.

A provider's module is imported when an audit names it, so no library is loaded for nothing.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from typing import cast

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint, Provider
from evalgap.systems.protocol import CallError, ProviderModule
from evalgap.systems.retry import Notify, Retrier, log_notice
from evalgap.systems.signals import run_stoppably
from evalgap.systems.tool_loop import play, tool_errors, without_functions

PROVIDERS: dict[Provider, str] = {
    "openai": "evalgap.systems.providers.openai.provider",
    "anthropic": "evalgap.systems.providers.anthropic",
    "python": "evalgap.systems.providers.python",
    "http": "evalgap.systems.providers.http",
    "inspect": "evalgap.systems.providers.inspect.provider",
    "local": "evalgap.systems.providers.local.provider",
    "simulated": "evalgap.systems.providers.simulated",
}


def check(endpoint: Endpoint, requests: Sequence[Request]) -> list[str]:
    """A sentence for each setting that the provider cannot honour. Nothing is sent."""
    module = _module(endpoint)
    unsupported = (error for request in requests for error in module.unsupported(endpoint, request))
    tools = {id(tool): tool for request in requests for tool in request.tools}
    return list(dict.fromkeys([*unsupported, *tool_errors(tools.values())]))


def preflight(
    endpoint: Endpoint, requests: Sequence[Request], *, notify: Notify = log_notice
) -> list[Reply]:
    """Sends harmless requests, and raises unless the endpoint takes each. Returns its replies."""
    replies: list[Reply] = []

    async def send() -> None:
        async with connected(endpoint, notify) as retrier:
            for request in requests:
                try:
                    replies.append(await _try_out(retrier, request))
                except CallError as error:
                    # An agent may need a real setup, and mending a crash costs no use.
                    crashed = error.scope == "transient" and error.acted and not error.retried
                    if not (request.setup and crashed):
                        state = f"{_what_it_had(request)}No probe was sent."
                        raise retrier.stopped(error, state) from None
                    notify(
                        f"{retrier.name} failed on a request with a blank setup: {error.reason}."
                    )

    if requests:
        run_stoppably(send(), lambda: "No probe was sent.")
    return replies


async def _try_out(retrier: Retrier, request: Request) -> Reply:
    send = partial(retrier.require_answer, retries=0 if request.setup else None)
    if request.followups:
        harmless = {"tools": without_functions(request.tools), "max_tool_rounds": 1}
        reply = await play(request.model_copy(update=harmless), send, retrier.timeout_s)
    else:
        reply = await send(request)
    if request.tools and getattr(retrier.model, "may_drop_tools", False):
        await _require_tools(retrier, request, reply)
    return reply


def _what_it_had(request: Request) -> str:
    """A sentence on what the request took over from the probes, which may be the cause."""
    features = {
        "a blank setup": request.setup,
        "a thread": len(request.turns) > 1,
        "a recorded tool call": any(turn.tool_calls for turn in request.turns),
        "a follow-up": request.followups,
    }
    present = [name for name, has in features.items() if has]
    return f"The request had {' and '.join(present)}. " if present else ""


async def _require_tools(retrier: Retrier, request: Request, reply: Reply) -> None:
    """Tools that reach the model make its prompt longer."""
    one_turn = request.model_copy(update={"turns": request.turns[-1:], "followups": ()})
    if one_turn != request:
        reply = await retrier.require_answer(one_turn)
    if reply.input_tokens:
        without = await retrier.require_answer(one_turn.model_copy(update={"tools": ()}))
        if without.input_tokens == reply.input_tokens:
            raise InputError(
                f"{retrier.name} drops the harness's tools, because its chat template has none.\n"
                "Start llama-server with a --chat-template-file that lists tools, or take them "
                "out of the harness. No probe was sent."
            )


def has_scorer(endpoint: Endpoint) -> bool:
    """Whether the system grades its own replies."""
    find = getattr(_module(endpoint), "has_scorer", None)
    return bool(find and find(endpoint))


def concurrency(endpoint: Endpoint) -> int:
    """The user's limit if one is given, else the provider's own, else the default."""
    limit = endpoint.limits.concurrency
    if "concurrency" in endpoint.limits.model_fields_set:
        return limit
    return getattr(_module(endpoint), "CONCURRENCY", limit)


@asynccontextmanager
async def connected(endpoint: Endpoint, notify: Notify) -> AsyncIterator[Retrier]:
    model = _module(endpoint).connect(endpoint)
    try:
        yield Retrier(endpoint, model, notify)
    finally:
        await model.aclose()


def _module(endpoint: Endpoint) -> ProviderModule:
    try:
        return cast(ProviderModule, import_module(PROVIDERS[endpoint.provider]))
    except ModuleNotFoundError as error:
        package = f".[{endpoint.provider}]" if endpoint.provider in ("local", "inspect") else "."
        raise InputError(
            f'The provider "{endpoint.provider}" needs {error.name}, which is not installed.\n'
            f"In evalgap's checkout, run `pip install '{package}'`."
        ) from None
