"""What the contamination and suite blocks show. Ages count from the draw, never from today."""

from dataclasses import dataclass

from evalgap.findings.contamination import Contamination, contamination
from evalgap.findings.flakiness import flakiness
from evalgap.findings.suite import Note, reliability, suite_notes
from evalgap.report.dossier import Dossier
from evalgap.spec.suite import ModeCount


@dataclass(frozen=True)
class HealthView:
    contamination: Contamination | None
    modes: list[tuple[ModeCount, str]]
    """Each with whether its test is reliable."""
    notes: list[Note]


def health_view(dossier: Dossier) -> HealthView:
    scores, measures, audit = dossier.scores, dossier.measures, dossier.audit
    if scores is None:
        return HealthView(None, [], [])
    signs = contamination(scores, dossier.results, audit, measures.history if measures else None)
    if not (measures and measures.suite and measures.suite.coverage):
        return HealthView(signs, [], [])
    repeats, day = flakiness(scores, dossier.results.system), measures.drawn_on
    return HealthView(
        contamination=signs,
        modes=[(mode, reliability(mode)) for mode in measures.suite.coverage.modes],
        notes=suite_notes(measures.suite, repeats, audit, day, day),
    )
