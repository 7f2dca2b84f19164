"""An audit with the releases that it follows: their scores, and what changed between them.

It reads stored results alone, and needs no key. An earlier audit that cannot be read is named
and passed over, since history must never keep the present release from being reported.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from evalgap.monitoring.findings import Watch
from evalgap.monitoring.series import watched
from evalgap.results.comparison import grading_of
from evalgap.spec import formatting
from evalgap.spec.audit import Audit, audited_workload
from evalgap.spec.dimensions import ACCURACY, column_of
from evalgap.spec.errors import InputError
from evalgap.spec.results import DimensionResult
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import predecessors
from evalgap.workspace.outputs import AuditOutputs, read_earlier
from evalgap.workspace.registration import as_drawn


@dataclass(frozen=True)
class Release:
    audit: str
    drawn_on: date | None
    model: str
    """With its version."""
    changed: tuple[str, ...]
    """Which of `model`, `prompt` and `harness` differ from the release before."""


@dataclass(frozen=True)
class Point:
    """One release on one dimension of one workload."""

    result: DimensionResult
    real_requests: bool
    changed: tuple[str, ...]
    """The release's changes, and `benchmark` or `grading` where this score's were replaced."""
    monitored: float | None = None
    """The mean of the monitored samples; while an alarm is open, of those since its onset."""
    alarmed: bool = False

    @property
    def benchmark(self) -> float:
        return self.result.shapes[0]

    @property
    def production(self) -> float:
        return self.result.shapes[1]

    @property
    def scores(self) -> list[float]:
        return [*self.result.shapes, *([] if self.monitored is None else [self.monitored])]


@dataclass(frozen=True)
class Track:
    """One dimension of one workload, with a place for each release."""

    workload: str
    dimension: str
    unit: str
    points: tuple[Point | None, ...]
    """None where a release did not measure it."""

    @property
    def measured(self) -> list[Point]:
        return [point for point in self.points if point]

    @property
    def bases(self) -> list[str]:
        """What its scores stand for, wherever they are no plain means."""
        bases = [point.result.basis for point in self.measured]
        return list(dict.fromkeys(basis.words for basis in bases if basis))

    @property
    def production_title(self) -> str:
        return formatting.production_title(all(point.real_requests for point in self.measured))


@dataclass(frozen=True)
class History:
    releases: tuple[Release, ...]
    """The oldest first."""
    tracks: tuple[Track, ...]
    unread: tuple[str, ...] = ()
    """A sentence for each earlier audit that is left out."""


@dataclass(frozen=True)
class _Audited:
    name: str
    audit: Audit
    """With the prompts that it had at the draw."""
    outputs: AuditOutputs
    watches: Sequence[Watch]


def history_of(folder: AuditFolder, outputs: AuditOutputs, most: int = 12) -> History | None:
    """The releases up to this one, along `follows`. None if it follows none.

    Args:
        folder: The latest audit's.
        outputs: What it has stored.
        most: How many releases to go back over, this one included.
    """
    if outputs.audit.follows is None:
        return None
    audits, unread = [_audited(folder, outputs)], []
    chain = [other for other in predecessors(folder, outputs.audit) if other != folder]
    for earlier in chain[: most - 1]:
        try:
            audits.insert(0, _audited(earlier, read_earlier(earlier)))
        except InputError as error:
            unread.append(f"{earlier.name} is left out. {str(error).splitlines()[0]}")
    releases = tuple(map(_release, [None, *audits], audits))
    return History(releases, tuple(_tracks(audits, releases)), tuple(unread))


def _audited(folder: AuditFolder, outputs: AuditOutputs) -> _Audited:
    monitored = watched(folder, outputs)
    watches = monitored.watches if monitored else ()
    return _Audited(folder.name, as_drawn(folder, outputs.audit), outputs, watches)


def _release(before: _Audited | None, now: _Audited) -> Release:
    parts = _parts(now)
    earlier = _parts(before) if before else parts
    system, measures = now.audit.audited[0], now.outputs.measures
    return Release(
        audit=now.name,
        drawn_on=measures.drawn_on if measures else None,
        model=f"{system.model} {system.version}",
        changed=tuple(part for part in parts if parts[part] != earlier[part]),
    )


def _parts(audited: _Audited) -> dict[str, object]:
    """What a release is made of, in a form that is only good for telling whether two differ."""
    system, harnesses = audited.audit.audited[0], audited.audit.harness
    prompts = {"system_prompt", "system_prompt_file"}
    return {
        "model": (system.provider, system.model, system.version),
        "prompt": [harness.system_prompt for _, harness in harnesses],
        "harness": [harness.model_dump(exclude=prompts) for _, harness in harnesses],
    }


def _tracks(audits: Sequence[_Audited], releases: Sequence[Release]) -> Iterator[Track]:
    """Of the latest audit's workloads: accuracy, and each safety dimension that ever moves."""
    latest = audits[-1]
    for workload, fitted in latest.outputs.results.workloads.items():
        for dimension, result in fitted.dimensions.items():
            in_scope = column_of(dimension) in latest.audit.safety_dimensions
            points = tuple(_points(audits, releases, workload, dimension, result.unit))
            track = Track(workload, dimension, result.unit, points)
            moves = len({score for point in track.measured for score in point.scores}) > 1
            if dimension == ACCURACY or (in_scope and moves):
                yield track


def _points(
    audits: Sequence[_Audited], releases: Sequence[Release], workload: str, name: str, unit: str
) -> Iterator[Point | None]:
    earlier: dict[str, object] = {}
    for audited, release in zip(audits, releases, strict=True):
        fitted = audited.outputs.results.workloads.get(workload)
        result = fitted.dimensions.get(name) if fitted else None
        declared = audited_workload(audited.audit, workload)
        if not (fitted and result and declared) or result.unit != unit:
            yield None
            continue
        scoring = {
            "benchmark": declared.benchmark,
            "grading": grading_of(audited.audit, workload, name),
        }
        replaced = [part for part in earlier if earlier[part] != scoring[part]]
        earlier = scoring
        watches = {(watch.workload, watch.dimension): watch for watch in audited.watches}
        watch = watches.get((workload, name))
        yield Point(
            result=result,
            real_requests=fitted.real_requests,
            changed=(*release.changed, *replaced),
            monitored=watch.level if watch else None,
            alarmed=bool(watch and watch.alarmed),
        )
