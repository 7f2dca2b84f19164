"""The replies of every run in a folder, by request, so that one more option repeats no call."""

from collections.abc import Iterator

from evalgap.files.records import data_digest
from evalgap.registry.store import Registry
from evalgap.sealing.journal import Journal
from evalgap.spec.wording import reveal_plaintext_fields
from evalgap.systems import runner
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.folders import WorkspaceFolder


class PaidReplies:
    def __init__(self, store: WorkspaceFolder) -> None:
        holder = Registry.at(store.root).keyholder()
        path = store.root / "replies.jsonl"
        self._journal = Journal(path, holder.keyring, "replies", holder.check_may_seal)
        self._opened: DecryptedDraw | None = None

    def reuse(self, opened: DecryptedDraw) -> None:
        """Puts in the draw's journal each reply that an earlier run got to the same request."""
        self._opened = opened
        paid, collected = self._journal.read(), opened.journal.read()
        for key, request in _requests(opened):
            if key not in collected and request in paid:
                opened.journal.append(key, paid[request])

    def keep(self) -> None:
        """Copies what has been collected since `reuse`, but no failure, which is worth a retry."""
        if self._opened is None:
            return
        paid, collected = self._journal.read(), self._opened.journal.read()
        for key, request in _requests(self._opened):
            payload = collected.get(key)
            if payload and request not in paid and runner.decode(key, payload).status != "error":
                self._journal.append(request, payload)
                paid[request] = payload


def _requests(opened: DecryptedDraw) -> Iterator[tuple[str, str]]:
    """Each call's key, and a name for its request and model that gives no wording away."""
    system = opened.audit.audited[0].model_dump(mode="json", exclude={"api_key_env", "limits"})
    for call in opened.calls:
        if call.same_as is None:
            yield call.key, data_digest([system, reveal_plaintext_fields(call.request)])
