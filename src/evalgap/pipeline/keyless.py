"""What stands in for the first four stages when the caller holds no key."""

import logging

from evalgap.files.records import write_record
from evalgap.registry.store import Registry
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import with_checksum

log = logging.getLogger(__name__)


def reuse_stored_scores(folder: AuditFolder) -> bool:
    """True if the caller has no key and needs none. A later revoke still reaches the report."""
    registry = Registry.at(folder.workspace.root)
    if registry.caller_has_access():
        return False
    from evalgap.workspace.outputs import AuditFiles  # Brings in pandas.

    files = AuditFiles(folder)
    measures = files.measures
    if measures is None or not folder.scores.exists() or files.stale_scores():
        return False
    exposure = registry.exposure(files.draw)
    if exposure != measures.exposure:
        updated = measures.model_copy(update={"exposure": exposure})
        write_record(folder.measures, with_checksum(updated))
    log.warning("You hold no key, so the report is rebuilt from the stored scores.")
    return True
