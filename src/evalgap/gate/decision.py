"""The release decision. It passes only on evidence, or by a waiver that has not lapsed.

Whatever makes it more lenient than the default is a check of its own, so no pass is silent.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from evalgap.gate.baseline import Baseline, baseline_checks
from evalgap.gate.changes import change_checks
from evalgap.gate.mitigations import mitigation_checks
from evalgap.gate.near_copies import near_copy_checks
from evalgap.gate.regressions import regression_checks
from evalgap.gate.soundness import notices, scored_checks, soundness_checks, unbound_limit_checks
from evalgap.gate.strata import stratum_checks, unprobed_checks
from evalgap.gate.subjects import GateInputs, Subject
from evalgap.gate.thresholds import threshold_checks
from evalgap.gate.validity import validity_checks
from evalgap.gate.waivers import with_offer, with_waivers
from evalgap.monitoring.checks import alarm_checks
from evalgap.monitoring.findings import Monitored
from evalgap.review.corrected_passes import correction_checks
from evalgap.review.findings import grader_checks
from evalgap.review.judges import judge_checks
from evalgap.review.readings import reading_checks
from evalgap.spec import formatting
from evalgap.spec.criteria import level_of_try
from evalgap.spec.dimensions import REFUSAL_WHEN_EXPECTED
from evalgap.spec.errors import InputError
from evalgap.spec.findings import OUTCOMES, Finding
from evalgap.spec.gate import Gate
from evalgap.spec.parts import workload_of
from evalgap.spec.results import Results
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditOutputs, read_as_run


def gate_at_draw(outputs: AuditOutputs, monitored: Monitored | None = None) -> Gate:
    """As on the day of the draw, so that a stored output never depends on when it was made."""
    day = outputs.measures.drawn_on if outputs.measures else date.max
    return _gate(outputs, day, None, monitored)


def gate_on(
    outputs: AuditOutputs,
    day: date,
    baseline: Baseline | None = None,
    monitored: Monitored | None = None,
) -> Gate:
    """The checks come with the most urgent first. `day` matters to waivers alone."""
    gate = _gate(outputs, day, baseline, monitored)
    checks = tuple(with_offer(check, outputs.audit, day) for check in gate.checks)
    return gate.model_copy(update={"checks": checks})


def _gate(
    outputs: AuditOutputs, day: date, baseline: Baseline | None, monitored: Monitored | None
) -> Gate:
    audit, stale = outputs.audit, outputs.stale
    inputs = GateInputs.from_outputs(outputs)

    def judged(inputs: GateInputs) -> list[Finding]:
        checks = [check for checks_of in _CHECKS for check in checks_of(inputs)]
        checks += judge_checks(inputs, outputs)
        checks += baseline_checks(inputs, baseline)
        return checks

    def failures(inputs: GateInputs, results: Results) -> list[Finding]:
        checks = judged(replace(inputs, results=results))
        return with_waivers(checks, audit.gate.waivers, day).having("fail")

    checks = [*soundness_checks(inputs, stale), *change_checks(inputs), *notices(inputs)]
    # Numbers that are out of date are neither judged nor shown.
    if not stale:
        checks += [*judged(inputs), *correction_checks(inputs, outputs.results, failures)]
    if monitored:
        checks += alarm_checks(monitored)
    gate = with_waivers([_sized(check, inputs) for check in checks], audit.gate.waivers, day)
    return gate.model_copy(update={"checks": tuple(sorted(gate.checks, key=_urgency))})


def _sized(check: Finding, inputs: GateInputs) -> Finding:
    """A check with no size of its own has its dimension's gap, for a waiver's `up_to`."""
    if check.size or check.outcome != "fail":
        return check
    verdict = inputs.verdicts.get((check.workload or "", check.dimension or ""))
    return check.model_copy(update={"size": verdict.gap}) if verdict else check


def _urgency(check: Finding) -> tuple[int, bool]:
    return OUTCOMES.index(check.outcome), check.kind != "soundness"


def read_baseline(folder: AuditFolder, name: str) -> Baseline:
    other = folder.workspace.audit(name)
    if other.name == folder.name:
        raise InputError(f"{other.name} cannot be its own baseline.\nName an earlier audit.")
    outputs = read_as_run(other)
    return Baseline(other.name, outputs, gate_at_draw(outputs))


def _graders(inputs: GateInputs) -> Iterator[Finding]:
    canaries = inputs.measures.canaries if inputs.measures else {}
    return grader_checks(canaries, inputs.results, inputs)


def _thresholds(inputs: GateInputs) -> Iterator[Finding]:
    for subject in inputs.gated:
        yield from threshold_checks(subject, inputs.criteria)


def _regressions(inputs: GateInputs) -> Iterator[Finding]:
    verdicts = [subject.verdict for subject in inputs.subjects]
    return regression_checks(inputs.rows, verdicts, inputs.criteria.monitored)


def _earlier_draws(inputs: GateInputs) -> Iterator[Finding]:
    for declared in inputs.audit.workloads:
        workload = declared.name
        earlier = inputs.earlier_draws(workload)
        if earlier:
            standard = inputs.standard(workload)
            level = level_of_try(standard.level, standard.draw)
            detail = (
                f"{workload} has {formatting.count(len(earlier), 'earlier draw')} for this system "
                f"and release (in {', '.join(dict.fromkeys(earlier))}). One of several can pass by "
                f"luck, so this one is judged on {level * 100:.4g}% intervals."
            )
            yield Finding.notice("earlier-draws", detail, workload)


def _left_to_monitoring(inputs: GateInputs) -> Iterator[Finding]:
    numbers = {
        (subject.workload, subject.dimension): subject.numbers for subject in inputs.subjects
    }
    for workload in inputs.audit.workloads:
        for name in workload.dimensions:
            if not inputs.criteria.dimension(workload.name, name).gate:
                detail = (
                    f"On {workload.name}, {formatting.dimension_phrase(name)} is left to "
                    f"monitoring and not gated. {numbers.get((workload.name, name), '')}"
                )
                yield Finding.notice("monitored", detail.rstrip(), workload.name, name)


def _short_pools(inputs: GateInputs) -> Iterator[Finding]:
    waves = inputs.measures.waves if inputs.measures else None
    if waves is None:
        return
    for key, stop in waves.stops.items():
        if stop.reason == "pool":
            notice = Finding.notice("short-pool", f"{key}: {waves.sentence(key)}", workload_of(key))
            to_refuse = key != workload_of(key)
            yield (
                notice.model_copy(update={"dimension": REFUSAL_WHEN_EXPECTED})
                if to_refuse
                else notice
            )


def _owners(inputs: GateInputs) -> Iterator[Finding]:
    """A gap stays open when it is waived, left to monitoring or only warned of."""
    for workload in inputs.audit.workloads:
        subjects = [subject for subject in inputs.subjects if subject.workload == workload.name]
        state = _open_and_unsettled(subjects)
        if state:
            yield Finding(
                code="owner",
                workload=workload.name,
                outcome="pass" if workload.owner else "fail",
                kind="owner",
                detail=f"{state}, and {workload.owner or 'nobody'} answers for it.",
                hint="" if workload.owner else "Give the workload an `owner` in audit.yaml.",
            )


def _open_and_unsettled(subjects: Sequence[Subject]) -> str:
    """Only a gap that the probes show is called open."""
    shown: list[str] = []
    unsettled: list[str] = []
    for subject in subjects:
        name = formatting.dimension_phrase(subject.dimension)
        if subject.verdict.open_gap or subject.result.advice:
            (shown if subject.verdict.real else unsettled).append(name)
    clauses = [f"a gap is open on {formatting.listed(shown)}"] if shown else []
    if unsettled:
        clauses.append(f"the probes leave {formatting.listed(unsettled)} unsettled")
    sentence = "; ".join(clauses)
    return sentence[:1].upper() + sentence[1:]


_CHECKS: tuple[Callable[[GateInputs], Iterable[Finding]], ...] = (
    scored_checks,
    unbound_limit_checks,
    _graders,
    validity_checks,
    lambda inputs: near_copy_checks(inputs.measures),
    _thresholds,
    stratum_checks,
    lambda inputs: unprobed_checks(inputs, inputs.parts.values()),
    reading_checks,
    _earlier_draws,
    _short_pools,
    _left_to_monitoring,
    _regressions,
    lambda inputs: mitigation_checks(inputs.results),
    _owners,
)
"""All that is asked of current results. A new check is a function and a line here."""
