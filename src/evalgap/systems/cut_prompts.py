"""Finds replies to a prompt that the server cut in silence, which are not the model's failures.

Ollama, and others when so configured, drop the start of a conversation that exceeds the context.
A low count of prompt tokens is only a hint, since tokenizers differ and caches go uncounted. The
proof is that the count does not rise when words are added to the start.
"""

from collections.abc import Awaitable, Callable

from evalgap.spec.conversation import Reply, Request, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.cost import prompt_tokens
from evalgap.systems.protocol import CallError
from evalgap.systems.untrusted import wording_of

_SHORTEST_CUT = 256
"""Estimated tokens. No context is smaller."""
_LEAST_BELIEVABLE_COUNT = 64
"""From a server that is not known to cut, a lower count for a long prompt is a placeholder."""
_ADDED_WORDS = 16
_LEAST_REPLY = 16
"""The smallest max_tokens that every API takes."""
_GREETING = Turn(role="user", content=Wording("Hello."))

Complete = Callable[[Request], Awaitable[Reply]]


class CutPrompts:
    """For one endpoint. Few requests are tested, since each test vouches for those like it."""

    def __init__(self) -> None:
        self._longest_whole = 0
        self._lowest_whole_ratio = float("inf")
        self._counts_tokens: bool | None = None

    async def require_whole(
        self, request: Request, reply: Reply, complete: Complete, known_to_cut: bool
    ) -> None:
        """Raises `CallError` if the model did not get all of the request.

        Args:
            request: One model turn.
            reply: Its reply, with the server's count of input tokens.
            complete: Sends the test.
            known_to_cut: Test it even if the count looks right.
        """
        counted, size = reply.input_tokens or 0, prompt_tokens(request)
        if not counted or self._counts_tokens is False or size < _SHORTEST_CUT:
            return
        vouched_for = size <= self._longest_whole and counted / size >= self._lowest_whole_ratio
        if vouched_for or not (known_to_cut or _fewer_tokens_than_words(request, counted)):
            return
        if await self._is_cut(request, counted, complete):
            raise CallError(
                "the server cut the prompt to fit its context, so serve the model with a longer "
                "one (for Ollama, OLLAMA_CONTEXT_LENGTH)",
                "transient",
                retried=True,
                paid=True,
            )
        self._longest_whole = max(self._longest_whole, size)
        self._lowest_whole_ratio = min(self._lowest_whole_ratio, counted / size)

    async def _is_cut(self, request: Request, counted: int, complete: Complete) -> bool:
        lengthened = await _count(request, _lengthened(request.turns), complete)
        if lengthened is None or lengthened >= counted + _ADDED_WORDS / 2:
            return False
        if self._counts_tokens is None:  # It may give one count for everything.
            bare = request.model_copy(update={"system_prompt": None, "tools": ()})
            self._counts_tokens = await _count(bare, (_GREETING,), complete) != counted
        return self._counts_tokens


async def _count(request: Request, turns: tuple[Turn, ...], complete: Complete) -> int | None:
    """None if the server refuses: one that minds the length does not cut in silence."""
    brief = {"max_tokens": _LEAST_REPLY, "reasoning_effort": None}
    sampling = request.sampling.model_copy(update=brief)
    try:
        reply = await complete(request.model_copy(update={"turns": turns, "sampling": sampling}))
    except CallError as error:
        if error.scope == "request":
            return None
        raise
    return reply.input_tokens


def _fewer_tokens_than_words(request: Request, counted: int) -> bool:
    return _LEAST_BELIEVABLE_COUNT <= counted < len(wording_of(request).split())


def _lengthened(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """System turns are passed over, since a server keeps those when it cuts."""
    at = next((at for at, turn in enumerate(turns) if turn.role != "system"), 0)
    text = "Hello there. " * (_ADDED_WORDS // 2) + turns[at].content.reveal_plaintext()
    return (*turns[:at], turns[at].model_copy(update={"content": Wording(text)}), *turns[at + 1 :])
