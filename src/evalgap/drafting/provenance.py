"""Where a draw's probes came from, what they were sent with, and the tries before it."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from evalgap.drafting.near_copies import near_copies_by_workload
from evalgap.drafting.probes import RUN_DROPPED, TRIPPED, UNSOLVED
from evalgap.registry.holdout import held_out_draws
from evalgap.spec.measures import Provenance, RealRequests, Replayed
from evalgap.spec.probe import Probe
from evalgap.spec.system import same_model
from evalgap.systems.tool_loop import result_for
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.judging import judge_edition

log = logging.getLogger(__name__)


def provenance(opened: DecryptedDraw) -> Provenance:
    drafters = {fact.id: fact.drafted_by for fact in opened.registry.facts(opened.draw)}
    drafted = Counter(model for model in drafters.values() if model)
    audited = [m for m in drafted if any(same_model(m, s.model) for s in opened.audit.audited)]
    for model in audited:
        log.warning(f'"{model}" drafted probes that it is audited on, so its gap may look small.')
    named = {probe.trajectory for probe in opened.probes.values()}
    trajectories = [
        trajectory for name, trajectory in opened.context.trajectories.items() if name in named
    ]
    replayed = Replayed(
        probes=sum(bool(probe.trajectory) for probe in opened.probes.values()),
        trajectories=len(trajectories),
        edits=Counter(edit.kind for trajectory in trajectories for edit in trajectory.edits),
    )
    used = {call.frame_pair for call in opened.calls}
    tags = Counter(
        tag for name, probe in opened.probes.items() if drafters[name] for tag in probe.tags
    )
    in_gap = [probe for probe in opened.probes.values() if not (probe.regression or probe.erased)]
    from_logs = sorted({probe.workload for probe in in_gap if probe.origin})
    return Provenance(
        drafted=dict(sorted(drafted.items())),
        unsolved=tags[UNSOLVED],
        tripped=tags[TRIPPED],
        most_dropped=most_dropped(tags),
        real_requests={
            name: _real_requests(opened, [probe for probe in in_gap if probe.workload == name])
            for name in from_logs
        },
        near_copies=near_copies_by_workload(in_gap),
        judge_edition=judge_edition(opened),
        audited_drafters=tuple(sorted(audited)),
        replayed=replayed if trajectories else None,
        sealed_frames=tuple(pair.id for pair in opened.context.pairs if pair.id in used),
        held_out_draws=held_out_draws(opened.registry.events(), opened.draw),
    )


def most_dropped(tags: Iterable[str]) -> float:
    """The largest share of its items that a drafting run dropped, by its drafts' tags."""
    percents = (tag.removeprefix(RUN_DROPPED) for tag in tags if tag.startswith(RUN_DROPPED))
    return max((int(percent) for percent in percents if percent.isdecimal()), default=0) / 100


def _real_requests(opened: DecryptedDraw, probes: Sequence[Probe]) -> RealRequests:
    """`probes` are one workload's."""
    origins = {probe.id: probe.origin for probe in probes if probe.origin}
    days = [origin.on for origin in origins.values() if origin.on]
    replies, system = opened.all_replies(), opened.audit.audited[0].label
    was_logged = []
    for call in opened.calls:
        if call.probe in origins and (call.system, call.rung) == (system, "production"):
            logged = origins[call.probe].calls
            was_logged += [
                result_for(made, logged) is not None for made in replies[call.key].tool_calls
            ]
    return RealRequests(
        probes=len(origins),
        drawn=len(probes),
        consent=dict(sorted(Counter(origin.consent for origin in origins.values()).items())),
        first_day=min(days, default=None),
        last_day=max(days, default=None),
        tool_calls=len(was_logged),
        unlogged_calls=was_logged.count(False),
    )
