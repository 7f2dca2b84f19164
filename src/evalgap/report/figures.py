"""The report's waterfall as a picture of its own, for a README or a slide."""

import io
import textwrap
import warnings

from matplotlib.figure import Figure

from evalgap.findings import words
from evalgap.report import labels
from evalgap.report.waterfall import waterfall
from evalgap.spec.results import DimensionResult


def waterfall_png(result: DimensionResult, title: str, level: float = 0.95) -> bytes:
    """`level` is that of the result's intervals. The title is drawn as text, never as mathtext."""
    fall, unit = waterfall(result), result.unit
    figure = Figure(figsize=(9, 4.2), dpi=160, layout="constrained")
    plot = figure.add_subplot()
    beside = plot.get_yaxis_transform()
    for row, step in enumerate(fall.steps):
        note = step.note
        if estimate := step.estimate:
            plot.barh(row, estimate.mean, 0.6, step.base, color=labels.BAR[step.kind])
            ends = [step.base + estimate.low, step.base + estimate.high]
            plot.plot(ends, [row, row], color=labels.INK, linewidth=1, marker="|", clip_on=False)
            bounds = words.interval(estimate.low, estimate.high, unit)
            note = f"{words.change(estimate.mean, unit)} ({bounds})"
        colour = labels.INK if estimate else labels.GREY
        plot.text(1.03, row, note, transform=beside, va="center", color=colour, parse_math=False)
    plot.axvline(0, color=labels.GREY, linewidth=0.8)
    plot.set_yticks(range(len(fall.steps)), [step.label for step in fall.steps])
    plot.set_xticks(fall.axis.ticks, [fall.axis.label(tick) for tick in fall.axis.ticks])
    plot.set(xlim=(fall.axis.low, fall.axis.high), ylim=(len(fall.steps) - 0.4, -0.6))
    plot.set_xlabel(
        f"Production minus benchmark, in {fall.axis.change_unit}, with {level * 100:g}% intervals"
    )
    plot.spines[["top", "right", "left"]].set_visible(False)
    plot.tick_params(length=0)
    plot.grid(axis="x", color=labels.RULE, linewidth=0.5)
    plot.set_axisbelow(True)
    scores = (
        f"Benchmark {words.level(result.eval.mean, unit)}, "
        f"production {words.level(result.production.mean, unit)}, "
        f"observed delta {words.change(result.delta.observed, unit)}"
    )
    plot.set_title(scores, loc="left", fontsize=10, color=labels.GREY)
    figure.suptitle(textwrap.fill(title, 80), x=0.01, ha="left", weight="bold", parse_math=False)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()
