"""Progress as plain lines, for a log that is no terminal."""

import math
import time

QUIET_S = 60.0
"""A CI job that prints nothing for long is taken for hung."""


class ProgressLines:
    """A line for each tenth of the work and at least one a minute, with the time left."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._first: int | None = None
        self._tenth = -1
        self._began = self._printed = 0.0

    def line(self, done: int, total: int) -> str | None:
        if not total:
            return None
        now = time.monotonic()
        if self._first is None:
            # What an earlier run did says nothing of this one's speed.
            self._first, self._began = done, now
        if 10 * done // total <= self._tenth and now - self._printed < QUIET_S:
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
