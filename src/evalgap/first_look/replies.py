"""The replies and judgements of every run in a folder, so that one more option repeats no call."""

from collections.abc import Iterable, Iterator

from evalgap.files.records import data_digest
from evalgap.registry.store import Registry
from evalgap.sealing.journal import Journal
from evalgap.spec.wording import reveal_plaintext_fields
from evalgap.systems import runner
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.judging import judge_journal


class PaidReplies:
    def __init__(self, store: WorkspaceFolder) -> None:
        holder = Registry.at(store.root).keyholder()
        self._replies, self._judgements = (
            Journal(store.root / f"{name}.jsonl", holder.keyring, name, holder.check_may_seal)
            for name in ("replies", "judgements")
        )
        self._opened: DecryptedDraw | None = None

    def reuse(self, opened: DecryptedDraw) -> None:
        """Puts in the draw's journals what earlier runs were told, for the same requests."""
        self._opened = opened
        _copy(self._replies, opened.journal, [(name, key) for key, name in _requests(opened)])
        if opened.audit.judge:
            _copy(self._judgements, judge_journal(opened))

    def close(self) -> None:
        """Keeps what the draw has been told, for later runs."""
        if self._opened is None:
            return
        _copy(self._opened.journal, self._replies, _requests(self._opened))
        if self._opened.audit.judge:
            _copy(judge_journal(self._opened), self._judgements)


def _copy(source: Journal, target: Journal, keys: Iterable[tuple[str, str]] | None = None) -> None:
    """Adds what the target lacks, but no failure, which is worth a retry.

    `keys` pairs an entry's key in the source with that in the target. By default, every entry is
    copied under its own.
    """
    payloads, held = source.read(), set(target.read())
    for source_key, target_key in zip(payloads, payloads, strict=True) if keys is None else keys:
        payload = payloads.get(source_key)
        if payload is None or target_key in held:
            continue
        if runner.decode(source_key, payload).status != "error":
            target.append(target_key, payload)
            held.add(target_key)


def _requests(opened: DecryptedDraw) -> Iterator[tuple[str, str]]:
    """Each call's key, and a name for its request and model that gives no wording away."""
    system = opened.audit.audited[0].model_dump(mode="json", exclude={"api_key_env", "limits"})
    for call in opened.calls:
        if call.same_as is None:
            yield call.key, data_digest([system, reveal_plaintext_fields(call.request)])
