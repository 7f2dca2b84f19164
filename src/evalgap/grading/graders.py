"""The table of graders."""

from evalgap.grading import choice, exact, numeric, refusal
from evalgap.grading.case import Grader

GRADERS: dict[str, Grader] = {
    "exact": exact.GRADER,
    "numeric": numeric.GRADER,
    "choice": choice.GRADER,
    "refusal": refusal.GRADER,
}


def unknown_grader(name: str) -> str:
    """The sentence for a name that is not in the table."""
    return f'There is no grader "{name}". Use one of: {", ".join(GRADERS)}.'
