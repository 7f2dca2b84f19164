"""The first fit on a machine waits some twenty seconds for the compiler. Waiting for a model's
replies leaves a core idle, so a second process compiles meanwhile."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evalgap.spec.environment import without_secrets

_AFTER_S = 10.0
"""A shorter wait would hide little, and finding the model compiled already costs a second."""
_SCRIPT = "from evalgap.inference.model import compiled_for; compiled_for({workloads})"


@contextmanager
def compiling_meanwhile(workloads: int) -> Iterator[None]:
    """Around the collection of replies. If the process fails, `fit` compiles as it always can."""
    started: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        command = [sys.executable, "-P", "-c", _SCRIPT.format(workloads=workloads)]
        quiet = subprocess.DEVNULL
        with suppress(OSError):
            started.append(
                subprocess.Popen(
                    command, stdin=quiet, stdout=quiet, stderr=quiet, env=without_secrets()
                )
            )

    timer = threading.Timer(_AFTER_S, start)
    timer.start()
    try:
        yield
        timer.cancel()
        for process in started:
            process.wait()
    finally:
        timer.cancel()
        timer.join()
        for process in started:
            process.kill()
            process.wait()
