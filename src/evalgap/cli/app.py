"""The `evalgap` command. Whatever fails, the terminal gets no traceback and no wording."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli import audits, demo, fixes, grade, keys, probes, stages, workspace
from evalgap.cli.analyze import analyze
from evalgap.cli.check import check, hook, upgrade
from evalgap.cli.compare import compare
from evalgap.cli.diff import changed, diff
from evalgap.cli.draft import draft
from evalgap.cli.help import show_flags_plainly
from evalgap.cli.imports import app as imports
from evalgap.cli.labels import app as labels
from evalgap.cli.monitor import monitor
from evalgap.cli.plan import plan
from evalgap.cli.quick import quick
from evalgap.cli.real_requests import erase, from_traffic
from evalgap.cli.realism import realism
from evalgap.cli.regressions import regressions
from evalgap.cli.replay import frames, replay
from evalgap.cli.shift import shift
from evalgap.cli.status import status
from evalgap.cli.suite import suite
from evalgap.cli.terminal import err, out, show_log
from evalgap.cli.view import show, view
from evalgap.spec.errors import EvalgapError, InputError

_BUG = 70

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start here": (
        quick,
        workspace.init,
        workspace.new,
        plan,
        audits.run,
        audits.gate,
        view,
        analyze,
    ),
    "Fix a gap": (fixes.explain, fixes.try_, fixes.prove),
    "After an audit": (audits.summary, show, compare, monitor, regressions),
    "Probes and keys": (status, suite, check, hook),
    "Any file, with no workspace": (shift, realism),
    "Stages that DVC runs": (
        workspace.verify,
        workspace.pipeline,
        stages.draw,
        stages.collect,
        grade.grade,
        stages.measure,
        stages.fit,
        stages.report,
    ),
    "Other": (demo.demo, changed, upgrade, workspace.schema, workspace.reset),
}
_GROUPS = {
    "Start here": {"probes": probes.app, "import": imports},
    "After an audit": {"labels": labels},
    "Probes and keys": {"keys": keys.app},
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        # A name that Python reserves, such as `try`, ends in an underscore.
        name = command.__name__.removesuffix("_")
        app.command(name, cls=fixes.COMMAND_CLASSES.get(command), rich_help_panel=panel)(command)
    for name, group in _GROUPS.get(panel, {}).items():
        app.add_typer(group, name=name, rich_help_panel=panel)
for on_probes in (from_traffic, erase, draft, replay, frames, diff):
    probes.app.command()(on_probes)
show_flags_plainly(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        out.print(f"evalgap {version('evalgap')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure how far a model's production score lies from its benchmark score, and why."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    show_log()
    # The libraries make millions of lasting objects, which each collection would walk again.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    try:
        app(prog_name="evalgap")
    except EvalgapError as error:
        err.print(str(error), style="red")
        sys.exit(error.exit_status)
    except OSError as error:
        err.print(f"{error.filename or 'evalgap'}: {error.strerror or type(error).__name__}.")
        err.print("Check the path, its permissions and the free space, then run this again.")
        sys.exit(InputError.exit_status)
    except Exception as error:
        err.print(_without_its_message(error), style="red")
        sys.exit(_BUG)


def _without_its_message(error: Exception) -> str:
    """An exception's own text could quote a probe, so only its type and places are shown."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"evalgap has a bug: {type(error).__name__} at {places}.\nPlease report that line."
