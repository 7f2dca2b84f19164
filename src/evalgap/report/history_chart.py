"""The geometry of a workload's scores, release after release, for the report and the viewer.

Positions are percentages of the plot: across, the middle of each release's column, and down from
the top.
"""

from collections.abc import Callable
from dataclasses import dataclass

from evalgap.releases.history import Point, Track
from evalgap.report.scales import Axis, axis_over

_LEAST_RANGE = 0.2
"""Of a rate's axis, so that noise does not look like a cliff."""


@dataclass(frozen=True)
class Line:
    name: str
    """`benchmark`, `production` or `monitored`."""
    title: str
    scores: list[float | None]
    """For each release."""
    dots: list[tuple[float, float]]
    segments: list[tuple[float, float, float, float]]
    """Only between neighbours, so that no line runs through a release that lacks the score."""


@dataclass(frozen=True)
class HistoryChart:
    axis: Axis
    ticks: list[tuple[float, str]]
    lines: list[Line]
    whiskers: list[tuple[float, float, float]]
    """Across, top and bottom of the interval of each score in production's shape."""
    changes: list[float]
    """Across, the border before each release with which something changed."""
    note: str
    """Why some scores have no interval."""


def history_axis(track: Track) -> Axis:
    reach = [score for point in track.measured for score in (*point.scores, *_interval(point))]
    if track.unit != "rate":
        return axis_over([0, *reach], track.unit, 4)
    start = min(max((min(reach) + max(reach) - _LEAST_RANGE) / 2, 0), 1 - _LEAST_RANGE)
    return axis_over([*reach, start, start + _LEAST_RANGE], track.unit, 4)


def history_chart(track: Track) -> HistoryChart:
    axis, width = history_axis(track), 100 / len(track.points)

    def across(release: float) -> float:
        return round((release + 0.5) * width, 2)

    def down(score: float) -> float:
        return axis.at(score, 94, 6)

    def line(name: str, title: str, score_of: Callable[[Point], float | None]) -> Line:
        scores = [score_of(point) if point else None for point in track.points]
        dots = {
            at: (across(at), down(score)) for at, score in enumerate(scores) if score is not None
        }
        segments = [(*dots[at], *dots[at + 1]) for at in dots if at + 1 in dots]
        return Line(name, title, scores, list(dots.values()), segments)

    whiskers, changes = [], []
    for at, point in enumerate(track.points):
        if point:
            low, high = _interval(point)
            whiskers.append((across(at), down(high), down(low)))
        if point and point.changed:
            changes.append(across(at - 0.5))
    lines = [
        line("benchmark", "Benchmark", lambda point: point.benchmark),
        line("production", track.production_title, lambda point: point.production),
        line("monitored", "Monitored, live", lambda point: point.monitored),
    ]
    ticks = [(down(tick), axis.label(tick)) for tick in axis.ticks]
    note = ""
    if track.bases:
        note = f"A score with no interval is no less uncertain: it is {' or '.join(track.bases)}."
    return HistoryChart(axis, ticks, lines, whiskers, changes, note)


def _interval(point: Point) -> tuple[float, float]:
    """The score's own interval. A reweighted score has none."""
    plain = point.result.production
    return (point.production, point.production) if point.result.basis else (plain.low, plain.high)
