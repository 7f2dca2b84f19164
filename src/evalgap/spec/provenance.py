"""Where a draw's probes, threads and frames came from, as counts and ids."""

from pydantic import Field

from evalgap.spec.record import Record
from evalgap.spec.trajectory import EditKind, counted_edits


class Replayed(Record):
    probes: int
    trajectories: int
    edits: dict[EditKind, int]
    """Over the trajectories, each counted once."""

    @property
    def edits_in_words(self) -> str:
        return counted_edits(self.edits)


class Provenance(Record):
    drafted: dict[str, int] = Field(default={})
    """Drawn probes by the model that drafted them."""
    unsolved: int = 0
    """Drafted probes whose wordings were compared with the original, not checked by solving."""
    audited_drafters: tuple[str, ...] = ()
    """The drafting models that are under audit too."""
    replayed: Replayed | None = None
    sealed_frames: tuple[str, ...] = ()
    """The ids of the registry's frame pairs that wrapped a probe."""
    held_out_draws: dict[str, tuple[str, ...]] = Field(default={})
    """By workload, the audit of each held-out draw that the ledger holds, through this draw."""
