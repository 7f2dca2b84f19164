"""Turn the sealed replies into scores.csv. What a judge has said once is not asked again."""

import logging

from evalgap.grading.canaries import missed
from evalgap.grading.scoring import score_calls
from evalgap.readers.writing import csv_text
from evalgap.spec.files import write_whole
from evalgap.stages.basis import BASIS_COLUMN, scores_basis
from evalgap.stages.judging import JUDGEMENTS, canary_outcomes, panel_of
from evalgap.stages.opened import open_draw
from evalgap.stages.progress import Progress, silent
from evalgap.stages.workspace import AuditFolder

log = logging.getLogger(__name__)


def grade(folder: AuditFolder, progress: Progress = silent) -> None:
    opened = open_draw(folder)
    replies = opened.all_replies()
    # Had `collect` died before this mark, replies whose scores are known could be bought again.
    opened.mark_collected()
    # dvc.yaml may list the output although no judge is asked.
    (folder.out / JUDGEMENTS).mkdir(exist_ok=True)
    for miss in missed(canary_outcomes(opened)):
        log.warning("%s The gate will fail.", miss)
    panel = panel_of(opened, progress)
    scores = score_calls(opened.audit, opened.probes, opened.calls, replies, panel)
    scores[BASIS_COLUMN] = scores_basis(folder.name, opened.audit)
    rows = scores.to_numpy(dtype=object, na_value="")
    write_whole(folder.scores, csv_text(list(scores.columns), rows))
