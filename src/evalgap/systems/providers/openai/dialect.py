"""What one OpenAI-compatible server wants beyond the protocol, learnt from its refusals.

A refused request costs nothing, and a host's name says little behind a gateway. So a request first
goes out in the usual form, and again at once in the form that the server asks for.
"""

from dataclasses import dataclass, replace

from evalgap.systems.http_errors import Rejection

_REASONING_BACK = r"must be passed back|missing .?reasoning_content|reasoning_content is missing"
_NINE_CHARACTERS = r"with a length of 9|alphanumeric strings with length 9"
_USER_AFTER_TOOL = r"unexpected role .{1,2}user.{1,2} after role .{1,2}tool"


@dataclass(frozen=True)
class Dialect:
    budget_field: str = "max_tokens"
    """A server that dislikes the older name says so; one that lacks the newer ignores it."""
    budget_field_chosen: bool = False
    """The audit names the field, so it stays."""
    reasoning_field: str | None = None
    """Where the server has put its reasoning, which goes back there with the tool calls."""
    reasoning_on_every_turn: bool = False
    """DeepSeek and Kimi refuse an assistant's turn that has no reasoning_content."""
    short_ids: bool = False
    """Mistral's call ids are nine letters and digits."""
    acknowledged_results: bool = False
    """Mistral takes no user's turn straight after a tool's result."""
    summaries: bool = True
    """Responses gives none to an unverified organisation, or for a model that does not reason."""

    def after_chat(self, rejection: Rejection) -> "Dialect":
        """The dialect that this refusal asks for, which may be the same."""
        if rejection.wants_newer_budget_field and not self.budget_field_chosen:
            return replace(self, budget_field="max_completion_tokens")
        if rejection.is_about("reasoning_content") and rejection.shows(_REASONING_BACK):
            return replace(self, reasoning_on_every_turn=True)
        if rejection.shows(_NINE_CHARACTERS):
            return replace(self, short_ids=True)
        if rejection.shows(_USER_AFTER_TOOL):
            return replace(self, acknowledged_results=True)
        return self

    def after_responses(self, rejection: Rejection) -> "Dialect":
        """The same, for a refusal on the Responses API."""
        if rejection.is_about("reasoning") or rejection.is_about("summary"):
            return replace(self, summaries=False)
        return self
