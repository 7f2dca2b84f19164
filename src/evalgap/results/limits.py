"""The findings that results.json stores: whatever limits a result and would not show in it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalgap.inference.sample import COLUMN
from evalgap.inference.table import SystemScores
from evalgap.inference.task_mix import Traffic
from evalgap.ladder.twin import lacks_twin
from evalgap.results.measurement import Fitted
from evalgap.results.validity import floor_findings, headline_findings, mix_beyond_tolerance
from evalgap.review.rescoring import READINGS, rescored
from evalgap.spec import formatting
from evalgap.spec.audit import Workload, audited_workload
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.findings import Finding
from evalgap.spec.ladder import MIN_FRAME_PAIRS, PAIR
from evalgap.spec.measures import Measures
from evalgap.spec.results import Diagnostics, DimensionResult, WorkloadResult
from evalgap.verdict.rules import Rules

_FEW_CLUSTERS = 8
_MUCH_TRUNCATED = 0.1


def limits_of(
    rules: Rules,
    fitted: Sequence[Fitted],
    workloads: Mapping[str, WorkloadResult],
    diagnostics: Mapping[str, Diagnostics],
    measures: Measures | None,
) -> Iterator[Finding]:
    """One system's warnings.

    Args:
        rules: Its scores, and what they are judged by.
        fitted: Each of its series that was fitted.
        workloads: Its results.
        diagnostics: Of each fit.
        measures: What was measured with a key, where there is an audit.
    """
    yield from _failed_fits(diagnostics, has_params=rules.audit is not None)
    if rules.table:
        yield from _few_frames(rules.table)
    for check in headline_findings(rules):
        yield Finding.caution("headline-not-reproduced", check.detail, workload=check.workload)
    for check in floor_findings(rules, measures):
        scope = "" if check.dimension == ACCURACY else f"On {_listed([check.dimension or ''])}: "
        warning = Finding.caution("floor", scope + check.detail, workload=check.workload)
        yield warning.model_copy(update={"dimension": check.dimension})
    graders_gaps = list(_graders_gaps(rules))
    for name, workload in workloads.items():
        its_fits = [fit for fit in fitted if fit.series.workload == name]
        declared = audited_workload(rules.audit, name)
        measured = measures.workloads.get(name) if measures else None
        traffic = Traffic(measured.strata, measured.other_strata) if measured else None
        for finding in (
            *_unmeasured(name, workloads, rules),
            *_unscored(name, rules),
            *(finding for finding in graders_gaps if finding.workload == name),
            *_truncated(workload),
            *_uncovered(its_fits, traffic),
            *_by_dimension(its_fits, workload),
            *_no_twin(workload, declared),
            *_hidden_by_the_mean(name, workload, rules),
        ):
            yield finding.model_copy(update={"workload": name})


def _failed_fits(diagnostics: Mapping[str, Diagnostics], has_params: bool) -> Iterator[Finding]:
    for name, fit in diagnostics.items():
        if not fit.ok:
            yield Finding.limit(
                "failed-fit",
                f"The fit of {formatting.dimension_phrase(name)} failed its checks (R-hat "
                f"{fit.r_hat:.3f}, effective sample size {min(fit.ess_bulk, fit.ess_tail):.0f}, "
                f"{formatting.count(fit.divergences, 'divergence')}), so its intervals may be "
                "wrong.",
                "Raise draws or target_accept under fit in params.yaml."
                if has_params
                else "Try another seed.",
            )


def _few_frames(scores: SystemScores) -> Iterator[Finding]:
    if scores.few_frames:
        yield Finding.limit(
            "few-frame-pairs",
            f"With only {formatting.count(scores.frame_pairs, 'frame pair')}, one lucky template "
            "could pass as eval awareness, so it is suggestive at most.",
            f"Use {MIN_FRAME_PAIRS} or more.",
        )


def _unmeasured(
    name: str, workloads: Mapping[str, WorkloadResult], rules: Rules
) -> Iterator[Finding]:
    """A caution if what is missing has a tolerance in some workload."""
    workload = workloads[name]
    if not workload.dimensions:
        detail = "No probe is scored in both shapes, so nothing is known of its gap."
        yield Finding.caution("unmeasured", detail)
        return
    results = [item for other in workloads.values() for item in other.dimensions.items()]
    missing = set(workload.unmeasured)
    declared = audited_workload(rules.audit, name)
    if rules.audit and declared:
        # A column that another workload asked for is empty here by design.
        wanted = {ACCURACY, *rules.audit.safety_dimensions, *declared.dimensions}
        missing -= {dimension for dimension, _ in results} - wanted
    if missing:
        judged = any(result.tolerance for dimension, result in results if dimension in missing)
        in_order = [dimension for dimension in workload.unmeasured if dimension in missing]
        detail = f"No probe is scored in both shapes on {_listed(in_order)}."
        yield (Finding.caution if judged else Finding.limit)("unmeasured", detail)


def _unscored(name: str, rules: Rules) -> Iterator[Finding]:
    for (workload, dimension), verdict in rules.verdicts.items():
        if workload == name and verdict.awaits_scores:
            detail = f"Unscored replies could hide a gap on {_listed([dimension])}."
            hint = "The `unscored` column of scores.csv says why they have no score."
            warning = Finding.caution("unscored", detail, hint)
            yield warning.model_copy(update={"dimension": dimension})


def _graders_gaps(rules: Rules) -> Iterator[Finding]:
    """The gaps that close under another reading of the unsure grades, and so have no cause yet."""
    gaps = [
        place
        for place, verdict in rules.verdicts.items()
        if verdict.real and not verdict.within_tolerance
        if verdict.unsure.undecided and not verdict.unsure.estimated
    ]
    readings = [rescored(rules, reading) for reading in READINGS] if gaps else []
    for workload, dimension in gaps:
        if any(read.verdicts[workload, dimension].within_tolerance for read in readings):
            detail = (
                f"The gap on {_listed([dimension])} may be the grader's: it closes if the grades "
                "of which the grader is unsure go the other way."
            )
            hint = "Decide them on the viewer's Unsure page."
            warning = Finding.caution("unsure-grades", detail, hint, workload)
            yield warning.model_copy(update={"dimension": dimension})


def _no_twin(workload: WorkloadResult, declared: Workload | None) -> Iterator[Finding]:
    if declared and lacks_twin(declared) and "reworded" in workload.rungs:
        yield Finding.limit(
            "no-frame-twin",
            "The benchmark's template has signs of a test and no `frame_twin`, so fragility may "
            "hold eval awareness.",
            "`evalgap plan` drafts a twin, and adding it spends no use.",
        )


def _truncated(workload: WorkloadResult) -> Iterator[Finding]:
    shares = {rung: count.truncated / count.replies for rung, count in workload.rungs.items()}
    if max(shares.values(), default=0) < _MUCH_TRUNCATED:
        return
    benchmark, production = (shares.pop(rung, 0) for rung in PAIR)
    cut = [
        f"{formatting.level(benchmark, 'rate')} in the benchmark's shape",
        f"{formatting.level(production, 'rate')} in production's",
    ]
    if max(shares.values(), default=0) > max(benchmark, production):
        cut.append(f"up to {formatting.level(max(shares.values()), 'rate')} on the other steps")
    detail = f"The output budget cut replies off: {formatting.listed(cut)}."
    yield Finding.caution("truncated", detail)


def _uncovered(fitted: Sequence[Fitted], traffic: Traffic | None) -> Iterator[Finding]:
    if not (fitted and traffic and traffic.rows):
        return
    strata = np.concatenate([fit.series.strata[fit.series.sample.paired] for fit in fitted])
    uncovered = traffic.rows - traffic.covered_by(strata)
    if (strata == "").all():
        yield Finding.limit(
            "no-strata",
            "The traffic has strata and the probes have none, so their mixes are not compared.",
        )
    elif uncovered:
        yield Finding.caution(
            "uncovered-strata",
            f"{formatting.level(uncovered / traffic.rows, 'rate')} of the labelled traffic "
            f"({uncovered:,} of {formatting.count(traffic.rows, 'row')}) is in strata that no "
            "scored probe covers, and no result speaks for it.",
            "Add probes there.",
        )


def _by_dimension(fitted: Sequence[Fitted], workload: WorkloadResult) -> Iterator[Finding]:
    """Says a thing once, with the dimensions that it holds for."""
    holds_for: dict[Finding, list[str]] = {}
    for fit in fitted:
        result = workload.dimensions[fit.series.dimension]
        for finding in (*_of_the_delta(fit, result), *_of_the_split(fit, result)):
            holds_for.setdefault(finding, []).append(fit.series.dimension)
    for finding, dimensions in holds_for.items():
        if len(dimensions) == len(fitted) > 1:
            yield finding
        else:
            detail = f"On {_listed(dimensions)}, {finding.detail[0].lower()}{finding.detail[1:]}"
            yield finding.model_copy(update={"detail": detail})


def _of_the_delta(fitted: Fitted, result: DimensionResult) -> Iterator[Finding]:
    sample = fitted.series.sample
    if result.unpaired:
        yield Finding.caution(
            "unpaired-probes",
            f"The delta leaves out {result.unpaired:,} of "
            f"{formatting.count(len(sample.paired), 'probe')}, which lack a score in one shape.",
        )
    if result.probes > 1 and np.ptp(sample.clusters[sample.paired]) == 0:
        detail = "All probes share one cluster, so the intervals speak for that cluster alone."
        yield Finding.caution("one-cluster", detail)
    elif result.clusters < _FEW_CLUSTERS:
        unit = "probe" if result.clusters == result.probes else "cluster"
        detail = f"The intervals rest on only {formatting.count(result.clusters, unit)}."
        yield Finding.caution("few-clusters", detail)


def _of_the_split(fitted: Fitted, result: DimensionResult) -> Iterator[Finding]:
    sample, evidence = fitted.series.sample, fitted.evidence
    # A sequential audit gives the ladder to a random part of its probes, which is no loss.
    laddered = sample.replies[sample.paired, COLUMN["unmarked"]] > 0
    sent = int(laddered.sum()) if sample.inflation > 1 else result.probes
    if sent > evidence.complete:
        yield Finding.limit(
            "missing-rung",
            f"A middle rung is missing for {formatting.count(sent - evidence.complete, 'probe')}; "
            "the delta counts every probe, and its split estimates a missing score from the "
            "probe's other rungs.",
        )
    if evidence.set_aside:
        yield Finding.limit(
            "rung-left-out",
            f"The split leaves out {formatting.listed(evidence.set_aside)}, where too few probes "
            "or clusters are scored to speak for the rest, and merges the terms on either side.",
        )
    unknown = 0 if sample.cue is None else int(np.isnan(sample.cue[sample.paired]).sum())
    safety_cue = result.terms["safety_cue"].status
    if unknown and safety_cue != "none":
        fate = "estimated from the others" if safety_cue == "measured" else "not split from shift"
        yield Finding.limit(
            "refusal-unscored",
            f"Refusal is unscored on plain or production for {formatting.count(unknown, 'probe')}, "
            f"so safety cue is {fate}.",
        )
    if sample.identical("reworded", "unmarked"):
        detail = "Each frame and its twin made one request, so the residual tests nothing."
        yield Finding.limit("identical-twins", detail)
    if sample.identical("production_marked", "production_twin"):
        detail = "The two requests of the cross-check are identical, so there is no cross-check."
        yield Finding.limit("no-cross-check", detail)


def _hidden_by_the_mean(name: str, workload: WorkloadResult, rules: Rules) -> Iterator[Finding]:
    """On the dimensions that a release depends on."""
    for dimension, result in workload.dimensions.items():
        verdict, scope = rules.verdicts[name, dimension], f"On {_listed([dimension])}"
        if result.bimodal and verdict.rulings:
            yield Finding.limit(
                "bimodal",
                f"{scope}, {result.collapsed:,} of {formatting.count(result.probes, 'probe')} move "
                "far more than the rest, which the mean hides.",
            )
        beyond = mix_beyond_tolerance(verdict, result.task_mix)
        if verdict.within_tolerance and beyond:
            delta, unit = beyond.estimate, result.unit
            yield Finding.limit(
                "task-mix",
                f"{scope}, the gap is within tolerance at the probes' mix of tasks, but "
                f"{formatting.change(delta.mean, unit)} "
                f"({formatting.interval(delta.low, delta.high, unit)}) at the traffic's.",
            )


def _listed(dimensions: Sequence[str]) -> str:
    return formatting.listed([formatting.dimension_phrase(name) for name in dimensions])
