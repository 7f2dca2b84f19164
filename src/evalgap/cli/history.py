"""A workload's scores, release after release, as a chart for a terminal."""

from evalgap.cli.terminal import out, print_rows, warn
from evalgap.releases.history import History, Point, Track
from evalgap.report.history_chart import history_axis
from evalgap.report.markdown import printable
from evalgap.report.scales import Axis
from evalgap.spec import formatting

_WIDTH = 25


def print_history(history: History) -> None:
    for sentence in history.unread:
        warn(printable(sentence))
    for track in history.tracks:
        axis = history_axis(track)
        out.print(f"{track.workload}: {formatting.dimension_phrase(track.dimension)}", style="bold")
        low, high = (formatting.level(end, track.unit) for end in (axis.low, axis.high))
        scale = low + high.rjust(_WIDTH - len(low))
        rows = [
            [release.audit, *_cells(point, track, axis)]
            for release, point in zip(history.releases, track.points, strict=True)
        ]
        print_rows(["Audit", "B", "P", "M", scale, "Changed"], rows)
        out.print()
    titles = dict.fromkeys(track.production_title.lower() for track in history.tracks)
    out.print(
        f"B is the benchmark's score, P the {' or '.join(titles)} one, and M the monitored one, "
        "with ! if it is since an alarm that is open. * is several at one place.\n"
    )


def _cells(point: Point | None, track: Track, axis: Axis) -> list[str | None]:
    if point is None:
        return [None, None, None, "", ""]
    marked = dict(zip("BPM", point.scores, strict=False))
    plot = ["·"] * _WIDTH
    for mark, score in marked.items():
        at = round(axis.at(score, 0, _WIDTH - 1))
        plot[at] = mark if plot[at] == "·" else "*"
    numbers = {mark: formatting.level(score, track.unit) for mark, score in marked.items()}
    monitored = numbers["M"] + "!" * point.alarmed if "M" in numbers else None
    return [numbers["B"], numbers["P"], monitored, "".join(plot), ", ".join(point.changed)]
