"""A finished audit, opened for trials, and what must happen before the first one is sent.

Probes that a fix was tuned on prove nothing of it, and taking out only those that failed would
leave the pool too easy. So a workload's whole draw leaves later draws, and the ledger says so.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from evalgap.fixes.changes import Change
from evalgap.fixes.options import Fix
from evalgap.fixes.sending import Sender
from evalgap.fixes.trials import Trials, with_unanswered_as_lost
from evalgap.registry.store import Vault
from evalgap.spec import formatting
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.progress import Progress, silent
from evalgap.systems import providers
from evalgap.systems.own_files import own_files
from evalgap.systems.runner import Job
from evalgap.verdict.rules import Rules
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.judging import grader_set, recorded_graders
from evalgap.workspace.outputs import AuditFiles
from evalgap.workspace.preflight import preflight_systems


@dataclass(frozen=True)
class Notice:
    """What a command is about to spend."""

    costs: tuple[str, ...]
    """Sentences on the requests."""
    retired: dict[str, int]
    """By workload, how many probes will leave later draws. Empty if they have left already."""

    @property
    def sentences(self) -> list[str]:
        leaving = [
            f"The {formatting.count(probes, 'probe')} of {workload} in this audit will be in no "
            "later draw, since probes that a fix was tuned on cannot prove it."
            for workload, probes in self.retired.items()
        ]
        return [*self.costs, *leaving]


class Experiment:
    """With `sends` false, its trials call no model and find only the replies that are kept."""

    def __init__(
        self,
        folder: AuditFolder,
        progress: Progress = silent,
        vault: Vault | None = None,
        *,
        sends: bool = True,
    ) -> None:
        self.files = AuditFiles(folder)
        scores = with_unanswered_as_lost(self.files.scores)
        if sends and (stale := self.files.stale_scores()):
            hint = f"Run `evalgap run {folder.name}`."
            raise RuleError(f"The scores are out of date. {' '.join(stale)}\n{hint}")
        opened = decrypt_draw(folder, vault=vault)
        self._opened, self.audit, self.draw = opened, opened.audit, opened.draw
        self._sender = Sender(opened, progress)
        self.trials = Trials(
            audit=opened.audit,
            rules=Rules.of(scores, self.files.settings.level, opened.audit, self.files.measures),
            probes=opened.probes,
            audited_calls=opened.calls,
            audited_replies=opened.all_replies(),
            graders=grader_set(opened) if sends else recorded_graders(opened),
            send=self._sender.send if sends else self._sender.recall,
            tag=opened.vault.holder.keyring.tag,
            answerer=cache(self._answerer),
        )

    @property
    def calls(self) -> int:
        """Made so far."""
        return self._sender.calls

    def workloads(self, only: str | None) -> list[str]:
        names = [workload.name for workload in self.audit.workloads]
        if only is not None and only not in names:
            raise InputError(
                f'The audit has no workload "{only}".\nName one of: {", ".join(names)}.'
            )
        return [only] if only else names

    def require_sendable(self, fixes: Sequence[Fix], probes: Sequence[str]) -> None:
        """Refuses a fix that the provider could not honour."""
        for fix in fixes:
            requests = [self.trials.call(probe, fix.change).request for probe in probes]
            errors = providers.check(fix.change.endpoint(self.audit), requests)
            if errors:
                raise InputError("\n".join([f"{fix.name} cannot be tried.", *errors]))

    def begin(
        self,
        purpose: str,
        workloads: Sequence[str],
        costs: Sequence[str],
        before_sending: Callable[[Notice], None],
        fixes: Sequence[Fix] = (),
    ) -> None:
        """Gives notice, sees that the endpoints answer, and only then retires the draw."""
        vault = self._opened.vault
        fresh = sorted(set(workloads) - vault.tuned_on(self.draw))
        if len(fresh) < len(workloads):
            self._sender.require_earlier_replies()
        before_sending(Notice(tuple(costs), {name: len(self.trials.drawn(name)) for name in fresh}))

        probes = [probe for name in workloads for probe in self.trials.drawn(name)]
        untried = [fix.change for fix in fixes if fix.kind in ("model", "settings")]
        for change in untried or ([Change()] if fresh else []):
            calls = [self.trials.call(probe, change) for probe in probes]
            endpoint = change.endpoint(self.audit)
            if not self._sender.recall([Job(call.key, endpoint, call.request) for call in calls]):
                preflight_systems(change.in_audit(self.audit), calls)
        vault.retire_draw(self.draw, workloads, purpose)
        for fix in fixes:
            if fix.kind == "model":
                vault.record_endpoint(fix.change.endpoint(self.audit), "candidate", probes)

    def record_words_shown(self, purpose: str, workloads: Sequence[str]) -> None:
        probes = {probe for name in workloads for probe in self.trials.drawn(name)}
        self._opened.vault.record_release(purpose, self.draw, only=probes)

    def _answerer(self, model: str | None) -> object:
        """A team's own code can change under one name, and its earlier replies are then void."""
        change = Change(model=model)
        return [change.endpoint(self.audit).model, own_files(change.in_audit(self.audit))]
