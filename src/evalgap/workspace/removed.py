"""How retired and edited probes last scored. Dropping those that fail makes a pool easier."""

import logging
from collections.abc import Collection, Mapping
from statistics import fmean

from evalgap.registry.ledger import Events
from evalgap.registry.pools import Pools
from evalgap.registry.progress import first_waves
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.draw import DrawOrder, normalise_release
from evalgap.spec.errors import InputError
from evalgap.spec.ledger import Drawn
from evalgap.spec.registry import LastScore, Removed
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditFiles

log = logging.getLogger(__name__)


def last_scores(workspace: WorkspaceFolder, events: Events) -> dict[str, LastScore]:
    """By id, each probe's accuracy in production, in the latest audit here that scored it."""
    place = {event.draw: number for number, event in enumerate(first_waves(events.values()))}
    audits = []
    for name in workspace.audits():
        files = AuditFiles(workspace.audit(name))
        try:
            if files.folder.scores.exists():
                when = files.draw.drawn_on, place.get(files.draw.id, -1), name
                audits.append((when, _scores_in(files)))
        except InputError as error:
            log.warning(f"The scores of audits/{name} are left out: {error}")
    return {probe: score for _, scores in sorted(audits) for probe, score in scores.items()}


def removed_since_last_draw(
    scores: Mapping[str, LastScore], pools: Pools, events: Events, order: DrawOrder
) -> dict[str, Removed]:
    """By workload. What an earlier release's report has told of is not told again."""
    told = {probe for workload in order.sizes for probe in _told_of(events, order, workload)}
    removed = removed_among(scores, pools, scores.keys() - told)
    return {workload: removed[workload] for workload in removed if workload in order.sizes}


def removed_among(
    scores: Mapping[str, LastScore], pools: Pools, ids: Collection[str]
) -> dict[str, Removed]:
    """By workload, those of `ids` that the pools no longer hold as they were scored."""
    removed = {}
    for workload in sorted({score.workload for score in scores.values()}):
        retired, edited, kept = {}, {}, []
        for probe, score in scores.items():
            if score.workload != workload:
                continue
            header = pools.versions[probe][-1].header if probe in pools.versions else None
            in_service = header is not None and header.status != "retired"
            if header and in_service and header.content == score.content:
                kept.append(score.accuracy)
            elif probe in ids and in_service:
                edited[probe] = score.accuracy
            elif probe in ids:
                retired[probe] = score.accuracy
        if retired or edited:
            removed[workload] = Removed(
                retired=tuple(sorted(retired)),
                edited=tuple(sorted(edited)),
                accuracy=round(fmean((retired | edited).values()), 6),
                others=round(fmean(kept), 6) if kept else None,
            )
    return removed


def _told_of(events: Events, order: DrawOrder, workload: str) -> set[str]:
    """The probes that earlier releases' reports named, and that have not been drawn since."""
    told: set[str] = set()
    for event in events.values():
        if not isinstance(event, Drawn):
            continue
        earlier = event.order.removed.get(workload)
        other_release = normalise_release(event.order.release) != normalise_release(order.release)
        if earlier and other_release and event.wave == 1:
            told.update(earlier.retired, earlier.edited)
        told.difference_update(pin.id for pin in event.probes)
    return told


def _scores_in(files: AuditFiles) -> dict[str, LastScore]:
    scores = files.scores
    if ACCURACY not in scores or scores.empty:
        return {}
    first = scores[
        (scores["system"] == scores["system"].iloc[0]) & (scores["rung"] == "production")
    ]
    means = first.groupby("probe")[ACCURACY].mean().dropna()
    return {
        pin.id: LastScore(
            audit=files.folder.name,
            workload=pin.workload,
            content=pin.content,
            accuracy=means[pin.id],
        )
        for pin in files.draw.probes
        if pin.id in means.index and not pin.regression
    }
