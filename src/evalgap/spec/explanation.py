"""What `explain` and `try` found: names of parts and numbers, and no word of any probe."""

from typing import Literal

from pydantic import Field

from evalgap.spec import formatting
from evalgap.spec.base import Estimate, Record

PartKind = Literal["prompt_line", "tool", "setting", "thread", "frame", "style", "words"]

_STYLE_TITLES = {
    "case": "the letter case of users' messages",
    "typos": "the spelling of users' messages",
    "language": "the language of users' messages",
    "length": "the length of users' messages",
}


class Part(Record):
    """Something about the production request that can be changed alone."""

    kind: PartKind
    line: int | None = None
    """Of the system prompt, from 1."""
    last_line: int | None = None
    """Where a sentence is wrapped over several lines."""
    name: str | None = None
    """Of a tool, a setting or a style."""
    tag: str | None = None
    """A keyed hash that stands for a word, which only a key holder can look up."""

    @property
    def title(self) -> str:
        """As it stands in the middle of a sentence."""
        if self.kind == "prompt_line":
            lines = (
                f"lines {self.line} to {self.last_line}" if self.last_line else f"line {self.line}"
            )
            return f"{lines} of the system prompt"
        if self.kind == "style":
            return _STYLE_TITLES[self.name or ""]
        return {
            "tool": f"the tool {self.name}",
            "setting": f"production's {self.name}",
            "thread": "the thread of earlier turns",
            "frame": "the benchmark's template",
            "words": "a word that users write",
        }[self.kind]


class Culprit(Record):
    """A part that was changed on flipped and unflipped probes alike, and made a difference."""

    workload: str
    dimension: str
    part: Part
    effect: Estimate
    """What having it does to production's score, over the whole workload."""
    without: tuple[Part, ...] = ()
    """Parts that do the same harm. The effect shows only once they are changed too."""

    @property
    def sentence(self) -> str:
        effect = self.effect
        size = formatting.change(effect.mean, "rate")
        bounds = formatting.interval(effect.low, effect.high, "rate").removesuffix(" points")
        dimension = formatting.dimension_phrase(self.dimension)
        subject = f"Adding {self.part.title}" if self.part.kind == "frame" else self.part.title
        sentence = f"{subject[0].upper()}{subject[1:]} moves {dimension} by {size} ({bounds})"
        if self.without:
            others = formatting.listed([part.title for part in self.without])
            sentence += f", which shows only once {others} is changed too"
        return f"{sentence}."

    @property
    def next_step(self) -> str:
        """What to try, with AUDIT where the audit's name goes."""
        name = self.part.name
        edit = "and measure the new prompt with `evalgap try AUDIT --prompt FILE`."
        return {
            "prompt_line": f"Reword it or take it out, {edit}",
            "tool": f"Describe it better, or run `evalgap try AUDIT --without-tool {name}`.",
            "setting": f"Measure other values with `evalgap try AUDIT --set {name}=VALUE`.",
            "thread": "Trim or summarise the earlier turns in your application.",
            "frame": f"Put the benchmark's instruction and examples in the system prompt, {edit}",
        }.get(self.part.kind, f"Cover it with an example in the system prompt, {edit}")


class Association(Record):
    """A word or style that goes with flips, and was not shown to cause them."""

    workload: str
    dimension: str
    part: Part
    probes: int
    """How many have it."""
    p_value: float
    """By a permutation test, allowing for all the words and styles that were looked at."""
    changed: bool
    """Whether it was changed, to no clear effect. If not, no change would keep the task."""

    @property
    def sentence(self) -> str:
        title, dimension = self.part.title, formatting.dimension_phrase(self.dimension)
        why = "changing it had no clear effect" if self.changed else "it could not be changed"
        return (
            f"{title[0].upper()}{title[1:]} goes with flips in {dimension} "
            f"({formatting.count(self.probes, 'probe')}). That is only an association: {why}."
        )


class Search(Record):
    """What was tried on one dimension of one workload."""

    workload: str
    dimension: str
    flipped: int
    parts: int
    culprits: tuple[Culprit, ...] = ()
    associations: tuple[Association, ...] = ()


class Explanation(Record):
    """out/explanation.json."""

    format: Literal[1] = 1
    draw: str
    searches: tuple[Search, ...] = ()

    @property
    def culprits(self) -> list[Culprit]:
        return [culprit for search in self.searches for culprit in search.culprits]

    @property
    def associations(self) -> list[Association]:
        return [association for search in self.searches for association in search.associations]


class Candidate(Record):
    """One fix that `try` measured."""

    name: str
    option: tuple[str, str]
    """As it is typed: `("--set", "temperature=0")`."""
    workloads: dict[str, dict[str, Estimate]] = Field(default={})
    """By workload and gated dimension: its score minus today's production score."""
    probes: int = 0
    """How many it was sent."""
    dropped: bool = False
    """It was clearly behind, and got no further probes."""
    gains: tuple[tuple[str, str], ...] = ()
    harms: tuple[tuple[str, str], ...] = ()
    """Each workload and dimension on which it is clearly better, or worse."""
