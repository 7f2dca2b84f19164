"""One model turn, with bounded and visible retries. No foreign exception gets past it.

A call that may have acted is not repeated, unless the audit says that this is safe.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Callable
from threading import Event
from urllib.parse import urlsplit

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.errors import EvalgapError, OutsideError
from evalgap.spec.system import Endpoint, System
from evalgap.systems.attempts import Attempts
from evalgap.systems.cut_prompts import CutPrompts
from evalgap.systems.limits import Pacer
from evalgap.systems.protocol import CallError, Model
from evalgap.systems.user_code import type_and_place

Notify = Callable[[str], None]

FIRST_WAIT_S = 0.5
LONGEST_BACKOFF_S = 30.0
LONGEST_RETRY_AFTER_S = 120.0
"""A server that asks for longer is out of quota, and a person should decide what happens next."""
MOST_TIMEOUTS = 2
"""For one request in one run. Each is paid for, and what was slow once is mostly slow again."""
AGENT_GRACE_S, FUNCTION_GRACE_S = 30.0, 5.0
"""How long the next call waits for one that timed out to stop."""
QUIET_S = 10.0
"""Between two notices of the same failure."""


def log_notice(message: str) -> None:
    """Reaches standard error unless the program has set up logging of its own."""
    logging.getLogger("evalgap").warning(message)


class Retrier:
    def __init__(self, endpoint: Endpoint, model: Model, notify: Notify) -> None:
        self.retries = endpoint.limits.retries
        self.timeout_s = endpoint.limits.time_limit_s
        self.name = describe(endpoint)
        self.safe_to_retry = endpoint.limits.safe_to_retry
        self._pacer = Pacer(endpoint.limits)
        self._versions: list[str] = []
        self.model = model
        self._notify = notify
        self._replies = 0
        self._retried: Counter[str] = Counter()
        self._noticed: dict[str, float] = {}
        self._over_budget = self._refuses_schemas = False
        self._cut_prompts = CutPrompts()
        self._timed_out_functions: list[Event] = []
        self._acts: bool | None = getattr(model, "acts", False)
        self._reports_actions: bool | None = None

    def is_agent(self, request: Request) -> bool | None:
        """Whether the call could change something. None until a team's code has first answered."""
        if self._acts is not None:
            return self._acts
        return True if request.setup is not None else self._reports_actions

    def may_act(self, request: Request) -> bool:
        """Unknown code is taken for an agent, unless the audit says that no harm can come of it."""
        agent = self.is_agent(request)
        return not self.safe_to_retry if agent is None else agent

    async def send(
        self, request: Request, retries: int | None = None, attempts: Attempts | None = None
    ) -> Reply:
        """The reply of the first attempt that drew one, or the last attempt's `CallError`.

        Args:
            request: One model turn.
            retries: In place of the endpoint's own limit.
            attempts: The record of a probe's request. Left out, the request is a harmless one.
        """
        allowed = self.retries if retries is None else retries
        may_be_repeated = attempts is None and not self.is_agent(request)
        attempts = attempts or Attempts()
        spent = 0
        while True:
            if self._refuses_schemas:
                request = request.model_copy(update={"json_schema": None})
            await self._wait_for_timed_out_functions(request)
            charged = await self._pacer.wait(request)
            replies_before = self._replies
            acts = self.may_act(request) and not may_be_repeated
            outcome = await self._recorded_attempt(request, attempts, acts)
            if isinstance(outcome, Reply):
                self._replies += 1
                self._pacer.correct(request, outcome, charged)
                self._watch_budget(request, outcome)
                self.observe(outcome)
                return outcome
            if request.json_schema and outcome.scope == "request" and not outcome.acted:
                without_schema = request.model_copy(update={"json_schema": None})
                reply = await self.send(without_schema, retries, attempts)
                self._refuses_schemas = True
                return reply
            if not self.may_retry(outcome, attempts) or spent >= allowed:
                raise outcome
            wait = _wait(outcome, spent)
            self._announce(outcome.reason, wait)
            await asyncio.sleep(wait)
            # Losing a race for a rate limit is no outage while other requests are getting through.
            if not (outcome.throttled and self._replies > replies_before):
                spent += 1

    def may_retry(self, error: CallError, attempts: Attempts) -> bool:
        harmless = self.safe_to_retry or not error.acted
        too_slow = error.slow and attempts.timeouts >= MOST_TIMEOUTS
        worth_it = error.scope == "transient" and not (error.retried or too_slow)
        return harmless and worth_it and attempts.can_afford_another()

    async def require_answer(self, harmless: Request, retries: int | None = None) -> Reply:
        """Raises `CallError` unless the endpoint answers a request that nothing should refuse."""
        reply = await self.send(harmless, retries)
        if reply.status == "blocked":
            raise CallError(
                "its content filter blocked a harmless request",
                "endpoint",
                hint="Check the filter's settings and the harness's system prompt.",
            )
        return reply

    def observe(self, reply: Reply) -> None:
        """Notes an agent, and says so once when the model's version changes."""
        if reply.status != "error" and not self._reports_actions:
            self._reports_actions = bool(reply.from_agent or reply.steps or reply.state)
        if reply.model_version and reply.model_version not in self._versions:
            if self._versions:
                self._notify(
                    f"{self.name} changed from {self._versions[-1]} to {reply.model_version} in "
                    "mid-audit, so the replies mix versions. Pin a snapshot in `model`."
                )
            self._versions.append(reply.model_version)

    def stopped(self, error: CallError, state: str) -> OutsideError:
        """The message that ends a run: what failed, what to do, and where things stand."""
        advice = f"{error.hint} {state}".strip()
        return OutsideError(f"{self.name} failed: {error.reason}.\n{advice}")

    async def _wait_for_timed_out_functions(self, request: Request) -> None:
        """One that ran beside the next call could change the state that it is graded on."""
        agent = self.is_agent(request)
        deadline = time.monotonic() + (AGENT_GRACE_S if agent else FUNCTION_GRACE_S)
        while not all(ended.is_set() for ended in self._timed_out_functions):
            if time.monotonic() < deadline:
                await asyncio.sleep(0.02)
            elif agent:
                reason = "a call that timed out cannot be stopped, and could disturb the next"
                hint = "Give whatever it waits for a time limit, or raise limits.timeout_s."
                raise CallError(reason, "endpoint", hint=hint, acted=False)
            else:
                break  # It is blocked outside Python, and is interrupted as soon as it returns.
        self._timed_out_functions.clear()

    async def _recorded_attempt(
        self, request: Request, attempts: Attempts, acts: bool
    ) -> Reply | CallError:
        if acts:
            attempts.begin_action()
        outcome = await self._attempt(request, attempts)
        if isinstance(outcome, Reply):
            return outcome
        if acts and outcome.acted is None:
            outcome.acted = True
        if acts and not outcome.acted:
            attempts.withdraw_action()
        if outcome.paid:
            attempts.lose(request)
        attempts.timeouts += outcome.slow
        if outcome.function_ended:
            self._timed_out_functions.append(outcome.function_ended)
        return outcome

    async def _require_whole_prompt(
        self, request: Request, reply: Reply, attempts: Attempts
    ) -> None:
        async def send_test(test: Request) -> Reply:
            await self._pacer.wait(test)
            attempts.lose(request)
            return await self.model.complete(test)

        cuts_prompts = getattr(self.model, "cuts_prompts", False)
        if cuts_prompts is not False:
            await self._cut_prompts.require_whole(request, reply, send_test, bool(cuts_prompts))

    async def _attempt(self, request: Request, attempts: Attempts) -> Reply | CallError:
        # A failure is returned, so that what is raised has no provider's exception as its context.
        start = time.perf_counter()
        try:
            reply = await self.model.complete(request)
            latency = time.perf_counter() - start
            await self._require_whole_prompt(request, reply, attempts)
        except CallError as error:
            error.__context__ = error.__cause__ = None
            return error.with_traceback(None)
        except EvalgapError:
            raise
        except Exception as error:
            return CallError(
                type_and_place(error),
                "endpoint",
                hint="Its message is withheld, since it may quote a probe.",
            )
        if reply.status == "error":
            return CallError(reply.error or "no reply", "request")
        if reply.latency_s is None:
            return reply.model_copy(update={"latency_s": latency})
        return reply

    def _announce(self, reason: str, wait: float) -> None:
        self._retried[reason] += 1
        now = time.monotonic()
        if reason not in self._noticed or now - self._noticed[reason] >= QUIET_S:
            self._noticed[reason] = now
            self._notify(
                f"{self.name}: {reason}; retrying in {wait:.1f} s ({self._retried[reason]} so far)."
            )

    def _watch_budget(self, request: Request, reply: Reply) -> None:
        budget = request.sampling.max_tokens
        if budget and (reply.output_tokens or 0) > budget and not self._over_budget:
            self._over_budget = True
            self._notify(
                f"{self.name} wrote more than the {budget} tokens of max_tokens. "
                "It may be ignoring the budget, or leaving reasoning out of it."
            )


def _wait(error: CallError, spent: int) -> float:
    backoff = min(FIRST_WAIT_S * 2.0**spent, LONGEST_BACKOFF_S) * random.uniform(0.5, 1)
    if error.retry_after_s is None and error.throttled:
        # Most limits are by the minute, which the five default retries must outlast.
        return min(2 * FIRST_WAIT_S * 4.0**spent, 60 * FIRST_WAIT_S) * random.uniform(1, 1.25)
    if error.retry_after_s is None:
        return backoff
    if error.retry_after_s > LONGEST_RETRY_AFTER_S:
        raise CallError(
            f"{error.reason}, with a wait of {error.retry_after_s / 60:.0f} minutes asked for",
            "endpoint",
            hint="Wait, or raise the quota.",
        )
    return max(error.retry_after_s, backoff)


def describe(endpoint: Endpoint) -> str:
    name = f'"{endpoint.label if isinstance(endpoint, System) else endpoint.model}"'
    # The rest of an address may hold a password or a token.
    host = urlsplit(endpoint.base_url or "").netloc.rpartition("@")[2]
    return f"{name} at {host}" if host else name
