"""An audit's judge and graders: tried before the draw, and journalled after it."""

import logging
from collections.abc import Sequence
from functools import partial

from evalgap.grading.canaries import after_a_miss, missed, try_canaries
from evalgap.grading.grader_set import GraderSet, in_use
from evalgap.grading.judge import Answer, Ask, Question, ask, edition_of, preflight_request, recall
from evalgap.sealing.journal import Journal
from evalgap.spec.audit import Audit
from evalgap.spec.errors import RuleError
from evalgap.spec.graders import CanaryOutcome, Judge
from evalgap.spec.progress import Progress, silent
from evalgap.spec.system import same_model
from evalgap.systems import providers
from evalgap.systems.runner import recorded
from evalgap.workspace.decrypted import DecryptedDraw

log = logging.getLogger(__name__)

JUDGEMENTS = "judgements"


def preflight_graders(audit: Audit) -> None:
    """Raises unless the judge answers and every canary gets its grade. No probe is involved."""
    if audit.judge:
        if any(same_model(audit.judge.model, system.model) for system in audit.audited):
            log.warning(
                f'The judge "{audit.judge.model}" is under audit. It would grade its own replies '
                "and be shown the gold answers. Judge with another model."
            )
        providers.preflight(audit.judge, [preflight_request(audit.judge)])
    panel = GraderSet(audit, partial(ask, audit.judge) if audit.judge else None)
    if misses := missed(try_canaries(panel, in_use(audit))):
        raise RuleError("\n".join([*misses, f"{after_a_miss(audit)} No use was spent."]))


def asker(
    opened: DecryptedDraw, judge: Judge, output: str = JUDGEMENTS, progress: Progress = silent
) -> Ask:
    """`output` names a folder under out/. DVC gives an output to one stage, so each has its own."""
    journal = judge_journal(opened, output)

    def through_journal(questions: Sequence[Question]) -> list[Answer]:
        opened.vault.record_endpoint(judge, "judge", opened.draw)
        with progress("Asking the judge") as advance:
            return ask(judge, questions, journal, advance)

    return through_journal


def judge_journal(opened: DecryptedDraw, output: str = JUDGEMENTS) -> Journal:
    return opened.vault.journal(opened.folder.out / output / f"{opened.draw.id}.jsonl", opened.draw)


def judge_edition(opened: DecryptedDraw) -> int:
    """Of the prompts that this draw is judged under."""
    return edition_of(judge_journal(opened).read())


def recorded_graders(opened: DecryptedDraw) -> GraderSet:
    """They call no model: what the judge said is read from its journal."""
    if not (judge := opened.audit.judge):
        return GraderSet(opened.audit)
    return GraderSet(opened.audit, partial(recall, judge, recorded(judge_journal(opened))))


def grader_set(opened: DecryptedDraw, progress: Progress = silent) -> GraderSet:
    judge = opened.audit.judge
    return GraderSet(opened.audit, asker(opened, judge, progress=progress) if judge else None)


def canary_outcomes(opened: DecryptedDraw) -> dict[str, CanaryOutcome]:
    """Of the graders as they are now, which need not be those of the day of the draw."""
    return try_canaries(grader_set(opened), in_use(opened.audit))
