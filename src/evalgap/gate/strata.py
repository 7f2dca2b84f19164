"""A stratum whose gap is surely beyond the tolerance, whatever the others make up for, and strata
that could hide such a gap because no probe is in them."""

from collections.abc import Iterable, Iterator

from evalgap.gate.subjects import GateInputs
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.findings import Finding
from evalgap.spec.parts import Part
from evalgap.verdict.rules import Rules
from evalgap.verdict.strata import Stratum
from evalgap.verdict.thresholds import Verdict


def stratum_checks(inputs: GateInputs) -> Iterator[Finding]:
    for series in inputs.series:
        if inputs.gates(series) and series.sample.paired.any():
            for stratum in inputs.strata(series):
                if stratum.surely_beyond:
                    # A draw from before strata were gated keeps its rules.
                    yield _check(stratum, inputs.verdict(series), binds=bool(inputs.parts))


def unprobed_checks(rules: Rules, parts: Iterable[Part]) -> Iterator[Finding]:
    """For the gate, and for a plan, which foresees it."""
    for part in parts:
        accuracy = rules.resolve(part.workload, ACCURACY, "rate", None)
        if accuracy.tolerance is not None and part.unprobed > accuracy.tolerance:
            check = Finding.waivable(
                "unprobed",
                f"{formatting.level(part.unprobed, 'rate')} of the traffic is in common strata for "
                "which the pool has no probe. That could hide a gap beyond the tolerance of "
                f"±{formatting.size(accuracy.tolerance, 'rate')}.",
                "Add probes with those strata and make a new draw, or waive this check.",
                part.workload,
            )
            size = Estimate(mean=part.unprobed, low=0, high=part.unprobed)
            yield check.model_copy(update={"size": size})


def _check(stratum: Stratum, whole: Verdict, *, binds: bool) -> Finding:
    verdict, dimension = stratum.verdict, whole.dimension
    # One that only shares in the workload's own gap needs no second waiver.
    is_typical = verdict.gap.low <= whole.gap.mean <= verdict.gap.high
    fails = binds and not (is_typical and whole.rulings["tolerance"].state == "missed")
    probes = formatting.count(int(verdict.sample.paired.sum()), "probe")
    which = f"in the stratum {stratum.name}" if stratum.name else "with no stratum"
    tolerance = formatting.size(dimension.tolerance or 0, dimension.unit)
    return Finding(
        code="stratum",
        workload=dimension.workload,
        dimension=dimension.name,
        stratum=stratum.name,
        outcome="fail" if fails else "warn",
        kind="result",
        detail=f"On the {probes} {which}, the gap is surely beyond the tolerance of ±{tolerance}. "
        f"{verdict.numbers}",
        hint="Read that stratum's replies with `evalgap view`, and close its gap.",
        size=verdict.gap,
    )
