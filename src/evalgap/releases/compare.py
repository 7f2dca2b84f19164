"""Compares finished audits from scores.csv and results.json. Needs no key and fits no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalgap.gate.decision import gate_at_draw
from evalgap.gate.soundness import other_system_checks
from evalgap.gate.subjects import GateInputs
from evalgap.results.comparison import compare, grading_of, sides_of
from evalgap.spec import formatting
from evalgap.spec.audit import audited_workload
from evalgap.spec.comparison import Comparison, Comparisons, Difference
from evalgap.spec.errors import InputError
from evalgap.spec.findings import Finding
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditOutputs, read_as_run


def compare_audits(workspace: WorkspaceFolder, names: Sequence[str]) -> Comparisons:
    """Every system of every audit takes part, at the highest of the audits' levels."""
    folders = {folder.name: folder for folder in map(workspace.audit, names)}
    audits = {name: read_as_run(folder) for name, folder in folders.items()}
    sides = []
    for name, finished in audits.items():
        parts = finished.measures.parts if finished.measures else {}
        systems = sides_of(finished.scores, finished.results, parts)
        for system, its_sides in systems.items():
            label = f"{name}/{system}" if len(systems) > 1 else name
            sides += [replace(side, name=label) for side in its_sides]
    level = max(finished.results.settings.level for finished in audits.values())
    comparisons = compare(sides, level)
    if not comparisons:
        raise InputError(
            f"There is nothing to compare in {', '.join(audits)}.\n"
            "Name two audits that measure a workload of the same name, or one with several systems."
        )
    warnings = tuple(_warnings(audits, comparisons))
    return Comparisons(level=level, comparisons=comparisons, warnings=warnings)


def neighbours(comparison: Comparison) -> list[Difference]:
    """Each audit against the one before it, and each further system against its audit's first."""
    wanted, lead = set(), None
    for reading in comparison.readings:
        if lead is not None:
            wanted.add((lead, reading.name))
        if lead is None or _audit_of(lead) != _audit_of(reading.name):
            lead = reading.name
    return [pair for pair in comparison.differences if (pair.first, pair.second) in wanted]


def _audit_of(label: str) -> str:
    return label.partition("/")[0]


def _warnings(
    audits: Mapping[str, AuditOutputs], comparisons: Sequence[Comparison]
) -> Iterator[str]:
    compared = {comparison.workload for comparison in comparisons}
    for name, finished in audits.items():
        yield from _doubts(name, finished)
        alone = [load.name for load in finished.audit.workloads if load.name not in compared]
        if alone:
            yield f"Only {name} measures {', '.join(alone)}, which is left out."
    for workload in sorted(compared):
        declared = [audited_workload(finished.audit, workload) for finished in audits.values()]
        benchmarks = {entry.benchmark for entry in declared if entry}
        if len(benchmarks) > 1:
            yield (
                f"The audits use different benchmarks for {workload} "
                f"({', '.join(sorted(benchmarks))}), which alone can move the scores."
            )
    for comparison in comparisons:
        workload, dimension = comparison.workload, comparison.dimension
        gradings = {
            grading_of(finished.audit, workload, dimension)
            for finished in audits.values()
            if audited_workload(finished.audit, workload)
        }
        if comparison.judged and len(gradings) > 1:
            yield (
                f"The audits grade {formatting.dimension_phrase(dimension)} on {workload} "
                "differently, which alone can move the scores."
            )


def _doubts(name: str, finished: AuditOutputs) -> Iterator[str]:
    """Those of one audit's findings that bear on any comparison with it."""
    if finished.changed_since:
        changed = ", ".join(finished.changed_since)
        yield f"{name} is compared as it was run. Changed since: {changed}."
    unsound: dict[str, list[Finding]] = {name: gate_at_draw(finished).unsound[:1]}
    inputs = GateInputs.from_outputs(finished)
    for system in finished.results.other_systems:
        checks = other_system_checks(inputs, system)
        unsound[f"{name}/{system}"] = [check for check in checks if check.outcome == "fail"]
    for label, failures in unsound.items():
        if failures:
            reasons = " ".join(f"{check.id}: {check.detail}" for check in failures)
            yield f"The numbers of {label} cannot be relied on. {reasons}"
    if any(system.provider == "simulated" for system in finished.audit.audited):
        yield f"{name} audits a simulated model."
