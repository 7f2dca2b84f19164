"""Coverage and the age of gold answers, as counts. Tags come in and never go out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import pandas as pd

from evalgap.findings.flakiness import Flakiness
from evalgap.spec.catalogue import ProbeFacts
from evalgap.spec.suite import Coverage, FailureMode, GoldReview, ModeCount

REVIEW_MONTHS = 6
ADVERSARIAL = "adversarial"
IDS_SHOWN = 10


@dataclass(frozen=True)
class PromptChange:
    """The system prompt changed at some time from the one day to the other."""

    last_old: date
    first_new: date


def months_after(day: date, months: int) -> date:
    return (pd.Timestamp(day) + pd.DateOffset(months=months)).date()


def last_change(prompts: Sequence[tuple[date, str]]) -> PromptChange | None:
    """`prompts` holds each draw's day and prompt, the oldest first."""
    changes = [PromptChange(old[0], new[0]) for old, new in pairwise(prompts) if old[1] != new[1]]
    return changes[-1] if changes else None


def coverage(
    modes: Sequence[FailureMode], tags: Mapping[str, Iterable[str]], repeats: Flakiness | None
) -> Coverage:
    tagged: dict[str, set[str]] = {}
    for probe, own in tags.items():
        for tag in own:
            tagged.setdefault(_plain(tag), set()).add(probe)
    adversarial, counts = set(tagged.get(ADVERSARIAL, ())), []
    for mode in modes:
        probes = {probe for tag in (mode.name, *mode.tags) for probe in tagged.get(_plain(tag), ())}
        if mode.adversarial:
            adversarial |= probes
        counts.append(
            ModeCount(
                name=mode.name,
                kind=mode.kind,
                priority=mode.priority,
                probes=len(probes),
                steady=len(probes & repeats.steady) if repeats else 0,
                flaky=len(probes & repeats.flaky.keys()) if repeats else 0,
            )
        )
    return Coverage(modes=tuple(counts), adversarial=len(adversarial))


def gold_review(
    probes: Sequence[ProbeFacts], prompts: Mapping[str, Sequence[tuple[date, str]]], day: date
) -> GoldReview:
    """`prompts` is by workload, since each may be served under a prompt of its own."""
    changes = {name: change for name, seen in prompts.items() if (change := last_change(seen))}
    limit = months_after(day, -REVIEW_MONTHS)
    confirmed = {probe.id: probe.reviewed_on or probe.written_on for probe in probes}
    overdue = {name for name, on in confirmed.items() if on < limit}
    before, around = set[str](), set[str]()
    for probe in probes:
        change, on = changes.get(probe.workload), confirmed[probe.id]
        if change and on < change.first_new:
            (before if on <= change.last_old else around).add(probe.id)
        elif change and on == change.last_old:
            around.add(probe.id)
    due = sorted(overdue | before, key=lambda name: (confirmed[name], name))
    return GoldReview(
        probes=len(probes),
        overdue=len(overdue),
        before_prompt=len(before),
        around_prompt=len(around),
        prompt_changed_by=max((change.first_new for change in changes.values()), default=None),
        prompt_known=any(prompts.values()),
        oldest=tuple(due[:IDS_SHOWN]),
    )


def _plain(tag: str) -> str:
    return re.sub(r"[\s_-]+", "-", tag.strip().casefold())
