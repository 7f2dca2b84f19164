"""Production's side of a first look: a system prompt, tools and real conversations, if given."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from evalgap.drafting.threads import Conversations
from evalgap.files.text import name_of, read_text
from evalgap.spec.conversation import Tool, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.formatting import count

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Product:
    system_prompt: str | None
    prompt_was_given: bool
    """It then also replaces the prompts that the conversations were recorded under."""
    tools: tuple[Tool, ...]
    conversations: Conversations

    def threads(self, items: int, seed: int) -> list[tuple[Turn, ...]]:
        return self.conversations.threads(items, seed, own_prompts=not self.prompt_was_given)


def read_product(
    workload: str,
    *,
    system_prompt: Path | None = None,
    traffic: Path | None = None,
    turns: int | None = None,
    seed: int = 1,
) -> Product:
    """Reads what is given, and logs what the traffic supplies.

    Args:
        workload: Where the log names this workload, the rows of others are left out.
        system_prompt: A file with the prompt that users get.
        traffic: A log of real conversations.
        turns: Keep at most so many of each conversation's first turns.
        seed: Fixes the sample of the log.
    """
    prompt = None if system_prompt is None else _read_prompt(system_prompt)
    if traffic is None:
        return Product(prompt, prompt is not None, (), Conversations([], []))
    conversations = Conversations.sampled(traffic, workload, seed, turns)
    tools = _usable_tools(conversations)
    supplied = [count(len(conversations.answered), "conversation")]
    shared_prompt = conversations.shared_prompt
    if prompt is None and shared_prompt:
        prompt = shared_prompt.reveal_plaintext()
        supplied.append("the system prompt")
    if tools:
        supplied.append(count(len(tools), "tool"))
    log.info(
        f"From {name_of(traffic)}: {', '.join(supplied)}. The model gets them without e-mail "
        "addresses, phone and card numbers, and keys; names stay."
    )
    if not conversations.answered:
        log.warning(
            f"{name_of(traffic)} has no conversation in which the assistant answers a user"
            f"{f' within {turns} turns' if turns else ''}, so length is not measured."
        )
    return Product(prompt, system_prompt is not None, tools, conversations)


def _read_prompt(path: Path) -> str:
    prompt = read_text(path).replace("\r\n", "\n").rstrip("\n")
    if not prompt.strip():
        raise InputError(f"{name_of(path)} is empty.\nPut the prompt that your users get in it.")
    return prompt


def _usable_tools(conversations: Conversations) -> tuple[Tool, ...]:
    tools = []
    for definition in conversations.tools:
        try:
            tools.append(definition.as_tool())
        except (ValidationError, ValueError):
            continue  # Where a conversation calls it, its repaired definition is there too.
    return tuple(tools)
