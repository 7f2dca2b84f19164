"""Run an audit's regression probes alone, on the system as it is now.

Nothing is drawn, no use is spent and no reply is kept. The ledger notes who sees the probes.
"""

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from evalgap.gate.regressions import regression_checks
from evalgap.gate.waivers import with_waivers
from evalgap.grading.config import probe_errors
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.judge import Answer, Question, ask
from evalgap.grading.scoring import score_calls
from evalgap.ladder.calls import build_calls
from evalgap.readers.audit import read_params
from evalgap.readers.scores import read_scores
from evalgap.registry.probe_file import open_probe
from evalgap.registry.store import Registry, Vault
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError
from evalgap.spec.gate import Gate
from evalgap.spec.ladder import PAIR
from evalgap.spec.probe import Probe
from evalgap.spec.progress import Progress, silent
from evalgap.spec.scores import REGRESSION
from evalgap.systems import runner
from evalgap.verdict.rules import Rules
from evalgap.workspace.decrypted import current_context
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import scores_text
from evalgap.workspace.judging import preflight_graders
from evalgap.workspace.preflight import load_audit_to_send, preflight_systems, request_errors

log = logging.getLogger(__name__)


def run_regressions(folder: AuditFolder, day: date, progress: Progress = silent) -> Gate:
    """Judges each probe as the audit's gate would, with the waivers that hold on `day`."""
    # First, since checking a system imports its code, which a run without a key must not do.
    registry = Registry.at(folder.workspace.root)
    vault = registry.unlock()
    audit = load_audit_to_send(folder)
    scores = _scores(vault, audit, _regression_probes(registry, audit), progress)
    # Rules leave regression probes out, and here only they can say what each dimension is.
    level = read_params(folder.workspace.params).fit.level
    as_ordinary = Rules.of(scores.assign(**{REGRESSION: "0"}), level, audit)
    verdicts = list(as_ordinary.verdicts.values())
    checks = list(regression_checks(scores, verdicts, audit.gate.monitored))
    made = {check.id for check in checks}
    return with_waivers(
        checks, [waiver for waiver in audit.gate.waivers if waiver.check in made], day
    )


def _regression_probes(registry: Registry, audit: Audit) -> list[Probe]:
    workloads = [workload.name for workload in audit.workloads]
    ids = [
        probe.id
        for probe in registry.facts()
        if probe.regression and probe.status == "active" and not probe.example
        if probe.workload in workloads
    ]
    if not ids:
        raise InputError(
            f"The registry has no regression probe for {', '.join(workloads)}.\n"
            "Add one with `regression: true` for each incident that must not come back."
        )
    keyring, versions = registry.keyholder().keyring, registry.pools().versions
    return [open_probe(keyring, versions[name][-1]) for name in ids]


def _scores(
    vault: Vault, audit: Audit, probes: Sequence[Probe], progress: Progress
) -> pd.DataFrame:
    """Of the system that the gate decides on, in both shapes."""
    system, by_id = audit.audited[0].label, {str(probe.id): probe for probe in probes}
    every_call = build_calls(audit, probes, current_context(vault, audit, probes))
    calls = [call for call in every_call if call.system == system]
    problems = [problem for probe in probes for problem in probe_errors(audit, probe)]
    problems += request_errors(audit, calls, by_id)
    if problems:
        raise InputError("\n".join(["The regression probes cannot run.", *problems[:20]]))
    preflight_systems(audit, calls)
    preflight_graders(audit)

    jobs = [
        runner.Job(call.key, audit.endpoint_of(call.system, call.rung), call.request)
        for call in calls
        if call.same_as is None
    ]
    for rung in PAIR:
        vault.record_endpoint(audit.endpoint_of(system, rung), "regression", list(by_id))
    with progress("Collecting replies") as advance:
        replies = runner.collect(jobs, None, advance)
    for sentence in runner.error_summary(jobs, replies):
        log.warning(sentence)

    def ask_judge(questions: Sequence[Question]) -> list[Answer]:
        assert audit.judge
        vault.record_endpoint(audit.judge, "judge", list(by_id))
        with progress("Asking the judge") as advance:
            return ask(audit.judge, questions, None, advance)

    graders = GraderSet(audit, ask_judge if audit.judge else None)
    graded = score_calls(audit, by_id, calls, replies, graders)
    return read_scores(Path("scores.csv"), content=scores_text(graded).encode())
