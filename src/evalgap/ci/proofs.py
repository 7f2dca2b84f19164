"""A failed audit stays in the repository. Once a fix is proved, the proof decides in its place."""

from contextlib import suppress

from evalgap.readers.audit import read_audit
from evalgap.spec.audit import Audit
from evalgap.spec.comparison import MitigationOutcome
from evalgap.spec.errors import EvalgapError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditFiles


def proofs_by_audit(workspace: WorkspaceFolder) -> dict[str, str]:
    """By an audit's name, the later audit that closed its gap on all the same workloads.

    That proof also stands for the attempts on the same gap that were drawn before it, and refused.
    """
    audits: dict[str, Audit] = {}
    proved: dict[str, tuple[MitigationOutcome, ...]] = {}
    for name in workspace.audits():
        with suppress(EvalgapError):  # One that is unreadable or unfinished proves nothing.
            folder = workspace.audit(name)
            audits[name] = read_audit(folder.spec)
            outcomes = AuditFiles(folder).results.mitigations if audits[name].mitigations else ()
            verdicts = {outcome.verdict for outcome in outcomes}
            if "closed" in verdicts and "refused" not in verdicts:
                proved[name] = outcomes

    proofs = {}
    for proof, outcomes in proved.items():
        mended = _mended_by(proof, audits)
        drawn_earlier = {name for outcome in outcomes for name in outcome.held_out_draws}
        refused = (drawn_earlier & audits.keys()) - proved.keys()
        attempts = {name for name in refused if mended & _mended_by(name, audits)}
        for name in (mended & audits.keys()) | attempts:
            if _workloads(audits[name]) <= _workloads(audits[proof]):
                proofs[name] = proof
    return proofs


def _mended_by(name: str, audits: dict[str, Audit]) -> set[str]:
    """The audits whose gaps this one claims to close, and those that they claimed in turn."""
    mended: set[str] = set()
    waiting = [name]
    while waiting:
        claimed = {fix.before for fix in audits[waiting.pop()].mitigations if fix.claims}
        waiting += (claimed - mended) & audits.keys()
        mended |= claimed
    return mended - {name}


def _workloads(audit: Audit) -> set[str]:
    return {workload.name for workload in audit.workloads}
