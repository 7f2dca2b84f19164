"""Write measures.json: all that the report needs from the registry, the traffic and the replies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from evalgap.checks.realism.audit import measure_realism
from evalgap.checks.shift.measure import against_traffic
from evalgap.checks.shift.shapes import (
    Conversation,
    other_strata,
    shape,
    share_longer,
    shared_strata,
)
from evalgap.checks.suite.health import probe_history, suite_at_draw
from evalgap.drafting.provenance import provenance
from evalgap.files.records import write_record
from evalgap.grading.scoring import score_calls
from evalgap.ladder.calls import frames_used
from evalgap.ladder.differences import differences
from evalgap.pipeline.baseline import last_release
from evalgap.registry.history import tries_before
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores
from evalgap.spec.conversation import Call, Reply, Session
from evalgap.spec.criteria import Criteria
from evalgap.spec.ladder import RUNGS, Rung
from evalgap.spec.measures import ExamplePair, Measures, PoolState, WorkloadMeasures
from evalgap.spec.progress import Progress, silent
from evalgap.systems.data_files import data_files
from evalgap.workspace.decrypted import DecryptedDraw, decrypt_draw
from evalgap.workspace.drawn_baseline import baseline_of_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import measures_inputs, with_checksum
from evalgap.workspace.judging import canary_outcomes, grader_set
from evalgap.workspace.outputs import require_unedited_scores
from evalgap.workspace.preflight import load_audit_to_send
from evalgap.workspace.registration import earlier_tries
from evalgap.workspace.traffic import open_traffic


def measure(folder: AuditFolder, progress: Progress = silent) -> None:
    opened = decrypt_draw(folder, load_audit_to_send(folder))
    audit = opened.audit
    require_unedited_scores(folder)
    pools = opened.vault.pool_states([workload.name for workload in audit.workloads])
    traffic = open_traffic(folder.path / audit.traffic.file, folder.workspace.root, pools)
    replies = opened.all_replies()
    measures = Measures(
        draw=opened.draw.id,
        ledger_tip=opened.draw.ledger_tip,
        drawn_on=opened.draw.drawn_on,
        criteria=Criteria.from_stored(opened.draw.criteria, opened.draw.tolerances).stored(),
        own_files=opened.order.own_files | data_files(replies.values()),
        registry=opened.registry.state(),
        exposure=opened.registry.exposure(opened.draw),
        held_out=opened.registry.held_out_proof(opened.draw) if opened.draw.held_out else None,
        waves=opened.draw.waves,
        parts=opened.draw.parts,
        baseline=_baseline(opened, replies, progress),
        frames=frames_used(audit, opened.calls),
        provenance=provenance(opened),
        workloads={name: _workload(opened, name, pool, traffic) for name, pool in pools.items()},
        traffic_rows=len(traffic),
        uncovered_rows=sum(session.workload not in pools for session in traffic),
        model_versions=_model_versions(opened, replies),
        canaries=canary_outcomes(opened),
        realism=measure_realism(opened, traffic, progress),
        suite=suite_at_draw(opened),
        history=probe_history(opened),
        inputs=measures_inputs(folder, audit),
    )
    write_record(folder.measures, with_checksum(measures))


def _baseline(
    opened: DecryptedDraw, replies: Mapping[str, Reply], progress: Progress
) -> BaselineScores | None:
    """The one that the draw registered, whatever audit.yaml has said since."""
    if opened.order.baseline:
        name = opened.order.baseline.audit
    else:
        earlier = last_release(opened.folder, opened.audit)
        if earlier is None:
            return None
        name = earlier.name

    def score(audit: Audit, calls: Sequence[Call]) -> pd.DataFrame:
        return score_calls(audit, opened.probes, calls, replies, grader_set(opened, progress))

    return baseline_of_draw(opened, name, replies, score)


def _workload(
    opened: DecryptedDraw, name: str, pool: PoolState, traffic: Sequence[Session]
) -> WorkloadMeasures:
    first = opened.audit.audited[0].label
    sent: dict[Rung, list[Conversation]] = defaultdict(list)
    calls = [
        call
        for call in opened.calls
        if (call.workload, call.system, call.repeat) == (name, first, 0)
    ]
    for call in calls:
        if not opened.probes[call.probe].regression:
            sent[call.rung].append(call.request.turns)
    rows = [session for session in traffic if session.workload == name]
    sessions = [session.messages for session in rows]
    probed = {p.stratum for p in opened.probes.values() if p.workload == name and not p.regression}
    examples = (
        ExamplePair(
            id=str(probe.id),
            eval=probe.eval.reveal_plaintext(),
            production=probe.production.reveal_plaintext(),
        )
        for probe in opened.examples
        if probe.workload == name
    )
    drawn = (p for p in opened.probes.values() if p.workload == name and not p.regression)
    odds = [1 / len(p.choices) if p.choices else 0 for p in drawn if p.expect == "answer"]
    vault, draw = opened.vault, opened.draw
    return WorkloadMeasures(
        chance=sum(odds) / max(len(odds), 1),
        earlier_draws=earlier_tries(
            tries_before(opened.registry.events(), draw.id), opened.order, name
        ),
        removed=opened.order.removed.get(name),
        ladder_dropped="unmarked" not in sent and f"{name}/unmarked" in vault.collected(draw),
        differences=differences(opened.audit, calls),
        drawn=len(sent["eval"]),
        pool=pool,
        example=next(examples, None),
        rungs={rung: shape(sent[rung]) for rung in RUNGS if rung in sent},
        traffic=shape(sessions),
        longer_sessions=share_longer(sessions, sent["production"]),
        strata=shared_strata(rows, probed),
        other_strata=other_strata(rows, probed),
        shift=against_traffic(
            opened.probes.values(), name, sessions, opened.audit.seed, sent["production"]
        ),
    )


def _model_versions(
    opened: DecryptedDraw, replies: Mapping[str, Reply]
) -> dict[str, tuple[str, ...]]:
    seen: dict[str, set[str]] = {system.label: set() for system in opened.audit.endpoints}
    for call in opened.calls:
        if version := replies[call.key].model_version:
            seen[opened.audit.endpoint_of(call.system, call.rung).label].add(version)
    return {system: tuple(sorted(versions)) for system, versions in seen.items()}
