"""Audits that follow one another, release after release. One that another follows is history."""

from collections.abc import Iterator
from contextlib import suppress

from evalgap.files.validation import nearest
from evalgap.readers.audit import Finding, read_audit
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder


def predecessors(folder: AuditFolder, audit: Audit) -> list[AuditFolder]:
    """The audits that it follows, the latest first, as far back as they are kept."""
    known, names = folder.workspace.audits(), list[str]()
    name = audit.follows
    while name in known and name not in names:
        names.append(name)
        name = _follows(folder.workspace.audit(name))
    return [folder.workspace.audit(name) for name in names]


def follower(folder: AuditFolder) -> str | None:
    """The name of an audit that follows this one."""
    others = (name for name in folder.workspace.audits() if name != folder.name)
    following = (name for name in others if _follows(folder.workspace.audit(name)) == folder.name)
    return next(following, None)


def follows_errors(folder: AuditFolder, audit: Audit) -> Iterator[Finding]:
    """Once an audit is drawn, the one that it follows may be deleted."""
    if audit.follows is None:
        return
    others = [name for name in folder.workspace.audits() if name != folder.name]
    if audit.follows == folder.name or (audit.follows not in others and not folder.draw.exists()):
        guess = nearest(audit.follows, others)
        hint = f"Did you mean {guess}?" if guess else "Name the last release's audit."
        yield ("follows",), f'"{audit.follows}" is no other audit under audits/. {hint}'
    elif folder in predecessors(folder, audit):
        yield ("follows",), f'"{audit.follows}" comes after this audit. Name an earlier one.'


def _follows(folder: AuditFolder) -> str | None:
    with suppress(InputError):  # One that is still being written says nothing yet.
        return read_audit(folder.spec).follows
    return None
