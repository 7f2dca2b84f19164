"""What stands in a transcript for an erased reply: its scores, which hold no words.

So an audit that runs again after an erasure comes to the same result.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from evalgap.grading.case import Grade
from evalgap.spec.conversation import Reply
from evalgap.spec.dimensions import METERED, REFUSAL
from evalgap.spec.scores import PARTIAL_REFUSAL, UNSURE, is_dimension
from evalgap.spec.wording import Wording

ERASED = "erased"


def stand_in(row: Mapping[str, str]) -> Reply:
    """For the reply of this row of scores.csv. The row is empty if it was never graded."""
    kept = {
        name: cell
        for name, cell in row.items()
        if is_dimension(name) or name in (UNSURE, PARTIAL_REFUSAL)
    }
    return Reply(state=Wording(json.dumps(kept)), error=ERASED)


def grades_kept(reply: Reply | None, graded: Iterable[str]) -> dict[str, Grade]:
    """Of a reply to an erased probe, by dimension. One that was not scored in time stays unscored.

    Args:
        reply: What the transcript holds.
        graded: The dimensions that the audit has a grader for now.
    """
    is_stand_in = reply is not None and reply.error == ERASED
    row = (
        json.loads(reply.state.reveal_plaintext()) if reply and reply.state and is_stand_in else {}
    )
    grades = {name: Grade(float(row[name])) for name in METERED if row.get(name)}
    for name in graded:
        if row.get(name):
            grades[name] = Grade(float(row[name]), unsure=name in row.get(UNSURE, "").split())
        else:
            grades[name] = Grade(None, ERASED)
    refused = grades[REFUSAL]
    if refused.score is not None:
        partly = row.get(PARTIAL_REFUSAL) == "1"
        grades[REFUSAL] = replace(
            refused, state="partial" if partly else "full" if refused.score else "none"
        )
    return grades
