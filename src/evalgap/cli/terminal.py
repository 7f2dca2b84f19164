"""Results go to standard output; progress, warnings and errors to standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from evalgap.cli.estimate import ProgressLines

# Markup is off so that a user's name or path is never read as a style.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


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
