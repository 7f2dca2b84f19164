"""How the outputs of earlier releases are read. No stored file is rewritten to upgrade it.

A field that an older record lacks takes its default, and needs nothing here. Anything else that
an earlier release stored differently has a function in this module, which the loader calls.
"""

from collections.abc import Callable, Mapping
from functools import partial

from evalgap.files.records import file_digest, read_record
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import CHECKSUM, Digest


def changed_inputs(
    stored: Mapping[str, str], current: Callable[[Digest], Mapping[str, str]]
) -> list[str]:
    """The names of the inputs whose hash is no longer the stored one.

    The first release hashed a file's bytes, so a hash that it stored on Windows is of CRLF text.

    Args:
        stored: The hashes that an output recorded, by name.
        current: Gives today's hashes, with files hashed by the function that it is passed.
    """

    def differing(digest: Digest) -> set[str]:
        now = current(digest)
        return {name for name in stored.keys() | now.keys() if stored.get(name) != now.get(name)}

    changed = differing(file_digest) - {CHECKSUM}
    if changed:
        changed &= differing(partial(file_digest, line_end=b"\r\n"))
    return sorted(changed)


def measures_vouch_for_scores(folder: AuditFolder) -> bool:
    """The first release's scores.csv has no checksum of its own, but measures.json holds one."""
    try:
        measures = read_record(folder.made_by(folder.measures, "measure"), Measures)
    except InputError:
        return False
    return measures.inputs.get("scores.csv") == file_digest(folder.scores)
