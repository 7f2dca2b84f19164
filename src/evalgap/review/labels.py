"""People's labels on the random sample, kept as ids and numbers alone."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.decisions.keys import ReplyKey
from evalgap.files.tables import Row, read_table
from evalgap.files.write import csv_text, write_whole
from evalgap.review.sampling import judged_dimensions
from evalgap.spec.errors import InputError
from evalgap.spec.scores import FAMILY
from evalgap.workspace.outputs import AuditFiles

FORMAT = 1


class Label(NamedTuple):
    """A row of labels.csv. It is of the first system's reply, so it names no system."""

    draw: str
    workload: str
    probe: str
    rung: str
    repeat: int
    dimension: str
    label: int
    judge: str = ""
    """A digest of the model judge that scored the reply. With the fields below, it lets the label
    speak for that judge in other audits."""
    score: str = ""
    expect: str = ""
    family: str = ""

    def reply(self, system: str) -> ReplyKey:
        return ReplyKey(system, self.probe, self.rung, self.repeat)


Labels = Mapping[tuple[ReplyKey, str], int]
"""By reply and dimension."""

_REQUIRED = ("format", *Label._fields[:7])


def labels_of_draw(files: AuditFiles) -> Labels:
    system = files.audit.audited[0].label
    return {
        (label.reply(system), label.dimension): label.label
        for label in _read(files.folder.labels)
        if label.draw == files.draw.id
    }


def read_labels(paths: Iterable[Path]) -> pd.DataFrame:
    """A row a label, however many of the files hold it. `score` is NaN without a `judge`."""
    labels = [label for path in paths for label in _read(path)]
    frame = pd.DataFrame(_latest(labels), columns=list(Label._fields))
    return frame.assign(
        label=frame["label"].astype(float), score=pd.to_numeric(frame["score"], errors="coerce")
    )


def add_labels(files: AuditFiles, new: Labels) -> None:
    """Keeps `new`, and every label of the present draw beside its judge's present score."""
    audit, draw = files.audit, files.draw.id
    rows = {ReplyKey.of_row(row): row for row in as_graded(files.current_scores).to_dict("records")}
    labels = _read(files.folder.labels)
    for (reply, dimension), value in new.items():
        workload = rows[reply]["workload"]
        labels.append(
            Label(draw, workload, reply.probe, reply.rung, reply.repeat, dimension, value)
        )
    judges = {
        workload.name: judged_dimensions(audit, workload.name) for workload in audit.workloads
    }
    kept = []
    for label in _latest(labels):
        judge = judges.get(label.workload, {}).get(label.dimension)
        row = rows.get(label.reply(audit.audited[0].label)) if label.draw == draw else None
        if judge and row and row[label.dimension] in (0, 1):
            judged = (judge, f"{row[label.dimension]:g}", row["expect"], row.get(FAMILY, ""))
            kept.append((FORMAT, *label[:7], *judged))
        else:
            kept.append((FORMAT, *label))
    write_whole(files.folder.labels, csv_text(["format", *Label._fields], kept))


def _latest(labels: Iterable[Label]) -> list[Label]:
    """Of two labels for one grade, the later."""
    return sorted({label[:6]: label for label in labels}.values())


def _read(path: Path) -> list[Label]:
    if not path.exists():
        return []
    table = read_table(path, known=["format", *Label._fields])
    table.require(*_REQUIRED)
    return [_label(row) for row in table.rows]


def _label(row: Row) -> Label:
    version, draw, workload, probe, rung, repeat, dimension, label = map(row.text, _REQUIRED)
    if version.isdecimal() and int(version) > FORMAT:
        raise InputError(f"{row.file} has a newer format than {FORMAT}.\nUpgrade evalgap.")
    if not (version == str(FORMAT) and repeat.isdecimal() and label in ("0", "1")):
        raise InputError(f"{row.place}: this is no label.\nRestore the file from git.")
    judged = map(row.text, Label._fields[7:])
    return Label(draw, workload, probe, rung, int(repeat), dimension, int(label), *judged)
