"""A sequential audit's waves: what the draw registers, and where each workload stopped."""

from typing import Literal

from pydantic import ConfigDict, Field

from evalgap.spec.base import Record
from evalgap.spec.parts import workload_of

LARGEST_FIRST_WAVE = 128

_MOST_LOOKS = 8
_SMALLEST_WAVE = 16

StopReason = Literal["pass", "fail", "futile", "largest", "pool"]
_REASONS: dict[StopReason, str] = {
    "pass": "every threshold was met",
    "fail": "a threshold was clearly missed",
    "futile": "the remaining probes were unlikely to bring it within its threshold",
    "largest": "no more were allowed",
    "pool": "the pool ran short. Add {lacking} with `evalgap probes add`, and {again}",
}


def looks_of(most: int) -> tuple[int, ...]:
    """How many probes have gone out by each look, in a workload that may take `most`.

    The first wave is small, so that a glaring gap costs little however large `most` is. The looks
    then lie evenly on the scale of the standard error's inverse.
    """
    first = min(max(most // 5, 2 * _SMALLEST_WAVE), LARGEST_FIRST_WAVE)
    waves = min((most - first) // _SMALLEST_WAVE, _MOST_LOOKS - 1)
    if waves < 1:
        return (most,)
    step = (most**0.5 - first**0.5) / waves
    return tuple(round((first**0.5 + step * wave) ** 2) for wave in range(waves + 1))


class Boundaries(Record):
    """Of one workload. An unknown field is passed over, as in all that the ledger holds."""

    model_config = ConfigDict(extra="ignore")

    looks: tuple[int, ...]
    critical: float
    """The z that a pass needs, at any look."""
    inflation: float
    """`critical` over a single look's. Every interval is widened by this factor."""
    futility: tuple[float, ...]
    """For each look, the z below which `critical` is out of reach."""
    first_pass: int = Field(default=1, exclude_if=lambda number: number == 1)
    """The first look that may stop for a pass. Those before it are only there to catch a gap."""
    ladder: int
    """How many probes of the first wave get the whole ladder."""
    ladder_if_open: int
    """How many get it in all, where there is something to diagnose."""


class Stop(Record):
    model_config = ConfigDict(extra="ignore")

    reason: StopReason
    look: int
    """From 1."""
    diagnosed: bool
    """Whether the ladder went to more probes afterwards."""
    lacking: int = 0
    """Where the pool ran short: how many more probes it needed to go on to the last look."""
    lacking_kind: str = Field(default="", exclude_if=lambda kind: not kind)
    """To follow "probes", where not just any will do: "to refuse"."""
    rests_on: str = Field(default="", exclude_if=lambda digest: not digest)
    """A hash of what decided the scores at this look. When that changes, it looks again."""


class Waves(Record):
    """By part of the draw, which is a workload unless that has two kinds of probe."""

    boundaries: dict[str, Boundaries]
    stops: dict[str, Stop] = Field(default={})
    released: int = 1
    """How many waves have gone out."""
    sent: dict[str, tuple[int, ...]] = Field(default={}, exclude_if=lambda sent: not sent)
    """How many probes had gone out by each look. Empty in a draw that has no parts."""

    @property
    def running(self) -> list[str]:
        return [key for key in self.boundaries if key not in self.stops]

    def sizes(self, key: str) -> tuple[int, ...]:
        """How many of the part's probes had gone out by each of its looks so far."""
        if self.sent:
            return self.sent[key]
        looks = self.stops[key].look if key in self.stops else self.released
        return self.boundaries[key].looks[:looks]

    def look(self, key: str) -> int:
        """The number of the part's latest look, from 1."""
        return len(self.sizes(key))

    def of_workload(self, workload: str) -> list[str]:
        return [key for key in self.boundaries if workload_of(key) == workload]

    def sentence(self, key: str, look: int = 0) -> str:
        """When and why the part stopped; or, while it runs, what this look found."""
        looks, stop = self.boundaries[key].looks, self.stops.get(key)
        look = stop.look if stop else look or self.look(key)
        sent = self.sizes(key)[look - 1]
        when = f"look {look} of {len(looks)}, after {sent:,} of {looks[-1]:,} probes"
        if not stop:
            return f"Not settled at {when}."
        reason = _REASONS[stop.reason].format(
            lacking=f"{stop.lacking:,} probes {stop.lacking_kind}".rstrip(),
            again="run the audit again" if self.sent else "draw again with another `seed`",
        )
        return f"Stopped at {when}: {reason}."
