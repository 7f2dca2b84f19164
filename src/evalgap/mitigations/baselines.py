"""Sets an audit's results against the earlier audits that its mitigations name. Needs no key."""

from evalgap.mitigations.outcomes import Audited, outcomes
from evalgap.spec.results import Results
from evalgap.workspace.baselines import baseline_names
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import read_earlier


def with_mitigations(folder: AuditFolder, now: Audited) -> Results:
    earlier = {name: _read(folder.workspace.audit(name)) for name in baseline_names(now.audit)}
    return now.results.model_copy(update={"mitigations": outcomes(now, earlier)})


def _read(folder: AuditFolder) -> Audited:
    earlier = read_earlier(folder)
    return Audited(earlier.audit, earlier.scores, earlier.results, earlier.measures)
