"""Prints docs/cli.md from the commands' own help. `make docs` runs it."""

from collections.abc import Iterator
from typing import Any

import typer

from evalgap.cli.app import app

OPENING = """\
# Commands

Standard output carries the result alone, and standard error the progress and faults. A command asks
questions only on a terminal. `make docs` writes this page from `--help`.

| exit status | meaning |
| --- | --- |
| 0 | Done. |
| 1 | Refused by a rule, failed by the gate, or an alarm is open. |
| 2 | An input or the command line is at fault. |
| 3 | A provider, the ledger's remote, Pango or another dependency failed. |
| 70 | A bug in evalgap. Only its type and place are printed, since its text could quote a probe. |
| 130, 143 | Interrupted. The same command resumes. |
"""


def reference() -> str:
    panels: dict[str, list[str]] = {}
    for name, command in typer.main.get_command(app).commands.items():
        panels.setdefault(command.rich_help_panel, []).extend(_entries(name, command))
    sections = (f"\n## {panel}\n{''.join(entries)}" for panel, entries in panels.items())
    return OPENING + "".join(sections)


def _entries(name: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, member in command.commands.items():
            yield from _entries(f"{name} {word}", member)
        return
    shown = [each for each in command.params if not each.hidden]
    arguments = [_spelling(each) for each in shown if not each.opts[0].startswith("-")]
    yield f"\n### `{' '.join([name, *arguments])}`\n\n{command.help}\n"
    rows = [
        f"- `{_spelling(each)}`{_note(each)}: {each.help}\n"
        for each in shown
        if each.help and each.metavar != "AUDIT"
    ]
    if rows:
        yield "\n" + "".join(rows)


def _spelling(parameter: Any) -> str:
    choices = "|".join(map(str, parameter.type_descriptor.choices or ()))
    value = parameter.metavar or choices or parameter.name.upper()
    if not parameter.opts[0].startswith("-"):
        return str(value)
    flags = " / ".join([parameter.opts[0], *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {value}"


def _note(parameter: Any) -> str:
    if not parameter.opts[0].startswith("-"):
        return ""
    if parameter.required:
        return " (required)"
    plain = parameter.is_flag or parameter.default in (None, "", (), [])
    return "" if plain else f" (default {parameter.default})"


if __name__ == "__main__":
    print(reference(), end="")
