"""Turn the sealed replies into scores.csv. What a judge has said once is not asked again."""

import logging

from evalgap.decisions.corrections import with_corrections
from evalgap.grading.canaries import missed
from evalgap.grading.scoring import score_calls
from evalgap.spec.progress import Progress, silent
from evalgap.spec.scores import INFLATION
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import HASH_COLUMN, scores_hash, write_scores
from evalgap.workspace.judging import JUDGEMENTS, canary_outcomes, grader_set
from evalgap.workspace.outputs import AuditFiles

log = logging.getLogger(__name__)


def grade(folder: AuditFolder, progress: Progress = silent) -> None:
    opened = decrypt_draw(folder)
    replies = opened.all_replies()
    # Had `collect` died before this mark, replies whose scores are known could be bought again.
    opened.mark_collected()
    # dvc.yaml may list the output although no judge is asked.
    (folder.out / JUDGEMENTS).mkdir(exist_ok=True)
    for miss in missed(canary_outcomes(opened)):
        log.warning("%s The gate will fail.", miss)
    panel = grader_set(opened, progress)
    scores = score_calls(opened.audit, opened.probes, opened.calls, replies, panel)
    scores[HASH_COLUMN] = scores_hash(folder.name, opened.audit)
    if waves := opened.draw.waves:
        factors = {name: bounds.inflation for name, bounds in waves.boundaries.items()}
        scores[INFLATION] = scores["workload"].map(factors)
    corrections = AuditFiles(folder).corrections
    write_scores(folder.scores, with_corrections(scores, corrections))
