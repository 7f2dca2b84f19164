"""An audit's inputs, checked by every package that will act on them. Needs no key."""

from contextlib import suppress
from functools import partial

from evalgap.files.records import read_record
from evalgap.grading import config
from evalgap.grading.config import with_digests
from evalgap.grading.settling import leaves_it_open, settled_by_default
from evalgap.ladder.frames import frame_errors
from evalgap.readers.audit import Rule, read_audit
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.systems import user_code
from evalgap.workspace.baselines import mitigation_errors
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import follows_errors


def load_audit(folder: AuditFolder, *further: Rule) -> Audit:
    """The errors of any `further` rules are listed with the others, all at once."""
    user_code.look_in(folder.path, folder.workspace.root)
    checks: list[Rule] = [config.audit_errors, frame_errors, partial(mitigation_errors, folder)]
    checks.append(partial(follows_errors, folder))
    audit = with_digests(read_audit(folder.spec, [*checks, *further]), folder.path)
    return with_settling_as_drawn(folder, audit)


def with_settling_as_drawn(folder: AuditFolder, audit: Audit) -> Audit:
    """A judge settles unsure grades by default, unless the audit was drawn without that."""
    if leaves_it_open(audit) and folder.draw.exists():
        with suppress(InputError):  # The draw stage writes a damaged file again.
            if not read_record(folder.draw, Draw).criteria.get("settled_by"):
                return audit
    return settled_by_default(audit)
