"""What this machine has seen of a registry, kept where no commit can change it.

Signatures show that a chain is consistent, not that it is the right one: anyone who can commit
can cut it short, and a leaver can fork it or start another. So the machine remembers each
registry's records, and which registry it found in each folder. It also remembers the shared
ledger's tip, since a fork need hold no sign of the uses that were counted elsewhere.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_state_path

from evalgap.files.git import home_of
from evalgap.files.write import write_whole
from evalgap.registry.chain import Chain
from evalgap.sealing.encoding import DamageError, parse
from evalgap.spec.base import Record
from evalgap.spec.errors import InputError, OutsideError, RuleError

TRUSTED_VARIABLE = "EVALGAP_TRUSTED_RECORD"


class _Seen(Record):
    format: Literal[1] = 1
    digests: tuple[str, ...]


class KnownRecords:
    def __init__(self, root: Path, chain: Chain) -> None:
        state = user_state_path("evalgap")
        place = _place(root)
        self._private_mark = state / "private" / place
        self._of_place = state / "places" / f"{place}.json"
        self._of_registry = state / "registries" / f"{chain.newest.registry}.json"
        self._chain = chain

    def check(self) -> None:
        """Refuses a replaced or forked chain. An old checkout passes: it may still be read."""
        digests = self._chain.digests
        trusted = os.environ.get(TRUSTED_VARIABLE, "").strip()
        # CI sets the variable for the team's registry, not for an example or a first look.
        is_exempt = self._chain.newest.example or self._private_mark.exists()
        if trusted and trusted not in digests and not is_exempt:
            raise RuleError(
                f"registry/access lacks the record that {TRUSTED_VARIABLE} names.\n"
                "Merge the branch that last changed access. If this is that branch, the records "
                "were replaced: see `git log -- registry/access`."
            )
        for path, problem in (
            (self._of_registry, "differs from the records that this machine has seen"),
            (self._of_place, "is another registry than this machine last saw in this folder"),
        ):
            if any(ours != seen for ours, seen in zip(digests, _recall(path), strict=False)):
                raise RuleError(
                    f"registry/access {problem}.\nSee `git log -- registry/access`. Only if a key "
                    f"holder confirms that this is meant, delete {path}."
                )

    def check_newest(self) -> None:
        """Refuses an old checkout too, since a leaver may hold its key."""
        self.check()
        seen, here = len(_recall(self._of_registry)), len(self._chain.digests)
        if seen > here:
            raise RuleError(
                f"registry/access ends at record {here}, but this machine has seen record {seen}, "
                "so nothing is sealed or drawn here.\nMerge the branch that changed access. "
                f"Only if that change was abandoned, delete {self._of_registry}."
            )

    def remember(self) -> None:
        """Call it once `check` has passed, or for a registry that this machine has just made."""
        digests = self._chain.digests
        try:
            if self._chain.newest.example:
                if self._of_place.exists():
                    self._of_place.unlink()
                return
            if len(_recall(self._of_registry)) < len(digests):
                write_whole(self._of_registry, _Seen(digests=digests).model_dump_json())
            if _recall(self._of_place) != digests[:1]:
                write_whole(self._of_place, _Seen(digests=digests[:1]).model_dump_json())
        except OSError as error:
            raise OutsideError(
                f"Cannot note the newest access record in {error.filename}: {error.strerror}.\n"
                "Set XDG_STATE_HOME to a folder that you can write."
            ) from None


def mark_private(root: Path) -> None:
    """Notes that the registry in this folder is this machine's own, which no commit can reach."""
    write_whole(user_state_path("evalgap") / "private" / _place(root), b"")


def _place(root: Path) -> str:
    return hashlib.sha256(os.fsencode(home_of(root))).hexdigest()[:32]


class KnownLedger:
    def __init__(self, registry: str) -> None:
        self.path = user_state_path("evalgap") / "ledgers" / f"{registry}.json"

    def tip(self) -> str | None:
        return next(iter(_recall(self.path)), None)

    def remember(self, tip: str) -> None:
        """Never fails, since a use may have been recorded already."""
        with suppress(OSError):
            write_whole(self.path, _Seen(digests=(tip,)).model_dump_json())


def _recall(path: Path) -> tuple[str, ...]:
    try:
        return parse(_Seen, path.read_bytes()).digests
    except (FileNotFoundError, NotADirectoryError):
        return ()
    except (DamageError, OSError):
        raise InputError(
            f"{path} cannot be read.\nDelete it, once you are sure of registry/access."
        ) from None
