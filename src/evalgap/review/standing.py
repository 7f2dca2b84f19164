"""Every correction and label that stands, as `evalgap labels list` gives them. Needs no key."""

from typing import Literal

from evalgap.decisions.corrections import corrections_by_grade
from evalgap.decisions.records import by_grade, peoples_agreement
from evalgap.decisions.store import save_of
from evalgap.spec.base import Record
from evalgap.spec.results import PeoplesAgreement
from evalgap.workspace.outputs import AuditFiles


class Listed(Record):
    kind: Literal["correction", "label"]
    system: str
    probe: str
    rung: str
    repeat: int
    dimension: str
    score: float
    by: str
    disputed: bool
    save: str
    """What `labels undo` takes. Empty for a row of corrections.csv or labels.csv."""


class Standing(Record):
    format: Literal[1] = 1
    decisions: tuple[Listed, ...]
    people: PeoplesAgreement | None


def standing(files: AuditFiles) -> Standing:
    corrections = corrections_by_grade(files.scores, files.corrections).values()
    labels = by_grade(files.labels).values()
    listed = []
    for kind, grades in (("correction", corrections), ("label", labels)):
        for opinions in grades:
            for decision in opinions.standing:
                fields = decision.model_dump(include=set(Listed.model_fields))
                fields |= {"kind": kind, "by": decision.author, "disputed": opinions.disputed}
                listed.append(Listed(**fields, save=save_of(decision)))
    return Standing(decisions=tuple(listed), people=peoples_agreement([*corrections, *labels]))
