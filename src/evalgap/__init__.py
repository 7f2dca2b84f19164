"""Measure whether a language model's benchmark score holds in production, and why not."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalgap.api.workspace import Workspace
    from evalgap.pipeline.analyze import analyze
    from evalgap.spec.errors import EvalgapError
    from evalgap.spec.results import Results

__all__ = ["EvalgapError", "Results", "Workspace", "analyze"]

_HOMES = {
    "EvalgapError": "spec.errors",
    "Results": "spec.results",
    "Workspace": "api.workspace",
    "analyze": "pipeline.analyze",
}


def __getattr__(name: str) -> object:
    """Loads a name on first use, so that importing the package loads no other library."""
    if name not in _HOMES:
        raise AttributeError(f"module 'evalgap' has no attribute {name!r}")
    return getattr(import_module(f"evalgap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
