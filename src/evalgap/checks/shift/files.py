"""Compare two files of prompts. Needs no workspace, and writes nothing."""

from collections.abc import Mapping
from pathlib import Path

from evalgap.checks.shift.measure import compare
from evalgap.checks.shift.prompts import sample_prompts
from evalgap.readers.prompts import stream_prompts
from evalgap.spec.errors import InputError
from evalgap.spec.shift import FileShift
from evalgap.workspace.traffic import unsealed


def shift(
    a: Path, b: Path, columns: Mapping[str, str], sheet: str | None = None, seed: int = 0
) -> FileShift:
    """`columns` gives the header of the prompts: under `a`, under `b`, or `prompt` for both."""
    unknown = sorted(columns.keys() - {"a", "b", "prompt"})
    if unknown:
        raise InputError(
            f"--column names {unknown[0]}, which is neither file.\n"
            "Write --column HEADER for both files, or a=HEADER or b=HEADER for one."
        )
    if str(a) == str(b) == "-":
        raise InputError("Standard input can be only one of the two files.\nSave the other.")
    samples = []
    # With one seed, two files of the same length would be sampled at the same rows.
    for side, path, sample_seed in (("a", a, 2 * seed), ("b", b, 2 * seed + 1)):
        column = columns.get(side, columns.get("prompt"))
        prompts = stream_prompts(path, column, sheet, unsealed(path))
        samples.append(sample_prompts(prompts, sample_seed))
    return FileShift(**dict(compare(samples[0], samples[1], seed)), seed=seed)
