"""What scoring a probe needs, besides a gold. It is checked before the draw."""

import re
from collections.abc import Collection, Iterator

from evalgap.grading.rubrics import GROUNDED, PAIRWISE
from evalgap.spec.audit import Audit
from evalgap.spec.probe import Probe

_ASKS_FOR_A_MARK = re.compile(
    r"^(?:rate|score|grade|mark|how|on a scale)\b[^\n]{0,200}?"
    r"\b[01] ?(?:\([^)]*\) )?(?:to|-|–) ?\d",
    re.I,
)


def needs_errors(audit: Audit, probe: Probe, graders: Collection[str]) -> Iterator[str]:
    """Sentences that name the probe by its id and never quote it.

    Args:
        audit: Gives the harnesses and their tools.
        probe: A probe that may be drawn.
        graders: The names of the graders that would score it.
    """
    if PAIRWISE in graders and probe.reference is None:
        hint = "Add `reference`"
        if probe.origin:
            hint = "Its log had no reply. Fill a pool with `probes from-traffic --with-reply`"
        yield (
            f'Probe "{probe.id}" has no reference, and the grader "{PAIRWISE}" needs one. '
            f"{hint}, or choose another grader."
        )
    if GROUNDED in graders and not (probe.context or probe.tool_results or probe.origin):
        yield (
            f'Probe "{probe.id}" has no passages, and the grader "{GROUNDED}" needs some. '
            "Add `context`."
        )
    for name in sorted(set(graders) & audit.graders.keys()):
        spec = audit.graders[name]
        if spec.rubric and not spec.scale and _ASKS_FOR_A_MARK.search(spec.rubric):
            yield (
                f'The rubric of "{name}" asks for a mark, and its judge would have to say yes or '
                "no. Give the grader a `scale`, such as [1, 5], or ask a question of yes or no."
            )
    for shape, harness in audit.harness:
        # A recorded session brings its own tools to production.
        if shape == "production" and probe.trajectory:
            continue
        declared = {tool.name for tool in harness.tools}
        for name in sorted(probe.tool_results.keys() - declared):
            yield (
                f'Probe "{probe.id}" has a result for the tool {name}, which the {shape} harness '
                f"lacks, so no model would read it. Declare the tool in harness.{shape}.tools."
            )
