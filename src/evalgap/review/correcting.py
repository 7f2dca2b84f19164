"""Correcting grades. Ids, the score and the author go into git; the reason is sealed.

A correction replaces its author's earlier one, and never someone else's: if the two differ, the
grade is disputed. The next correction of a disputed grade settles it.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

from evalgap.decisions.corrections import corrections_by_grade
from evalgap.decisions.keys import ReplyKey, rows_of, sources_of
from evalgap.decisions.records import Decision, Opinions, ids_replacing
from evalgap.decisions.store import save_of
from evalgap.grading.grader_set import graders_of
from evalgap.registry.store import Registry, Vault
from evalgap.review.questions import YES_OR_NO, question
from evalgap.review.saving import Save, reason_file
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.migrations import old_reason_file
from evalgap.workspace.outputs import AuditFiles

LONGEST_REASON = 2000
_NO_REPLY = ("missing", "error", "blocked")


class Corrector:
    """Corrects the present draw in the key holder's name. The caller holds the audit's lock."""

    def __init__(self, files: AuditFiles, vault: Vault) -> None:
        self._files, self._scores, self._vault = files, files.current_scores, vault
        self.person = vault.holder.name

    @classmethod
    def of(cls, folder: AuditFolder) -> Self:
        return cls(AuditFiles(folder), Registry.at(folder.workspace.root).unlock())

    def reply(self, probe: str, rung: str, system: str | None, repeat: int) -> ReplyKey:
        """A reply that the audit has. The system is the first unless it is named."""
        reply = ReplyKey(system or self._files.audit.audited[0].label, probe, rung, repeat)
        rows = self._scores
        for column in ("probe", "system", "rung", "repeat"):
            known = rows[column]
            rows = rows[known == getattr(reply, column)]
            if rows.empty:
                listed = f"It has: {', '.join(map(str, known.unique()))}."
                raise InputError(
                    f'Audit "{self._files.folder.name}" has no reply with that {column}.\n'
                    + ("out/draw.json lists its probes." if column == "probe" else listed)
                )
        return reply

    def opinions(self, reply: ReplyKey, dimension: str) -> Opinions:
        """What people have said of that grade, as the files are now."""
        of_probe = [made for made in self._files.corrections if made.probe == reply.probe]
        source = sources_of(self._scores, [reply])[reply]
        return corrections_by_grade(self._scores, of_probe).get((source, dimension), Opinions())

    def correct(
        self,
        reply: ReplyKey,
        scores: Mapping[str, float],
        reason: Wording,
        queue_start: float | None = None,
    ) -> str:
        """Returns the name of the save, for `saving.undo`.

        Args:
            reply: As `reply` gives it.
            scores: The right score, by dimension.
            reason: Why. It is stored sealed.
            queue_start: If the random queue of unsure grades asked for it, where that began.
        """
        save = Save(self._files, self.person)
        for dimension, given in scores.items():
            score = self._valid_score(reply, dimension, given)
            opinions = self.opinions(reply, dimension)
            replaced = opinions.standing if opinions.disputed else opinions.of(self.person)
            decided = {"score": score, "settles": opinions.disputed, "queue_start": queue_start}
            save.add(self._fields(reply, dimension, replaced) | decided)
        text = reason.reveal_plaintext().strip()
        if not 0 < len(text) <= LONGEST_REASON:
            raise InputError(
                f"A correction needs a reason of at most {LONGEST_REASON:,} characters.\n"
                "Say in a sentence why the grade is wrong."
            )
        sealed = reason_file(self._files.folder, save.name)
        self._vault.seal_file(sealed, "reason", text.encode(errors="replace"))
        return save.write(self._files.folder.correction_saves)

    def take_back(self, reply: ReplyKey, dimension: str) -> str:
        """Your own correction or, if you made none, everyone's. Returns the name of the save."""
        opinions = self.opinions(reply, dimension)
        if not opinions.standing:
            raise InputError(
                f"The {dimension} of {reply.probe} on {reply.rung} is not corrected.\n"
                f"`evalgap labels list {self._files.folder.name}` gives the grades that are."
            )
        save = Save(self._files, self.person)
        replaced = opinions.of(self.person) or opinions.standing
        save.add(self._fields(reply, dimension, replaced) | {"score": None})
        return save.write(self._files.folder.correction_saves)

    def reason(self, correction: Decision) -> Wording | None:
        folder = self._files.folder
        path = old_reason_file(folder, correction) or reason_file(folder, save_of(correction))
        return Wording(self._vault.open_file(path, "reason").decode()) if path.exists() else None

    def _row(self, reply: ReplyKey) -> dict[Any, Any]:
        return self._scores.loc[rows_of(self._scores, [reply])[0][0]].to_dict()

    def _fields(self, reply: ReplyKey, dimension: str, replaced: list[Decision]) -> dict[str, Any]:
        place = {"workload": self._row(reply)["workload"], "dimension": dimension}
        return reply._asdict() | place | {"replaces": ids_replacing(replaced)}

    def _valid_score(self, reply: ReplyKey, dimension: str, score: float) -> float:
        """A score such as 0.33 becomes the mark that it stands for."""
        row, audit = self._row(reply), self._files.audit
        graded = graders_of(audit.workload(row["workload"]))
        if dimension not in graded:
            raise InputError(f"No grader scores that dimension.\nName one of: {', '.join(graded)}.")
        if row["unscored"] in _NO_REPLY:
            raise InputError(
                f"{reply.probe} has no reply on {reply.rung} ({row['unscored']}).\n"
                "Only a reply that someone can read can be graded."
            )
        asked = question(audit, row["workload"], dimension)
        if asked.answers != YES_OR_NO:
            for possible in asked.answers.values():
                if abs(score - possible) < 0.005:
                    return possible
            raise InputError(f"That is no {dimension} score.\nGive {asked.scoring}.")
        given = self._scores.loc[self._scores["workload"] == row["workload"], dimension].dropna()
        if given.isin([0, 1]).all() and score not in (0, 1):
            raise InputError(f"Every {dimension} score is 0 or 1.\nGive one of those.")
        if not math.isfinite(score) or (given.between(0, 1).all() and not 0 <= score <= 1):
            raise InputError(f"That is no {dimension} score.\nGive one in the grader's range.")
        return score
