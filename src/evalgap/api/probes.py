"""`Workspace.probes`: what goes into the registry, and what changes there."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalgap.spec.errors import InputError
from evalgap.spec.progress import Progress, silent
from evalgap.workspace.folders import WorkspaceFolder

if TYPE_CHECKING:
    from evalgap.checks.suite.drift import Drift
    from evalgap.real_requests.erasing import Erased
    from evalgap.real_requests.from_traffic import Sampled
    from evalgap.registry.intake import Added
    from evalgap.registry.store import Registry
    from evalgap.spec.graders import Judge
    from evalgap.spec.probe import Consent


class Probes:
    """Methods that change probes need a key, and return the ids of those that changed."""

    def __init__(self, workspace: WorkspaceFolder) -> None:
        self._workspace = workspace

    @property
    def registry(self) -> "Registry":
        from evalgap.registry.store import Registry

        return Registry.at(self._workspace.root)

    def add(
        self,
        *files: str | os.PathLike[str],
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        hold: bool = False,
    ) -> "Added":
        """Seals probes: all of them, or none if any is at fault.

        Args:
            files: Tables of probes, in YAML, JSON Lines, JSON, CSV or xlsx.
            columns: The files' own header for a field, as in `{"gold": "Answer"}`.
            sheet: The sheet of a workbook.
            hold: Hold them out, for proving a mitigation.
        """
        from evalgap.registry.intake import add_files

        paths = [Path(file) for file in files]
        return add_files(self.registry, paths, columns=columns, sheet=sheet, hold=hold)

    def from_traffic(
        self,
        log: str | os.PathLike[str],
        *,
        workload: str,
        count: int,
        consent: "Consent",
        with_reply: bool = False,
        seed: int = 0,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        writer: "Judge | None" = None,
        allow_audited: bool = False,
        progress: Progress = silent,
    ) -> "Sampled":
        """Seals a random sample of real requests, redacted, as probes that can be drawn at once.

        Args:
            log: Any log that `evalgap import traffic` reads.
            workload: Their pool. Rows that name another workload are left out.
            count: How many to add. A request that the registry holds is passed over.
            consent: How the log was obtained: "opt-in" or "shadow".
            with_reply: Take only requests whose reply was logged, as `pairwise` needs.
            seed: Fixes the sample.
            columns: The log's own header for a field.
            sheet: The sheet of a workbook.
            writer: A model that gives each request a formal wording for the benchmark's side.
            allow_audited: Use the writer even if it is under audit.
            progress: Told of the writer's calls.
        """
        from evalgap.real_requests.from_traffic import seal_requests

        return seal_requests(
            self._workspace,
            Path(log),
            workload,
            count,
            consent,
            with_reply=with_reply,
            seed=seed,
            columns=columns,
            sheet=sheet,
            writer=writer,
            allow_audited=allow_audited,
            progress=progress,
        )

    def erase(
        self,
        ids: Sequence[str] = (),
        *,
        conversations: Sequence[str] = (),
        log: str | os.PathLike[str] | None = None,
    ) -> "Erased":
        """Erases customers' conversations: their probes, replies and rows of sealed traffic.

        Git's history, DVC's cache and other clones keep their sealed copies.

        Args:
            ids: A probe from each conversation.
            conversations: The log's own ids for them.
            log: A log of just those conversations.
        """
        from evalgap.real_requests.erasing import erase_conversations

        return erase_conversations(
            self._workspace, probes=ids, conversations=conversations, log=Path(log) if log else None
        )

    def edit(
        self,
        probe: str,
        file: str | os.PathLike[str] | None = None,
        *,
        try_again: Callable[[InputError], bool] | None = None,
    ) -> int | None:
        """Seals a new version of a probe. The old one is kept, and so is the count of uses.

        Args:
            probe: Its id.
            file: The whole new probe. Without it, your editor opens.
            try_again: Told what is wrong with the editor's text, it says whether to go back.

        Returns:
            The new version's number, or None if nothing changed.
        """
        from evalgap.registry.revising import edit_from_file, edit_in_editor

        if file is None:
            return edit_in_editor(self.registry, probe, try_again)
        return edit_from_file(self.registry, probe, Path(file))

    def drift(self) -> "Drift":
        """The probes whose answers changed between two uses on one system."""
        from evalgap.checks.suite.drift import drift

        return drift(self._workspace, self.registry.pools())

    def approve(self, ids: Sequence[str] | None = None) -> list[str]:
        """Lets these drafts be drawn, or every draft if none is named."""
        from evalgap.registry import versions

        return versions.approve(self.registry.keyholder(), ids)

    def reopen(self, ids: Sequence[str]) -> list[str]:
        """Undoes the approval or rejection of these drafts, so that they wait for review again."""
        from evalgap.registry import versions

        return versions.reopen(self.registry.keyholder(), ids)

    def retire(self, ids: Sequence[str], *, drifted: bool = False) -> list[str]:
        """Keeps probes out of later draws, or rejects drafts. Earlier audits still reproduce.

        Args:
            ids: The probes or drafts.
            drifted: Record drift as the reason.
        """
        from evalgap.registry import versions

        return versions.retire(self.registry.keyholder(), ids, "drift" if drifted else None)

    def review(self, ids: Sequence[str]) -> list[str]:
        """Notes that these probes' gold answers were confirmed today."""
        from evalgap.registry import versions
        from evalgap.spec.base import today

        return versions.review(self.registry.keyholder(), ids, today())

    def hold(self, ids: Sequence[str]) -> list[str]:
        """Reserves never-used probes until a proof of a mitigation has finished."""
        return self.registry.unlock().hold(ids)

    def hold_at_random(self, workload: str, count: int) -> list[str]:
        """Reserves probes of a workload until `count` of them are held out and untouched."""
        return self.registry.unlock().hold_count(workload, count)
