"""A series set against its audit: the baselines, the alarms and the changes that came with them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy.special import ndtri

from evalgap.monitoring.alarm import (
    BASELINE_DAYS,
    WEEK,
    Episode,
    Expectation,
    Floats,
    History,
    Sums,
    history,
)
from evalgap.monitoring.forecast import Forecast, forecast
from evalgap.monitoring.mix import at_baseline_mix, baseline_days, mix_change, over_strata
from evalgap.monitoring.rollouts import Rollout, Versions, rollouts, share, suspects
from evalgap.spec import formatting
from evalgap.spec.criteria import Criteria
from evalgap.spec.dimensions import REFUSAL_WHEN_EXPECTED
from evalgap.spec.monitoring import PARTS, Batch, Part
from evalgap.spec.results import DimensionResult, Results

_MANY_UNSCORED = 0.1
_WHOLE = 0.9


@dataclass(frozen=True)
class Alarm:
    episode: Episode
    finding: str
    cause: str
    changes: tuple[Rollout, ...]

    @property
    def open(self) -> bool:
        return self.episode.cleared is None


@dataclass(frozen=True, eq=False)
class Watch:
    """One dimension of one workload, over the days on which it has a score."""

    workload: str
    dimension: str
    result: DimensionResult
    tolerance: float
    dates: tuple[date, ...]
    samples: Sums
    days: Sums
    """The samples at the baseline's mix of tasks."""
    history: History
    changes: tuple[Rollout, ...]
    alarms: tuple[Alarm, ...]
    forecast: Forecast | None = None
    """Of a rate that was audited on real requests."""

    @property
    def title(self) -> str:
        return f"{self.workload}, {formatting.dimension_phrase(self.dimension)}"

    @property
    def alarmed(self) -> bool:
        return self.open_alarm is not None

    @property
    def open_alarm(self) -> Alarm | None:
        return next((alarm for alarm in self.alarms if alarm.open), None)

    @property
    def doubt(self) -> str:
        """Why production is not shown to agree with the audit, although no alarm is open."""
        if self.history.doubted is None:
            return ""
        unit, score, expected = self.result.unit, self.history.doubted, expected_score(self.result)
        return (
            f"Production scores {formatting.level(score, unit)}, where the audit expects "
            f"{formatting.level(expected, unit)}: {formatting.change(score - expected, unit)}. "
            f"That is beyond the tolerance, but {formatting.count(self.result.probes, 'probe')} "
            "are too few to tell it from the audit's own error."
        )

    @property
    def level(self) -> float:
        """The mean of every sample; but a mean over good days must not hide an open alarm's."""
        start = self.open_alarm.episode.onset if self.open_alarm else 0
        return float(self.samples.between(start, len(self.dates)).mean)

    @property
    def expectation(self) -> str:
        result, unit, pooled = self.result, self.result.unit, self.history.pooled_days
        expected = formatting.level(expected_score(result), unit)
        mix = " at the traffic's mix of tasks" if result.task_mix else ""
        audited = (
            f"Benchmark {formatting.level(result.eval.mean, unit)} and delta "
            f"{formatting.change(result.delta.mean, unit)} give {expected} to expect in "
            f"production{mix}"
        )
        if result.basis:
            audited = f"The audit expects {expected} in production, {result.basis.words}"
        if pooled and not self.doubt:
            of = f" of {BASELINE_DAYS}" if pooled < BASELINE_DAYS else ""
            audited += (
                f"; pooled with {pooled}{of} monitored days, the baseline is "
                f"{formatting.level(self.history.baseline, unit)}"
            )
        return f"{audited}. The tolerance is {formatting.size(self.tolerance, unit)}."

    @property
    def latest(self) -> str:
        size, unit = len(self.dates), self.result.unit
        raw, adjusted = (
            sums.between(max(size - WEEK, 0), size) for sums in (self.samples, self.days)
        )
        score, at_mix = (formatting.level(float(sums.mean), unit) for sums in (raw, adjusted))
        return (
            f"{score} in {formatting.count(int(raw.count), 'sample')} over the last "
            f"{formatting.count(min(size, WEEK), 'monitored day')}, up to {self.dates[-1]}"
            + ("." if score == at_mix else f"; {at_mix} at the baseline's mix of tasks.")
        )


@dataclass(frozen=True)
class Monitored:
    watches: tuple[Watch, ...]
    gaps: tuple[str, ...]
    """A sentence for each thing that the samples leave unseen."""
    mix_changes: tuple[str, ...] = ()
    """A sentence for each workload whose mix of tasks has moved."""

    @property
    def alarmed(self) -> bool:
        return any(watch.alarmed for watch in self.watches)


def expected_score(result: DimensionResult) -> float:
    """What production should score on live traffic."""
    if result.basis:
        return result.basis.production
    score = result.eval.mean + result.delta.mean
    score += result.task_mix.change.mean if result.task_mix else 0
    return min(max(score, 0), 1) if result.unit == "rate" else score


def monitored(batches: Sequence[Batch], results: Results, criteria: Criteria) -> Monitored:
    watches, gaps, mixes = [], list[str](), []
    for workload, audited in results.workloads.items():
        its_batches = [batch for batch in batches if batch.workload == workload]
        last = max((batch.day for batch in its_batches), default=None)
        if last is None:
            gaps.append(f"No sample of {workload} has come in.")
        elif last < _week_before(batches):
            gaps.append(f"No sample of {workload} has come in since {last}.")
        changes = []
        for dimension, result in audited.dimensions.items():
            name = _sampled_as(its_batches, dimension, result)
            daily = _daily(its_batches, name)
            tolerance = criteria.tolerance(workload, dimension, rate=result.unit == "rate")
            if tolerance is None:
                if daily.dates:
                    gaps.append(f"{dimension} of {workload} has no registered tolerance to leave.")
                continue
            gaps += _unscored(its_batches, workload, name)
            if daily.dates:
                watches.append(_watch(workload, dimension, results, tolerance, daily))
                changes.append(mix_change(daily.strata, daily.by_stratum.count))
        mixes += [f"{workload}: {change}" for change in changes if change][:1]
    return Monitored(tuple(watches), tuple(gaps), tuple(mixes))


@dataclass(frozen=True)
class _Daily:
    """One dimension's scores, on the days that have any."""

    dates: tuple[date, ...]
    strata: tuple[str, ...]
    by_stratum: Sums
    versions: Versions


def _watch(
    workload: str, dimension: str, results: Results, tolerance: float, daily: _Daily
) -> Watch:
    result = results.workloads[workload].dimensions[dimension]
    dates, by_stratum = daily.dates, daily.by_stratum
    audited = (result.task_mix or result).production
    error = (audited.high - audited.low) / 2 / float(ndtri((1 + results.settings.level) / 2))
    rate, sharing = result.unit == "rate", len(results.workloads)
    expected = Expectation(expected_score(result), error, result.probes, tolerance, rate, sharing)
    days = at_baseline_mix(by_stratum, baseline_days(daily.strata, by_stratum.count))
    run, changes = history(expected, days), tuple(rollouts(daily.versions))
    alarms = tuple(_alarms(run, dates, days, daily.versions, changes, result.unit))
    samples = over_strata(by_stratum)
    is_forecast = rate and results.workloads[workload].real_requests
    return Watch(
        workload=workload,
        dimension=dimension,
        result=result,
        tolerance=tolerance,
        dates=dates,
        samples=samples,
        days=days,
        history=run,
        changes=changes,
        alarms=alarms,
        forecast=forecast(audited, samples, results.settings.level) if is_forecast else None,
    )


def _sampled_as(batches: Sequence[Batch], dimension: str, result: DimensionResult) -> str:
    """A workload whose probes are all to refuse calls that `refusal`, and its samples may not."""
    marked = any(REFUSAL_WHEN_EXPECTED in count.scores for b in batches for count in b.counts)
    return REFUSAL_WHEN_EXPECTED if marked and result.expect == "refuse" else dimension


def _week_before(batches: Sequence[Batch]) -> date:
    return date.fromordinal(max(max(batch.day for batch in batches).toordinal() - WEEK + 1, 1))


def _unscored(batches: Sequence[Batch], workload: str, dimension: str) -> Iterator[str]:
    start = _week_before(batches) if batches else date.max
    counts = [c for b in batches if b.day >= start for c in b.counts if dimension in c.scores]
    total = sum(count.samples for count in counts)
    empty = sum(count.samples for count in counts if count.scores[dimension] is None)
    if empty > _MANY_UNSCORED * total:
        yield (
            f"{empty:,} of the latest week's {formatting.count(total, 'sample')} of {workload} are "
            f"unscored on {formatting.dimension_phrase(dimension)}. A change in those is not seen."
        )


def _daily(batches: Sequence[Batch], dimension: str) -> _Daily:
    scored = []
    for batch in batches:
        for count in batch.counts:
            score = count.scores.get(dimension)
            if score is not None:
                scored.append((batch.day, count, score))
    dates = tuple(sorted({day for day, _, _ in scored}))
    index = {day: at for at, day in enumerate(dates)}
    strata = {name: at for at, name in enumerate(sorted({count.stratum for _, count, _ in scored}))}
    days = np.zeros((3, len(strata), len(dates)))
    versions: dict[tuple[Part, str], Floats] = defaultdict(lambda: np.zeros((3, len(dates))))
    for day, count, score in scored:
        sums = count.samples * np.array([1, score, score * score])
        days[:, strata[count.stratum], index[day]] += sums
        for part in PARTS:
            label = getattr(count, part)
            if label:
                versions[part, label][:, index[day]] += sums
    by_version = {key: Sums(*versions[key]) for key in sorted(versions)}
    return _Daily(dates, tuple(strata), Sums(*days), by_version)


def _alarms(
    run: History,
    dates: Sequence[date],
    days: Sums,
    versions: Versions,
    changes: Sequence[Rollout],
    unit: str,
) -> Iterator[Alarm]:
    since = 0
    for episode in run.episodes:
        stop = episode.stop(len(dates))
        named = suspects(episode, since, days, versions, changes, unit == "rate")
        level = float(days.between(episode.onset, stop).mean)
        against = "the audit expects" if episode.disagreement else "the baseline is"
        when = "its first monitored day, " if episode.onset == 0 else "about "
        finding = (
            f"Production {'has scored' if episode.cleared is None else 'scored'} "
            f"{formatting.level(level, unit)} since {when}{dates[episode.onset]}, where {against} "
            f"{formatting.level(episode.baseline, unit)}: "
            f"{formatting.change(level - episode.baseline, unit)}"
            f". Raised on {dates[episode.raised]}"
            f"{'' if episode.cleared is None else f', cleared on {dates[episode.cleared]}'}."
        )
        phrases = [_phrase(change, episode, dates, versions) for change in named]
        cause = (
            f"It came with {', and with '.join(phrases)}." if named else _none(episode, versions)
        )
        yield Alarm(episode, finding, cause, tuple(named))
        since = stop


def _phrase(change: Rollout, episode: Episode, dates: Sequence[date], versions: Versions) -> str:
    what = f"the {change.part} change from {change.old} to {change.new}"
    shares = share(versions, change.part, change.new)
    if shares[change.start : change.start + 2].max() >= _WHOLE:
        return f"{what} on {dates[change.start]}"
    day = min(episode.raised, change.stop - 1)
    return (
        f"{what}, rolled out from {dates[change.start]} "
        f"({shares[day]:.0%} of samples on {dates[day]})"
    )


def _none(episode: Episode, versions: Versions) -> str:
    unlabelled = [part for part in PARTS if all(part != other for other, _ in versions)]
    if unlabelled == list(PARTS):
        return "The samples have no version labels, so no change can be named."
    advice = (
        "The audit and production disagree: look at how the samples are drawn and scored, and "
        "at whether the audited system is the one that is live."
        if episode.disagreement
        else "Look at the traffic, the grader, and anything that changes behind a fixed label."
    )
    unseen = f" The samples have no {' or '.join(unlabelled)} label." if unlabelled else ""
    return f"No model, prompt or harness change came with it.{unseen} {advice}"
