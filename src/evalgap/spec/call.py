"""A call: one probe, sent one way, to one system."""

from evalgap.spec.conversation import Request
from evalgap.spec.ladder import Rung
from evalgap.spec.record import Record


class Call(Record):
    system: str
    workload: str
    probe: str
    rung: Rung
    repeat: int
    request: Request
    same_as: Rung | None = None
    """The rung that sends this very request. Its reply is copied and nothing is sent."""
    kept_under: Rung | None = None
    """Set where the request is also production's, whose key must not depend on the ladder."""
    cluster: str | None = None
    frame_pair: str | None = None
    """The id of the frame pair that wraps the task on this rung."""
    paraphrase: int | None = None
    """Which of the probe's paraphrases this rung sends, from 0."""
    lists_choices: bool = False
    """Whether the request shows lettered choices, so that a letter is an answer."""

    @property
    def key(self) -> str:
        """Names the reply in the journal. Calls that share a reply share a key."""
        rung = self.kept_under or self.same_as or self.rung
        return f"{self.system}/{self.probe}/{rung}/{self.repeat}"
