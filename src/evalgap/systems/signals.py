"""Ctrl-C and SIGTERM end a run between two journal entries, with one line and no traceback."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from evalgap.spec.errors import EvalgapError

_Result = TypeVar("_Result")


class StoppedError(EvalgapError):
    """Exits with the status that a shell gives to the signal."""

    def __init__(self, number: signal.Signals, state: str) -> None:
        super().__init__(
            f"Stopped by {'Ctrl-C' if number == signal.SIGINT else number.name}. {state}"
        )
        self.exit_status = 128 + number


def run_blocking(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Like `asyncio.run`, but it also works in a notebook, whose thread has a loop already."""
    if not _in_a_loop():
        return asyncio.run(work)
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def run_stoppably(work: Coroutine[Any, Any, None], state: Callable[[], str]) -> None:
    """Like `asyncio.run`. `state` says where things stand, should a signal come."""
    stopped_by = signal.SIGINT
    ours = (
        threading.current_thread() is threading.main_thread()
        and not _in_a_loop()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )

    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def terminate(*_: object) -> None:
            nonlocal stopped_by
            stopped_by = signal.SIGTERM
            # A second signal ends a run that is slow to wind down.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if task and not task.done():
                loop.call_soon_threadsafe(task.cancel)

        if ours:
            signal.signal(signal.SIGTERM, terminate)
        await work

    try:
        run_blocking(main())
    except KeyboardInterrupt:
        pass
    except asyncio.CancelledError:
        if stopped_by != signal.SIGTERM:
            raise
    else:
        if stopped_by != signal.SIGTERM:
            return
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise StoppedError(stopped_by, state())
