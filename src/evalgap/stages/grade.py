"""Turn the sealed replies into scores.csv."""

from evalgap.grading.scoring import score_calls
from evalgap.readers.writing import csv_text
from evalgap.spec.files import write_whole
from evalgap.stages.basis import BASIS_COLUMN, scores_basis
from evalgap.stages.opened import open_draw
from evalgap.stages.workspace import AuditFolder


def grade(folder: AuditFolder) -> None:
    opened = open_draw(folder)
    scores = score_calls(opened.audit, opened.probes, opened.calls, opened.all_replies())
    scores[BASIS_COLUMN] = scores_basis(folder.name, opened.audit)
    rows = scores.to_numpy(dtype=object, na_value=None)
    write_whole(folder.scores, csv_text(list(scores.columns), rows))
