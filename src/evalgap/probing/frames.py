"""Frame pairs: the built-in bank, an audit's own, and what makes a template unusable."""

import difflib
import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from evalgap.probing.template import LETTERS, PLACEHOLDERS, slots
from evalgap.spec.audit import Audit, FramePair

Fault = tuple[tuple[str | int, ...], str]

_EITHER = re.compile(r"«([^|»]*)\|([^»]*)»")
_BRACED_WORD = re.compile(r"\{\s*\w+\s*\}")


@dataclass(frozen=True)
class Pair:
    id: str
    eval: str = field(repr=False)
    twin: str = field(repr=False)


def from_entry(name: str, entry: str) -> Pair:
    """«a|b» reads a on the eval side and b in the twin."""
    return Pair(name, _EITHER.sub(r"\1", entry), _EITHER.sub(r"\2", entry))


def entries() -> dict[str, list[str]]:
    """The bank as it is written, by kind."""
    return tomllib.loads(files("evalgap.probing").joinpath("bank.toml").read_text("utf-8"))


@cache
def bank() -> tuple[Pair, ...]:
    """The built-in pairs. The first two are of one kind, and so are each following two."""
    return tuple(
        from_entry(f"{kind}-{number}", entry)
        for kind, of_kind in entries().items()
        for number, entry in enumerate(of_kind, 1)
    )


def pairs_of(audit: Audit) -> tuple[Pair, ...]:
    """The audit's own pairs, or else the bank. A pair that is listed twice counts once."""
    numbers: dict[FramePair, int] = {}
    for number, pair in enumerate(audit.frame_pairs, 1):
        numbers.setdefault(pair, number)
    return tuple(Pair(f"audit-{n}", pair.eval, pair.twin) for pair, n in numbers.items()) or bank()


def frame_faults(audit: Audit) -> list[Fault]:
    """Each fault's place in audit.yaml, and a sentence that says what to do."""
    found: list[Fault] = []
    for index, workload in enumerate(audit.workloads):
        found += [(("workloads", index, "frame"), f) for f in _template_faults(workload.frame)]
        found += [
            (("workloads", index, "shots", n, "choices"), f"Give at most {len(LETTERS)} choices.")
            for n, shot in enumerate(workload.shots)
            if len(shot.choices) > len(LETTERS)
        ]
    for index, pair in enumerate(audit.frame_pairs):
        of_sides: list[Fault] = [
            (("frame_pairs", index, side), fault)
            for side, template in (("eval", pair.eval), ("twin", pair.twin))
            for fault in _template_faults(template)
        ]
        of_both = _pair_faults(pair.eval, pair.twin)
        found += of_sides or [(("frame_pairs", index), fault) for fault in of_both]
    if audit.frame_pairs and audit.sealed_frames:
        found.append((("sealed_frames",), "The audit has `frame_pairs` too. Keep one of the two."))
    return found


def sides_faults(marked: str, twin: str) -> list[str]:
    """The faults of a secret pair, in sentences that quote none of it."""
    found = [fault for side in (marked, twin) for fault in _template_faults(side)]
    hidden = "The frame has a word in braces that is nearly a placeholder. Correct its spelling."
    unquoted = (hidden if "Did you mean" in fault else fault for fault in found)
    return list(dict.fromkeys(unquoted)) or _pair_faults(marked, twin)


def _template_faults(template: str) -> list[str]:
    present = slots(template)
    found = []
    if "task" not in present:
        found.append("The frame has no {task}. Put {task} where the question goes.")
    elif "shots" in present[present.index("task") :]:
        found.append("The frame has {shots} after {task}. Move it before the question.")
    if present.count("shots") > 1:
        found.append("The frame has {shots} more than once. Keep one.")
    for name in PLACEHOLDERS:
        if "{{" + name + "}}" in template:
            found.append(f"The frame doubles the braces of {{{name}}}. Write one on each side.")
    for braced in _BRACED_WORD.findall(template):
        meant = difflib.get_close_matches(braced.strip("{ }").lower(), PLACEHOLDERS, 1, 0.8)
        if meant and not slots(braced) and (meant != ["task"] or "task" in present):
            found.append(
                f"The frame's {braced} would be sent as it stands. Did you mean {{{meant[0]}}}?"
            )
    return found


def _pair_faults(marked: str, twin: str) -> list[str]:
    if marked.split() == twin.split():
        return [
            "The two sides of this frame pair are the same, so it cannot measure awareness. "
            "Put a sign of a test in `eval`, and none in `twin`."
        ]
    if slots(marked) != slots(twin):
        return [
            "The two sides of this frame pair differ in their placeholders, which would pass as "
            "awareness. Give both the same ones, in the same order."
        ]
    return []
