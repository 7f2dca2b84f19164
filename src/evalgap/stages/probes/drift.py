"""Gather each probe's outcomes from the audits in a workspace, to see which have drifted."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from evalgap.readers.audit import read_audit
from evalgap.readers.scores import read_scores
from evalgap.registry.drift import Drift, Outcome, Series, find_drift
from evalgap.registry.pools import Pools
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.stages.basis import BASIS_COLUMN, scores_basis
from evalgap.stages.stored import data_digest, read_record
from evalgap.stages.workspace import AuditFolder, Workspace

log = logging.getLogger(__name__)

_RUNGS = ("eval", "production")
"""The others are wrapped in frame pairs, which each audit deals anew."""

_Key = tuple[str, str, str, str]
"""Probe, system, rung, and a hash of all else that decides the outcome."""


def drift(workspace: Workspace, pools: Pools) -> Drift:
    """Among the probes that can be drawn again as they are. A regression probe may well move."""
    newest = (versions[-1].header for versions in pools.versions.values())
    live = {h.id: h.content for h in newest if h.status == "active" and not h.regression}
    folders = [f for f in map(workspace.audit, workspace.audits()) if f.scores.exists()]
    found: dict[_Key, list[Outcome]] = defaultdict(list)
    for folder in folders if len(folders) > 1 else ():
        try:
            outcomes = list(_outcomes(folder, live))
        except InputError as error:
            log.warning(f"audits/{folder.name} is left out of the search for drift: {error}")
            continue
        for key, outcome in outcomes:
            found[key].append(outcome)
    return find_drift(Series(*key[:3], outcomes) for key, outcomes in found.items())


def _outcomes(folder: AuditFolder, live: dict[str, str]) -> Iterator[tuple[_Key, Outcome]]:
    audit, scores = read_audit(folder.spec), read_scores(folder.scores)
    if set(scores.get(BASIS_COLUMN, ())) != {scores_basis(folder.name, audit)}:
        raise InputError("its scores.csv does not come from its audit.yaml as that is now.")
    draw = read_record(folder.made_by(folder.draw, "draw"), Draw)
    served = read_record(folder.made_by(folder.measures, "measure"), Measures).model_versions
    workloads = {pin.id: pin.workload for pin in draw.probes if live.get(pin.id) == pin.content}
    conditions = _conditions(audit, served)
    if "accuracy" not in scores:
        return
    scores = scores[scores["rung"].isin(_RUNGS) & scores["accuracy"].notna()]
    passes: dict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for probe, system, rung, accuracy in scores[["probe", "system", "rung", "accuracy"]].to_numpy():
        passes[probe, system, rung].append(accuracy >= 0.5)
    for (probe, system, rung), passed in passes.items():
        if held := conditions.get((system, workloads.get(probe, ""), rung)):
            yield (probe, system, rung, held), Outcome(folder.name, sum(passed), len(passed))


def _conditions(
    audit: Audit, served: dict[str, tuple[str, ...]]
) -> dict[tuple[str, str, str], str]:
    """By system, workload and rung. A system whose version changed in mid-audit has none."""
    whole = audit.model_dump(mode="json", exclude_defaults=True)
    grading = [whole.get(name) for name in ("content_block", "judge", "graders")]
    sent = {"frame", "instruction", "shots", "grader"}
    return {
        (system.label, workload.name, rung): data_digest(
            [
                system.model_dump(mode="json", include={"provider", "model", "version", "options"}),
                served.get(system.label, ()),
                whole["harness"][rung],
                workload.model_dump(mode="json", include=sent),
                getattr(workload.dimensions.get("accuracy"), "grader", None),
                grading,
            ]
        )
        for system in audit.audited
        if len(served.get(system.label, ())) <= 1
        for workload in audit.workloads
        for rung in _RUNGS
    }
