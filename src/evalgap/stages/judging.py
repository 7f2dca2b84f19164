"""An audit's judge, whose replies are sealed beside the transcripts."""

from collections.abc import Sequence

from evalgap.grading.asking import Answer, Ask, Question, ask
from evalgap.spec.graders import Judge
from evalgap.stages.opened import OpenedDraw
from evalgap.stages.progress import Progress, silent

JUDGEMENTS = "judgements"


def asker(
    opened: OpenedDraw, judge: Judge, output: str = JUDGEMENTS, progress: Progress = silent
) -> Ask:
    """`output` names a folder under out/. DVC gives an output to one stage, so each has its own."""
    journal = opened.vault.journal(
        opened.folder.out / output / f"{opened.draw.id}.jsonl", opened.draw
    )

    def through_journal(questions: Sequence[Question]) -> list[Answer]:
        with progress("Asking the judge") as advance:
            return ask(judge, questions, journal, advance)

    return through_journal
