"""The production request, taken apart, and the change that switches some of its parts off."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from evalgap.fixes.changes import Change
from evalgap.fixes.styles import STYLES
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Request, Sampling
from evalgap.spec.explanation import Part
from evalgap.spec.wording import Wording

_WRAPPED_FROM = 60
"""Characters. A shorter line that stops in mid-sentence was not wrapped, but is a list's item."""


def parts_of(audit: Audit, requests: Sequence[Request]) -> list[Part]:
    """All that could be changed in these production requests, single words apart.

    A setting counts where the benchmark's differs, since that is the value it is changed to.
    """
    production, benchmark = audit.harness.production, audit.harness.eval
    tools = dict.fromkeys(tool.name for request in requests for tool in request.tools)
    settings = [
        name
        for name in Sampling.model_fields
        if getattr(production, name) != getattr(benchmark, name)
    ]
    return [
        *prompt_parts(production.system_prompt or ""),
        *(Part(kind="tool", name=name) for name in tools),
        *(Part(kind="setting", name=name) for name in settings),
        Part(kind="thread"),
        Part(kind="frame"),
        *(Part(kind="style", name=name) for name, style in STYLES.items() if style.undo),
    ]


def prompt_parts(prompt: str) -> Iterator[Part]:
    """A part for each line with text. A sentence that is wrapped over several lines stays whole."""
    lines = prompt.split("\n")
    first = 1
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if _runs_on(line.rstrip(), following.lstrip()):
            continue
        if line.strip():
            yield Part(kind="prompt_line", line=first, last_line=number if number > first else None)
        first = number + 1


def _runs_on(line: str, following: str) -> bool:
    return len(line) >= _WRAPPED_FROM and line[-1] not in ".!?:" and following[:1].islower()


def line_numbers(parts: Collection[Part]) -> set[int]:
    return {
        number
        for part in parts
        if part.line
        for number in range(part.line, (part.last_line or part.line) + 1)
    }


def change_of(parts: Collection[Part], audit: Audit, words: Mapping[str, Wording]) -> Change:
    """Each of these parts is taken out, but for the frame, which production lacks and is given.

    `words` holds the word for each tag.
    """

    def names(kind: str) -> frozenset[str]:
        return frozenset(part.name for part in parts if part.kind == kind and part.name)

    kinds = {part.kind for part in parts}
    dropped = line_numbers(parts)
    lines = (audit.harness.production.system_prompt or "").split("\n")
    kept = [line for number, line in enumerate(lines, 1) if number not in dropped]
    return Change(
        system_prompt="\n".join(kept) if dropped else None,
        without_tools=names("tool"),
        settings={name: getattr(audit.harness.eval, name) for name in sorted(names("setting"))},
        without_thread="thread" in kinds,
        framed="frame" in kinds,
        without_styles=names("style"),
        without_words=frozenset(words[part.tag] for part in parts if part.tag),
    )
