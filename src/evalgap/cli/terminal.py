"""Results go to standard output; progress, warnings and errors to standard error."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

QUIET_S = 60.0
"""A CI job that prints nothing for long is taken for hung."""
BRIEF_S = 2.0
"""No line but the last comes sooner than this after another."""


class ProgressLines:
    """A line for each tenth of slow work and at least one a minute, with the time left."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._first: int | None = None
        self._tenth = -1
        self._began, self._printed = 0.0, -math.inf

    def line(self, done: int, total: int) -> str | None:
        if not total:
            return None
        now = time.monotonic()
        if self._first is None:
            # What an earlier run did says nothing of this one's speed.
            self._first, self._began = done, now
        silent_for = now - self._printed
        if done < total and silent_for < BRIEF_S:
            return None
        if 10 * done // total <= self._tenth and silent_for < QUIET_S:
            return None
        self._tenth, self._printed = 10 * done // total, now
        line = f"{self._label}: {done} of {total}"
        if self._first < done < total:
            left = (now - self._began) / (done - self._first) * (total - done)
            line += f", about {_duration(left)} left"
        return line


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, math.ceil(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


# Markup is off so that a user's name or path is never read as a style.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def is_interactive() -> bool:
    """Whether a person is there to answer a question."""
    streams = (sys.stdin, sys.stdout)
    return all(stream and not stream.closed and stream.isatty() for stream in streams)


def warn(message: str) -> None:
    err.print(f"Warning: {message}", style="yellow")


def show_log() -> None:
    """Prints what the packages below log, from here on."""
    log = logging.getLogger("evalgap")
    log.handlers, log.propagate = [_LogLines()], False
    log.setLevel(logging.INFO)


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            err.print(record.getMessage(), style="dim")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `advance(done, total)`. Without a terminal it prints a line for each tenth."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=err, disable=not err.is_terminal) as bar:
        task = bar.add_task(label, total=None, visible=False)
        lines = ProgressLines(label)

        def advance(done: int, total: int) -> None:
            if err.is_terminal:
                bar.update(task, completed=done, total=total, visible=True)
            elif line := lines.line(done, total):
                err.print(line)

        yield advance


def print_rows(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """None is printed as a dash, and a column of whole numbers is aligned to the right."""
    table = [titles, *([_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    right = [any(isinstance(row[at], int) for row in rows) for at in range(len(titles))]
    lines = (
        "  ".join(
            cell.rjust(width) if number else cell.ljust(width)
            for cell, width, number in zip(row, widths, right, strict=True)
        ).rstrip()
        for row in table
    )
    out.print("\n".join(lines))


def _text(cell: object) -> str:
    """Whoever can push writes the ledger, so its text must not drive the terminal."""
    text = "-" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)
