"""The trajectories and sealed frame pairs that a draw's probes are sent with."""

from collections.abc import Sequence

from evalgap.probing.frames import Pair
from evalgap.probing.ladder import Staging
from evalgap.registry.store import Vault
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.frames import SealedPair
from evalgap.spec.probe import Probe
from evalgap.spec.trajectory import Trajectory


def pinned_staging(vault: Vault, draw: Draw) -> Staging:
    """As it was when the uses were spent, whatever was added or retired since."""
    if not draw.items:
        return Staging()
    return Staging(vault.open_items("trajectory", Trajectory, draw), sealed_pairs(vault, draw))


def current_staging(vault: Vault, audit: Audit, probes: Sequence[Probe]) -> Staging:
    """What a draw of these probes would pin now."""
    named = sorted({probe.trajectory for probe in probes if probe.trajectory})
    return Staging(
        vault.open_items("trajectory", Trajectory, named) if named else {},
        sealed_pairs(vault, None) if audit.sealed_frames else (),
    )


def sealed_pairs(vault: Vault, which: Draw | Sequence[str] | None) -> list[Pair]:
    return [
        Pair(name, pair.eval.reveal_plaintext(), pair.twin.reveal_plaintext())
        for name, pair in vault.open_items("frame-pair", SealedPair, which).items()
    ]
