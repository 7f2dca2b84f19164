"""Sets an audit's results against the earlier audits that its mitigations name. Needs no key."""

from evalgap.mitigations.outcomes import outcomes
from evalgap.spec.results import Results
from evalgap.workspace.baselines import baseline_names
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditOutputs, read_earlier


def with_mitigations(folder: AuditFolder, now: AuditOutputs) -> Results:
    names = baseline_names(now.audit)
    earlier = {name: read_earlier(folder.workspace.audit(name)) for name in names}
    return now.results.model_copy(update={"mitigations": outcomes(now, earlier)})
