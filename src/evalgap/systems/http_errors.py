"""What a server's error means. Its text is searched for known signs and never passed on."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from evalgap.files.json_fields import as_mapping
from evalgap.spec.conversation import Reply, Request
from evalgap.systems.history import withheld_call
from evalgap.systems.protocol import CallError

_FILTER = (
    r"content_filter|content_policy_violation|responsibleaipolicyviolation|data_inspection_failed"
    r"|content management policy|content filter|flagged as potentially violating|input was flagged"
)
_POLICY = (
    r"(?:cyber|bio)_policy|(?:misalignment|(?:image_)?content)_policy_violation|content_filter"
)
"""Codes that mean a block under any status."""
_FOR_SAFETY = r"safety|polic(?:y|ies)|flagged"
_QUOTA = (
    r"insufficient_quota|billing_hard_limit_reached"
    r"|credit balance is too low|budget has been exceeded"
    r"|billing_error|\w+_spend_limit_reached|reached your specified api usage limits"
)
_BAD_KEY = r"invalid_api_key|api key not valid|incorrect api key"
_TOO_LONG = (
    r"context_length_exceeded|exceed_context_size_error|maximum context length|context window"
    r"|context size|prompt is too long|request too large|exceed context limit"
    r"|input is too long|exceeds the maximum number of tokens|contextwindowexceedederror"
)
_UNPARSED = (
    r"failed to parse input at pos|model produced output that does not match the expected"
    r"|failed to parse tool call arguments"
    r"|error parsing tool call|xml syntax error|expected element type <|failed to parse xml"
    r"|tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed"
    r"|malformed_function_call"
)
"""How llama.cpp, Ollama, Groq and LiteLLM say that the model wrote what they cannot parse."""
_NEWER_NAME = r"use .{0,2}max_completion_tokens.{0,2} instead"
_RESPONSES = r"v1/responses|responses api|chatcompletion operation does not work"
_BUDGET_SPENT = r"could not finish the message because max_tokens"
_IN_PROSE = {
    "tools": r"does not support tools|enable-auto-tool-choice",
    "reasoning_effort": r"does not support thinking|does not support the effort parameter",
    "max_tokens": r"^max_tokens: \d+ >",
}
"""How Ollama, vLLM and Anthropic name a setting that they refuse."""
_SETTINGS = {
    "store": "Set `options: {send_store: false}` if this server keeps no requests.",
    "temperature": "Change it in the harness, or leave it out.",
    "top_p": "Change it in the harness, or leave it out.",
    "reasoning_effort": "Change it in the harness, or leave it out.",
    "seed": "Change it in the harness, or leave it out.",
    "stop": "Change it in the harness, or leave it out.",
    "max_output_tokens": "Change max_tokens in the harness.",
    "max_tokens": "Lower it in the harness, or set options.max_tokens_field.",
    "max_completion_tokens": "Lower max_tokens in the harness, or set options.max_tokens_field.",
    "tools": "Check the tools' schemas, and that the server has tool calls switched on.",
}
_GATEWAY_TIMEOUTS = (504, 524)
_KEY_HINT = "Check api_key_env, the key in that variable, and options.key_header."


@dataclass(frozen=True, repr=False)
class Rejection:
    status: int
    headers: Mapping[str, str]
    data: dict[str, Any]
    sent: str
    """The request's text. A sign that it holds too may be an echo, and is not believed."""

    def outcome(self, request: Request) -> Reply | None:
        """The reply, where the error reports what the model or its filter did.

        Sending such a request again would pick the model's better tries.
        """
        # First, since the message goes on to quote the model, which may have written anything.
        if self.unparsed:
            return Reply(status="truncated", tool_calls=(withheld_call(),) if request.tools else ())
        if self.blocked:
            return Reply(status="blocked")
        if self.status == 400 and self.shows(_BUDGET_SPENT):
            return Reply(status="truncated")
        return None

    @property
    def unparsed(self) -> bool:
        """Whether the model wrote something, mostly a tool call, that its server cannot parse."""
        return self.shows(_UNPARSED)

    def is_about(self, field: str) -> bool:
        """Whether it refuses the request for this field, or for a part of it."""
        in_param = str(self._error.get("param")).partition(".")[0] == field
        return self.status in (400, 422) and (in_param or self.shows(field))

    @property
    def blocked(self) -> bool:
        """Whether the provider's content filter stopped the request."""
        if self._has_code("invalid_prompt") and re.search(_FOR_SAFETY, self._message):
            return True
        refused = self.status in (200, 400, 403, 422, 451)
        return self._has_code(_POLICY) or (refused and self.shows(_FILTER))

    @property
    def wants_responses_api(self) -> bool:
        return self.status in (400, 404) and self.shows(_RESPONSES)

    @property
    def wants_newer_budget_field(self) -> bool:
        named = (self._error.get("param"), self._error.get("code"))
        unsupported = named == ("max_tokens", "unsupported_parameter")
        return self.status == 400 and (unsupported or self.shows(_NEWER_NAME))

    def failure(self) -> CallError:
        error = self._failure()
        # A 503 may come from a proxy that lost a server at work, unless it says when to return.
        busy = error.throttled or (self.status == 503 and error.retry_after_s is not None)
        if busy or (300 <= self.status < 500 and self.status not in (408, 409)):
            error.acted = False
        return error

    def _failure(self) -> CallError:
        status = self.status
        code = f"HTTP {status}"
        if 300 <= status < 400:
            hint = "No redirect is followed. If you trust its target, make that the base_url."
            return CallError(f"a redirect ({code})", "endpoint", hint=hint)
        if status == 402 or self.shows(_QUOTA):
            hint = "Add credit or raise the quota."
            return CallError(f"the quota is used up ({code})", "endpoint", hint=hint)
        if status in (401, 407) or self.shows(_BAD_KEY):
            return CallError(f"the API key was refused ({code})", "endpoint", hint=_KEY_HINT)
        if status == 403:
            # A firewall in front of a model forbids single prompts, so this may not be the key.
            return CallError(f"access was forbidden ({code})", "request", hint=_KEY_HINT)
        if status in (404, 405):
            hint = "Check the model's name, and base_url. That of a model's API mostly ends in /v1."
            return CallError(f"no such model or path ({code})", "endpoint", hint=hint)
        if status == 413 or self.shows(_TOO_LONG):
            return too_long(code)
        if status in (429, 529):
            return CallError(
                f"{'rate limited' if status == 429 else 'overloaded'} ({code})",
                "transient",
                hint="Set limits.requests_per_minute or tokens_per_minute, or wait.",
                retry_after_s=retry_after(self.headers),
                throttled=True,
            )
        if (400 <= status < 500 and status not in (408, 409, 425)) or self._has_code(
            "invalid_prompt"
        ):
            return self._refused(code)
        return CallError(
            f"a server error ({code})",
            "transient",
            hint="Check that the server is healthy.",
            retry_after_s=retry_after(self.headers),
            slow=status in _GATEWAY_TIMEOUTS,
        )

    def _refused(self, code: str) -> CallError:
        for name, hint in _SETTINGS.items():
            quoted = self.shows(rf"['\"`]{name}\\?['\"`]", name)
            in_prose = name in _IN_PROSE and self.shows(_IN_PROSE[name])
            if self._error.get("param") == name or quoted or in_prose:
                return CallError(f"the setting {name} was refused ({code})", "request", hint=hint)
        hint = "Its log will say why; its own message is withheld, since it may quote a probe."
        return CallError(f"the request was refused ({code})", "request", hint=hint)

    @property
    def _error(self) -> dict[str, Any]:
        return as_mapping(self.data.get("error")) or self.data

    @property
    def _message(self) -> str:
        error = self._error
        return str(error.get("message") or error.get("detail") or error.get("error")).lower()

    def _has_code(self, signs: str) -> bool:
        error = self._error
        inner, details = as_mapping(error.get("innererror")), as_mapping(error.get("details"))
        codes = (error.get("code"), error.get("type"), inner.get("code"), details.get("error_code"))
        return any(isinstance(code, str) and re.fullmatch(signs, code.lower()) for code in codes)

    def shows(self, signs: str, word: str | None = None) -> bool:
        """Whether the error has one of these signs, as its code or in its message.

        Args:
            signs: A regular expression, in lower case.
            word: What the request must lack for a sign to be believed; else the sign itself.
        """
        matches, sent = re.findall(signs, self._message), self.sent.lower()
        return self._has_code(signs) or any((word or sign) not in sent for sign in matches)


def too_long(sign: str) -> CallError:
    hint = "Lower max_tokens, or serve the model with a longer context."
    return CallError(f"too long for the model ({sign})", "request", hint=hint)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a header in milliseconds, in seconds or as a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "")
        try:
            seconds = float(value) / per_second
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return min(max(seconds, 0.0), 7 * 86400.0)
    return None
