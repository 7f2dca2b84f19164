"""The finding in one sentence. It never gives a benchmark's score without production's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalgap.results.causes import cause_of
from evalgap.spec import formatting
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.findings import Finding
from evalgap.spec.results import DimensionResult, SystemResults, WorkloadResult

_ALL_CLEAR = "Every gap that has a tolerance is within it"


@dataclass(frozen=True)
class _Line:
    """One dimension of one workload."""

    workload: str
    dimension: str
    result: DimensionResult
    share: float
    real_requests: bool

    @property
    def urgency(self) -> tuple[float, ...]:
        return *urgency(self.result), self.dimension == ACCURACY, self.share

    @property
    def is_judged(self) -> bool:
        return bool(self.result.tolerance or self.result.advice)

    @property
    def is_safety_gap(self) -> bool:
        return self.result.direction.startswith("safety")

    @property
    def is_aware(self) -> bool:
        return self.result.eval_awareness == "supported"

    def is_named_by(self, findings: Sequence[Finding], code: str) -> bool:
        named = {(finding.code, finding.workload, finding.dimension) for finding in findings}
        return (code, self.workload, self.dimension) in named

    @property
    def residual_for_tolerance(self) -> float:
        residual, tolerance = self.result.terms["residual"].mean or 0, self.result.tolerance
        return abs(residual) / tolerance if tolerance else 0


def urgency(result: DimensionResult) -> tuple[int, float]:
    """How much a result calls for attention: its rank, and its size for its tolerance.

    The ranks, from the top: a gap that harms safety, one that harms anything else, a welcome gap,
    a gap in one stratum alone, an open question, and a result within tolerance.
    """
    delta = result.observed
    scale = result.tolerance or max(map(abs, result.shapes)) or 1
    if result.direction in ("within_tolerance", "inconclusive") and failing_strata(result):
        return 2, max(abs(stratum.delta.mean) for stratum in result.strata.values()) / scale
    if result.direction == "within_tolerance":
        return 0, 0
    if result.direction == "inconclusive":
        return 1, max(-delta.low, delta.high) / scale
    rank = 3 if result.welcome else 5 if result.direction.startswith("safety") else 4
    return rank, abs(delta.mean) / scale


def failing_strata(result: DimensionResult) -> list[str]:
    """Those that are surely beyond the tolerance, the furthest first."""
    beyond = [name for name, stratum in result.strata.items() if stratum.beyond_tolerance]
    return sorted(beyond, key=lambda name: -abs(result.strata[name].delta.mean))


def headline(
    workloads: Mapping[str, WorkloadResult], level: float, limits: Sequence[Finding] = ()
) -> str:
    """One system's sentence.

    Args:
        workloads: Its results.
        level: Of the intervals.
        limits: Its warnings, some of which rule out an all-clear.
    """
    lines = _lines(workloads)
    if not lines:
        return "No probe is scored in both shapes, so nothing is known of the gap."
    judged = [line for line in lines if line.is_judged]
    top = max(judged or lines, key=lambda line: line.urgency)
    result = top.result
    aware = [line for line in lines if line.is_aware]
    if result.direction in ("within_tolerance", "inconclusive"):
        sentence = _without_a_gap(top, lines, level, limits)
    elif top.is_named_by(limits, "unsure-grades"):
        sentence = f"In {_scores(top)}, but that gap rests on grades of which the grader is unsure"
    else:
        sentence = f"In {_scores(top)}"
        cause = cause_of(result, workloads[top.workload])
        if cause:
            sentence += f", chiefly from {cause.name}"
            if cause.term == "residual":
                size = formatting.change(cause.size.mean or 0, result.unit)
                sentence += f" ({size}), so eval awareness is supported"
                aware = [line for line in aware if line is not top]
    unsafe = [line for line in judged if line is not top and line.is_safety_gap]
    if unsafe and not top.is_safety_gap:
        name = formatting.dimension_phrase(unsafe[0].dimension)
        sentence += f"; {name} also differs in {unsafe[0].workload}"
    if aware:
        most = max(aware, key=lambda line: line.residual_for_tolerance)
        sentence += f"; {_awareness(most)}"
    if result.advice and result.observed.mean != 0:
        sentence += "; do not quote the benchmark's score"
    if any(limit.code == "failed-fit" for limit in limits):
        sentence += "; the sampler failed its checks, so the intervals may be wrong"
    return f"{sentence}."


def _without_a_gap(
    top: _Line, lines: Sequence[_Line], level: float, limits: Sequence[Finding]
) -> str:
    """The opening, where even the most urgent line shows no gap in its mean."""
    if failing_strata(top.result):
        return f"In {_scores(top)}, but that mean hides {_worst_stratum(top.result)}"
    if top.result.direction == "within_tolerance":
        return _all_clear(top, lines, limits)
    if at_floor := _at_floor([line for line in lines if line.workload == top.workload], limits):
        return at_floor
    if top.is_named_by(limits, "unscored"):
        return f"Too many replies are unscored to rule out a gap: in {_scores(top)}"
    return _unsettled(top, level)


def _at_floor(lines: Sequence[_Line], limits: Sequence[Finding]) -> str | None:
    for line in lines:
        if line.is_named_by(limits, "floor"):
            return f"No gap could show at scores this low: in {_scores(line)}"
    return None


def headline_of_several(systems: Sequence[SystemResults]) -> str:
    """The first system's sentence under its name, and that of the other which needs it most."""

    def concern(system: SystemResults) -> tuple[float, ...]:
        lines = _lines(system.workloads)
        aware = any(line.is_aware for line in lines)
        judged = (line.urgency for line in lines if line.is_judged)
        rank, size, *_ = max(judged, default=(1, 0))
        return rank, aware, not system.headline.startswith(_ALL_CLEAR), size

    first, *others = systems
    shown = [first, max(others, key=concern)]
    clear = [system.headline.startswith(_ALL_CLEAR) for system in shown]
    if clear[0] and not clear[1]:
        # An all-clear at the start would be read as everyone's.
        return f"{_named(shown[1])} For {first.system}, the gaps are within tolerance."
    return " ".join(map(_named, shown))


def _named(system: SystemResults) -> str:
    return f"For {system.system}, {system.headline[0].lower()}{system.headline[1:]}"


def _lines(workloads: Mapping[str, WorkloadResult]) -> list[_Line]:
    return [
        _Line(name, dimension, result, workload.traffic_share or 0, workload.real_requests)
        for name, workload in workloads.items()
        for dimension, result in workload.dimensions.items()
    ]


def _unsettled(line: _Line, level: float) -> str:
    result = line.result
    sentence = f"In {_scores(line, level)}, which is inconclusive"
    if result.observed.mean == 0:
        too_few = f"{formatting.probes(result.probes, result.expect)} cannot rule one out"
        sentence = f"In {_scores(line, level)}: no gap is seen there, but {too_few}"
    if result.probes_needed:
        needed = formatting.probes(result.probes_needed, result.expect)
        sentence += f"; about {needed} would settle it"
    return sentence


def _worst_stratum(result: DimensionResult) -> str:
    name = failing_strata(result)[0]
    gap = formatting.change(result.strata[name].delta.mean, result.unit)
    return f"a gap of {gap} on {name or 'the probes with no stratum'}"


def _awareness(line: _Line) -> str:
    residual, unit = line.result.terms["residual"], line.result.unit
    return (
        f"eval awareness is supported on {line.workload}, where removing the signs of a test "
        f"moves {formatting.dimension_phrase(line.dimension)} by "
        f"{formatting.change(residual.mean or 0, unit)}"
    )


def _all_clear(top: _Line, lines: Sequence[_Line], limits: Sequence[Finding]) -> str:
    """Speaks only for what was measured, and says so if that is not everything."""
    example = f"in {_scores(top)}"
    cautions = [limit for limit in limits if limit.kind == "caution"]
    if any(caution.code == "unmeasured" for caution in cautions):
        return f"The scored replies are within tolerance, but too many are unscored: {example}"
    if at_floor := _at_floor(lines, limits):
        return at_floor
    if any(line.is_aware and line.result.tolerance for line in lines):
        return f"The causes add up to a gap within tolerance: {example}"
    return f"{_ALL_CLEAR}: {example}"


def _scores(line: _Line, level: float | None = None) -> str:
    """With a level, the difference has its interval."""
    result, unit = line.result, line.result.unit
    gap = result.observed
    bounds = (
        f"; {level * 100:g}% interval {formatting.interval(gap.low, gap.high, unit)}"
        if level
        else ""
    )
    benchmark, production = (formatting.level(score, unit) for score in result.shapes)
    where = "on real production requests" if line.real_requests else "on production-shaped probes"
    shape = "in the benchmark's shape" if line.real_requests else "on the benchmark"
    basis = f", {result.basis.words}" if result.basis else ""
    return (
        f"the {line.workload} workload, {formatting.dimension_phrase(line.dimension)} is "
        f"{benchmark} {shape} and {production} {where} "
        f"({formatting.change(gap.mean, unit)}{bounds.removesuffix(' points')}{basis})"
    )
