"""The report's waterfall as a picture of its own, for a README or a slide."""

import io
import re
import textwrap
import warnings

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalgap.findings import words
from evalgap.report import labels
from evalgap.report.pdf import warn_of_boxes
from evalgap.report.waterfall import Waterfall, waterfall
from evalgap.spec.results import DimensionResult

_WIDTH, _MARGIN, _PANEL, _ROW = 10.0, 0.2, 2.35, 0.36
"""In inches, as is every position below."""


def waterfall_png(result: DimensionResult, title: str, level: float = 0.95) -> bytes:
    """`level` is that of the result's intervals. The title is drawn as text, never as mathtext."""
    fall, unit = waterfall(result), result.unit
    lines = textwrap.wrap(title, 80)
    tall = _ROW * len(fall.steps)
    height = tall + 1.3 + 0.24 * len(lines)
    figure = Figure(figsize=(_WIDTH, height), dpi=160)

    def write(x: float, y: float, text: str, colour: str = labels.INK, **style: object) -> None:
        figure.text(x / _WIDTH, y / height, text, {"color": colour, **style}, parse_math=False)

    write(_MARGIN, height - _MARGIN, "\n".join(lines), size=13, weight="bold", va="top")
    scores = (
        f"Benchmark {words.level(result.eval.mean, unit)}, "
        f"production {words.level(result.production.mean, unit)}. "
        f"Below, production minus benchmark as estimated, in {fall.axis.change_unit}."
    )
    write(_MARGIN, tall + 0.98, scores, labels.GREY)
    for left, heading, draw in (
        (1.8, "The delta, cause by cause", _subtractions),
        (4.55, f"Each alone, with its {level * 100:g}% interval", _intervals),
    ):
        plot = figure.add_axes((left / _WIDTH, 0.45 / height, _PANEL / _WIDTH, tall / height))
        _frame(plot, fall)
        draw(plot, fall)
        write(left, tall + 0.55, heading, size=9, weight="bold")
    for row, step in enumerate(fall.steps):
        y = 0.45 + tall - (row + 0.5) * _ROW
        total = step.kind != "cause" and step.kind != "check"
        write(_MARGIN, y, step.label, va="center", weight="bold" if total else "normal")
        if estimate := step.estimate:
            weight = "bold" if step.clear else "normal"
            write(
                8.15, y, words.change(estimate.mean, unit), va="center", ha="right", weight=weight
            )
        note = words.interval(estimate.low, estimate.high, unit) if estimate else step.note
        write(_WIDTH - _MARGIN, y, note, labels.GREY, va="center", ha="right", size=9)
    picture = io.BytesIO()
    with warnings.catch_warnings(record=True, action="always") as heard:
        figure.savefig(picture, format="png", metadata={"Software": None})
    missing = re.findall(r"Glyph (\d+) ", " ".join(str(one.message) for one in heard))
    warn_of_boxes({chr(int(code)) for code in missing}, "the picture", "Give it another title.")
    return picture.getvalue()


def _frame(plot: Axes, fall: Waterfall) -> None:
    axis = fall.axis
    margin = 0.03 * (axis.high - axis.low)
    plot.set_xticks(axis.ticks, [axis.label(tick) for tick in axis.ticks], color=labels.GREY)
    plot.set(xlim=(axis.low - margin, axis.high + margin), ylim=(len(fall.steps) - 0.5, -0.5))
    plot.set_yticks([])
    plot.spines[:].set_visible(False)
    plot.tick_params(length=0, labelsize=9)
    plot.grid(axis="x", color=labels.RULE, linewidth=0.5)
    plot.set_axisbelow(True)
    plot.axvline(0, color=labels.INK, linewidth=0.8, zorder=1.5)


def _subtractions(plot: Axes, fall: Waterfall) -> None:
    for row, step in enumerate(fall.steps):
        if step.bar:
            start, end = step.bar
            plot.barh(row, end - start, 0.6, start, color=step.colour, zorder=2)
        if step.left is not None:
            plot.plot([step.left] * 2, [row - 0.3, row + 1.3], color=labels.GREY, linewidth=0.6)


def _intervals(plot: Axes, fall: Waterfall) -> None:
    for row, step in enumerate(fall.steps):
        if estimate := step.estimate:
            colour = labels.STEPS[step.kind]
            plot.plot([estimate.low, estimate.high], [row, row], color=colour, linewidth=1.4)
            plot.plot(estimate.mean, row, "o", color=colour, mfc=colour if step.clear else "white")
