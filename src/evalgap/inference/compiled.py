"""Keeps a compiled PyMC model between runs, so that only the first pays for the compiler.

What is kept is machine code, so it is read only from a folder that no other user can write to. A
file that is missing, damaged or made by other versions is compiled again.

PyTensor's own cache holds single operations, and leaves several seconds of linking to every run.
No supported call keeps the whole function, so this module uses Numba's internals. Should those
change, the model is compiled in each run, and gives the same draws.
"""

import dataclasses
import hashlib
import os
import pickle
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import platformdirs

from evalgap.files.write import write_whole

_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "llvmlite", "numpy", "pandas")
_FUNCTIONS = ("compiled_logp_func", "compiled_expand_func")


def compiled_model(build: Callable[[], Any], definition: str) -> Any:
    """nutpie's form of a PyMC model.

    Args:
        build: Returns the model. It is called only if none is kept.
        definition: Any text that changes whenever the model does.
    """
    # Nobody can say what a changed internal will raise.
    with suppress(Exception):
        kept = _read(_path(definition))
        if kept:
            return _load(kept)
    model = _compile(build)
    with suppress(Exception):
        _keep(model, _path(definition))
    return model


def _code_generator() -> Any:
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    rtsys.initialize(cpu_target.target_context)
    return cpu_target.target_context.codegen()


def _path(definition: str) -> Path:
    processor = _code_generator().magic_tuple()
    made_by = (definition, sys.version, processor, *map(version, _LIBRARIES))
    key = hashlib.sha256(repr(made_by).encode() + Path(__file__).read_bytes()).hexdigest()
    return platformdirs.user_cache_path("evalgap") / "compiled" / key


def _load(kept: bytes) -> Any:
    model, code = pickle.loads(kept)
    functions = {}
    for field, (name, serialized) in code.items():
        library = _code_generator().unserialize_library(serialized)
        address = library.get_pointer_to_function(name)
        functions[field] = SimpleNamespace(address=address, library=library)
    return dataclasses.replace(model, **functions)


def _compile(build: Callable[[], Any]) -> Any:
    import nutpie
    import pytensor

    # nutpie compiles the density with Numba, so no C++ compiler is needed.
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = nutpie.compile_pymc_model(build())
    return dataclasses.replace(model, initial_point_func=partial(_start, model.n_dim))


def _start(size: int, seed: int) -> Any:
    """In place of PyMC's own starting point, which would have to be compiled too."""
    return np.random.default_rng(seed).uniform(-1, 1, size)


def _keep(model: Any, path: Path) -> None:
    functions = {field: getattr(model, field) for field in _FUNCTIONS}
    # Such code holds addresses of this process.
    if any(function._library.has_dynamic_globals for function in functions.values()):
        return
    code = {
        field: (function.native_name, function._library.serialize_using_object_code())
        for field, function in functions.items()
    }
    # These fields would have PyMC imported, which takes longer than all the rest.
    unused = dict.fromkeys((*_FUNCTIONS, "logp_func", "expand_func"))
    kept = pickle.dumps((dataclasses.replace(model, **unused, dims={}), code))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if _private(path.parent.stat()):
        write_whole(path, hashlib.sha256(kept).digest() + kept)
        path.chmod(0o600)


def _read(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        # The open file is asked, so that nobody can swap it after the check.
        if _private(os.fstat(file.fileno())) and _private(path.parent.stat()):
            checksum, kept = file.read(32), file.read()
            return kept if hashlib.sha256(kept).digest() == checksum else None
    return None


def _private(status: os.stat_result) -> bool:
    if sys.platform == "win32":
        return True  # The folder is in the user's profile, and its modes say nothing.
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
