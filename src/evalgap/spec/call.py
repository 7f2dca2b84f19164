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
    cluster: str | None = None
    frame_pair: str | None = None
    """The id of the frame pair that wraps the task on this rung."""
    lists_choices: bool = False
    """Whether the request shows lettered choices, so that a letter is an answer."""

    @property
    def key(self) -> str:
        """Names the reply in the journal. Calls that share a reply share a key."""
        return f"{self.system}/{self.probe}/{self.same_as or self.rung}/{self.repeat}"
