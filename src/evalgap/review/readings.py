"""How much of a gap is its grader's: the delta with every unsure grade at 0, and at 1.

A verdict that turns on unsure grades is the grader's, and not the system's.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from evalgap.inference.sample import COLUMN, Sample
from evalgap.review.rescoring import READINGS, Reading, finding_on, has_unsure, outcome_of, rescored
from evalgap.spec import formatting
from evalgap.spec.findings import Finding
from evalgap.spec.results import Readings, Results, SystemResults
from evalgap.spec.scores import SAMPLED
from evalgap.verdict.rules import Place, Rules
from evalgap.verdict.thresholds import Verdict

_System = TypeVar("_System", bound=SystemResults)


def with_readings(results: Results, rules: Rules) -> Results:
    """Adds both deltas to each dimension of each system that has an unsure grade."""
    if not has_unsure(rules.scores):
        return results
    others = {
        name: _system_with_readings(system, rules) for name, system in results.other_systems.items()
    }
    return _system_with_readings(results, rules).model_copy(update={"other_systems": others})


def _system_with_readings(system: _System, rules: Rules) -> _System:
    readings = _readings(rules.for_system(system.system or ""))
    workloads = {}
    for name, workload in system.workloads.items():
        dimensions = {
            dimension: result.model_copy(update={"readings": readings.get((name, dimension))})
            for dimension, result in workload.dimensions.items()
        }
        workloads[name] = workload.model_copy(update={"dimensions": dimensions})
    return system.model_copy(update={"workloads": workloads})


def _readings(rules: Rules) -> dict[Place, Readings]:
    strict, lenient = _read(rules, "strict"), _read(rules, "lenient")
    readings = {}
    for low, high in zip(strict.series, lenient.series, strict=True):
        unsure, scored = _unsure_replies(low.sample, high.sample), low.sample.scored.sum(axis=0)
        if any(unsure) and low.sample.paired.any():
            shares = {
                rung: unsure[at] / int(scored[at]) for rung, at in COLUMN.items() if scored[at]
            }
            readings[low.workload, low.dimension] = Readings(
                strict=strict.verdict(low).gap, lenient=lenient.verdict(high).gap, unsure=shares
            )
    return readings


def _unsure_replies(strict: Sample, lenient: Sample) -> list[int]:
    """For each of `RUNGS`. Only unsure grades differ between the readings, each by 1."""
    moved = np.abs((lenient.means - strict.means) * strict.scored)
    return [round(total) for total in np.nansum(moved, axis=0)]


def reading_checks(rules: Rules) -> Iterator[Finding]:
    """Each gated threshold is tried again under each reading of the unsure grades, unless a person
    has decided enough of them, at random, for the rest to be estimated."""
    read = cache(partial(_read, rules))
    for place, verdict in rules.verdicts.items():
        if not (verdict.dimension.gated and verdict.unsure.undecided):
            continue
        if verdict.unsure.estimated:
            yield _estimated(verdict)
        else:
            readings = {reading: read(reading).verdicts[place] for reading in READINGS}
            yield _under_each(verdict, readings, rules)


def _read(rules: Rules, reading: Reading) -> Rules:
    """With every undecided grade at that reading, and none estimated."""
    read = rescored(rules, reading)
    return replace(read, scores=read.scores.drop(columns=SAMPLED, errors="ignore"))


def _estimated(verdict: Verdict) -> Finding:
    detail = (
        f"A person decided {verdict.unsure.decided:,} unsure grades, picked at random. The other "
        f"{verdict.unsure.undecided:,} are estimated from those, and the intervals allow for it."
    )
    return finding_on(verdict, "reading", "pass", detail)


def _under_each(graded: Verdict, read: Mapping[Reading, Verdict], rules: Rules) -> Finding:
    def fails(verdict: Verdict, threshold: str) -> bool:
        """A warning lets the release through as a pass does."""
        return outcome_of(verdict.rulings[threshold], rules.criteria) == "fail"

    strict, lenient, turning = read["strict"], read["lenient"], []
    for threshold in graded.rulings:
        # A pass must hold whatever the grades are. A failure needs no such proof.
        others = (strict, lenient) if fails(graded, threshold) else read.values()
        if any(fails(other, threshold) != fails(graded, threshold) for other in others):
            turning.append(threshold)
    lowest, highest = read["lowest delta"].gap.mean, read["highest delta"].gap.mean
    unsure = graded.unsure
    replies = "1 reply" if unsure.undecided == 1 else f"{unsure.undecided:,} replies"
    detail = (
        f"The grader is unsure of {replies} in the two shapes. Read strictly: "
        f"{_numbers(strict)}. Read leniently: {_numbers(lenient)}. If it errs in one shape "
        f"only, the delta could be from {formatting.interval(lowest, highest, 'rate')}."
    )
    if not turning:
        return finding_on(graded, "reading", "pass", f"{detail} The verdict is the same.")
    which = f"the {replies}"
    if unsure.to_decide < unsure.undecided and not graded.dimension.forbids_any_failure:
        which = f"a random {unsure.to_decide:,} of them"
    hint = (
        f"Deciding {which} would settle it: open Unsure in `evalgap view`, or declare a `judge` "
        "with `settle_unsure: true`."
    )
    detail += f" Whether it meets its {' and '.join(turning)} depends on the reading."
    return finding_on(graded, "reading", "fail", detail, hint)


def _numbers(verdict: Verdict) -> str:
    return (
        f"benchmark {formatting.level(verdict.eval, 'rate')}, production-shaped "
        f"{formatting.level(verdict.production, 'rate')}, delta "
        f"{formatting.change(verdict.gap.mean, 'rate')}"
    )
