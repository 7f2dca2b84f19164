"""Write measures.json: all that the report needs from the registry, the traffic and the replies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from evalgap.findings.criteria import with_tolerances
from evalgap.measures.shapes import Conversation, shape, share_longer
from evalgap.measures.shift import against_traffic
from evalgap.measures.strata import other_strata, shared_strata
from evalgap.probing.ladder import frames_used
from evalgap.spec.conversation import Reply
from evalgap.spec.ladder import RUNGS, Rung
from evalgap.spec.measures import ExamplePair, Measures, PoolState, WorkloadMeasures
from evalgap.spec.traffic import Session
from evalgap.stages.basis import measures_inputs
from evalgap.stages.inputs import load_audit
from evalgap.stages.judging import canary_outcomes
from evalgap.stages.opened import OpenedDraw, open_draw
from evalgap.stages.progress import Progress, silent
from evalgap.stages.provenance import provenance
from evalgap.stages.realism import measure_realism
from evalgap.stages.sample import open_traffic
from evalgap.stages.stamp import stamped
from evalgap.stages.stored import write_record
from evalgap.stages.suite import probe_history, suite_at_draw
from evalgap.stages.workspace import AuditFolder


def measure(folder: AuditFolder, progress: Progress = silent) -> None:
    audit = load_audit(folder, to_send=True)
    opened = open_draw(folder)
    folder.made_by(folder.scores, "grade")
    traffic = open_traffic(folder.path / audit.traffic.file, folder.workspace.root)
    pools = opened.vault.pool_states([workload.name for workload in audit.workloads])
    measures = Measures(
        draw=opened.draw.id,
        ledger_tip=opened.draw.ledger_tip,
        drawn_on=opened.draw.drawn_on,
        criteria=with_tolerances(opened.draw.criteria, opened.draw.tolerances),
        registry=opened.registry.state(),
        exposure=opened.registry.exposure(opened.draw),
        held_out=opened.registry.held_out_proof(opened.draw) if opened.draw.held_out else None,
        frames=frames_used(audit, opened.calls),
        provenance=provenance(opened),
        workloads={name: _workload(opened, name, pool, traffic) for name, pool in pools.items()},
        traffic_rows=len(traffic),
        uncovered_rows=sum(session.workload not in pools for session in traffic),
        model_versions=_model_versions(opened, opened.all_replies()),
        canaries=canary_outcomes(opened),
        realism=measure_realism(opened, traffic, progress),
        suite=suite_at_draw(opened),
        history=probe_history(opened),
        inputs=measures_inputs(folder, audit),
    )
    write_record(folder.measures, stamped(measures))


def _workload(
    opened: OpenedDraw, name: str, pool: PoolState, traffic: Sequence[Session]
) -> WorkloadMeasures:
    first = opened.audit.audited[0].label
    sent: dict[Rung, list[Conversation]] = defaultdict(list)
    for call in opened.calls:
        mine = (call.workload, call.system, call.repeat) == (name, first, 0)
        if mine and not opened.probes[call.probe].regression:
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
    return WorkloadMeasures(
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


def _model_versions(opened: OpenedDraw, replies: Mapping[str, Reply]) -> dict[str, tuple[str, ...]]:
    seen: dict[str, set[str]] = {system.label: set() for system in opened.audit.audited}
    for call in opened.calls:
        if version := replies[call.key].model_version:
            seen[call.system].add(version)
    return {system: tuple(sorted(versions)) for system, versions in seen.items()}
