"""A team's own Python functions, named as `module:function`: finding, importing and calling them.

What such code raises may quote a probe or a key, so only its type and its place are ever shown.
"""

import asyncio
import ctypes
import inspect
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache, partial, reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from evalgap.spec.errors import InputError
from evalgap.systems import opened_files

_folders: list[Path] = []
"""The search path. An audit's names are part of a draw's id, so they cannot be made absolute."""


def look_in(*folders: Path) -> None:
    """Replaces the search path. Reading an audit sets its folder and the workspace's root."""
    _folders[:] = [folder.resolve() for folder in folders]


def folders() -> list[Path]:
    """The current folder stands in until an audit has been read."""
    return list(_folders) or [Path.cwd()]


Function = Callable[..., Any]

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_NAME = re.compile(f"({_DOTTED}):({_DOTTED})")
_LIBRARIES = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent),
    "<",
)
_LOADED_HERE = "__evalgap_origin__"


def load_function(name: str) -> Function:
    """Imports it from the search path, or else from the installed packages. Raises `InputError`."""
    return _function(name, tuple(folders()))


@cache
def _function(name: str, folders: tuple[Path, ...]) -> Function:
    named = _NAME.fullmatch(name)
    if named is None:
        raise InputError(
            f'"{name}" is not module:function. For `answer` in bot/agent.py, write '
            "bot.agent:answer."
        )
    module, attribute = named.groups()
    opened_files.watch(folders)
    with opened_files.on_behalf_of(module):
        imported = _import(module, [str(folder) for folder in folders])
    if isinstance(imported, str):
        raise InputError(imported)
    function = reduce(
        lambda owner, part: getattr(owner, part, None), attribute.split("."), imported
    )
    if not callable(function):
        raise InputError(f"The module {module} has no function {attribute}. Check its name.")
    return function  # type: ignore[no-any-return]


def takes(function: Function, *arguments: object, **keywords: object) -> bool:
    """Whether its signature allows this call. True where Python cannot tell."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:
        return True
    return True


class _Interrupt(BaseException):
    """Raised in a function that has run out of time. `except Exception` does not catch it."""


class FunctionCall:
    """One call of a function, plain or async, on another thread, so that Ctrl-C is always heard.

    Cancelling `result` stops the function: at its next `await`, or at its next line of Python.
    """

    def __init__(self, function: Function, /, *arguments: object, **keywords: object) -> None:
        self._call = partial(function, *arguments, **keywords)
        self._module = str(getattr(function, "__module__", ""))
        self._lock = threading.Lock()
        self._thread_in_call: int | None = None
        self._cancelled = False
        self.ended = threading.Event()
        """Set once none of the function's code is running."""

    async def result(self) -> Any:
        with opened_files.on_behalf_of(self._module):
            return await self._result()

    async def _result(self) -> Any:
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()
        # A pool's threads are joined at exit, so one hung call would outlast Ctrl-C.
        threading.Thread(target=self._work, args=(outcome,), daemon=True).start()
        try:
            result = await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            self._interrupt()
            raise
        if not inspect.isawaitable(result):
            return result
        running = asyncio.run_coroutine_threadsafe(self._finish(result), _user_loop())
        return await asyncio.wrap_future(running)

    def _work(self, outcome: Future[Any]) -> None:
        try:
            result = self._interruptibly()
        except BaseException as error:
            self.ended.set()
            outcome.set_exception(_ordinary(error))
        else:
            self.ended.set()
            outcome.set_result(result)

    def _interruptibly(self) -> Any:
        try:
            with self._lock:
                if self._cancelled:
                    raise _Interrupt
                self._thread_in_call = threading.get_ident()
            return self._call()
        finally:
            with self._lock:
                self._thread_in_call = None

    def _interrupt(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._thread_in_call is not None:
                thread = ctypes.c_ulong(self._thread_in_call)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Interrupt))

    async def _finish(self, awaitable: Awaitable[Any]) -> Any:
        self.ended.clear()
        try:
            return await awaitable
        except (SystemExit, KeyboardInterrupt) as error:
            raise _ordinary(error) from None
        finally:
            self.ended.set()


async def call_function(function: Function, /, *arguments: object, **keywords: object) -> Any:
    return await FunctionCall(function, *arguments, **keywords).result()


def type_and_place(error: BaseException) -> str:
    """Such as `KeyError at agent.py:12`: the last line of the team's own code, if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    in_teams_code = [place for place in places if is_own(place[0])]
    file, line = (in_teams_code or places or [("?", 0)])[-1]
    return f"{type(error).__name__} at {Path(file).name}:{line}"


def is_own(file: str) -> bool:
    """Whether it is the team's code, and not that of a library."""
    return not file.startswith(_LIBRARIES)


def module_name(file: str) -> str:
    return ".".join(Path(file).with_suffix("").parts)


def _ordinary(error: BaseException) -> Exception:
    """`sys.exit` would end a loop, and a future cannot carry `StopIteration`."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError().with_traceback(error.__traceback__)


@cache
def _user_loop() -> asyncio.AbstractEventLoop:
    """One for the life of the process: a module's clients and locks stay bound to their first."""
    loop = asyncio.new_event_loop()
    # The default handler prints the message of a task that failed unobserved.
    loop.set_exception_handler(lambda loop, context: None)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _import(module: str, folders: list[str]) -> Any:
    """The module, or a sentence on why not: what is then raised has no context."""
    top = module.partition(".")[0]
    # Last on the path, so that a team's file never replaces a package that evalgap needs.
    sys.path += [folder for folder in folders if folder not in sys.path]
    invalidate_caches()
    spec = PathFinder.find_spec(top, folders)
    try:
        if spec and spec.origin and not _load(spec):
            return f"A package in use is also called {top}. Rename {Path(spec.origin).name}."
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name and f"{module}.".startswith(f"{error.name}."):
            return (
                f"There is no module {module}. Put it beside audit.yaml or in the workspace's "
                "root, or install it."
            )
        return f"The module {module} needs {error.name}. Install that where evalgap is installed."
    except (Exception, SystemExit) as error:
        return f"Importing {module} raised {type_and_place(error)}. Import it yourself to see why."


def _load(spec: ModuleSpec) -> bool:
    """Makes the name mean this file, unless another package has taken it."""
    loaded = sys.modules.get(spec.name)
    if getattr(loaded, "__file__", None) == spec.origin:
        return True
    if spec.name in sys.stdlib_module_names or (loaded and not hasattr(loaded, _LOADED_HERE)):
        return False
    # Two audits may each have an agent.py.
    for name in [name for name in sys.modules if name.partition(".")[0] == spec.name]:
        del sys.modules[name]
    sys.modules[spec.name] = module = module_from_spec(spec)
    setattr(module, _LOADED_HERE, spec.origin)
    try:
        if spec.loader:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return True
