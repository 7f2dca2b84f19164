"""Help in which a flag takes no value. Typer by itself lists one as `--help <bool>`."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


def _without_flag_types(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


def show_flags_plainly(app: typer.Typer) -> None:
    """For every command and group that is registered under `app` by now."""
    app.info.cls = _Group
    for command in app.registered_commands:
        command.cls = command.cls if command.cls and issubclass(command.cls, Command) else Command
    for group in app.registered_groups:
        if group.typer_instance:
            show_flags_plainly(group.typer_instance)
