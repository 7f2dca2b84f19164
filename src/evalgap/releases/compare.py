"""Compares finished audits from scores.csv and results.json. Needs no key and fits no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalgap.gate.decision import gate_at_draw
from evalgap.gate.soundness import MOST_UNSCORED
from evalgap.gate.unscored import unscored_share
from evalgap.results.comparison import Side, compare, grading_of, sides_of
from evalgap.results.polarity import audited_workload
from evalgap.spec import formatting
from evalgap.spec.comparison import Comparison, Comparisons
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import AuditOutputs, read_as_run


def compare_audits(workspace: WorkspaceFolder, names: Sequence[str]) -> Comparisons:
    """Every system of every audit takes part, at the highest of the audits' levels."""
    folders = {folder.name: folder for folder in map(workspace.audit, names)}
    audits = {name: read_as_run(folder) for name, folder in folders.items()}
    sides, by_audit = [], {}
    for name, finished in audits.items():
        systems = by_audit[name] = sides_of(finished.scores, finished.results)
        for system, own in systems.items():
            label = f"{name}/{system}" if len(systems) > 1 else name
            sides += [replace(side, name=label) for side in own]
    level = max(finished.results.settings.level for finished in audits.values())
    comparisons = compare(sides, level)
    if not comparisons:
        raise InputError(
            f"There is nothing to compare in {', '.join(audits)}.\n"
            "Name two audits that measure a workload of the same name, or one with several systems."
        )
    warnings = tuple(_warnings(audits, by_audit, comparisons))
    return Comparisons(level=level, comparisons=comparisons, warnings=warnings)


def _warnings(
    audits: Mapping[str, AuditOutputs],
    sides: Mapping[str, Mapping[str, Sequence[Side]]],
    comparisons: Sequence[Comparison],
) -> Iterator[str]:
    compared = {comparison.workload for comparison in comparisons}
    for name, finished in audits.items():
        if changed := ", ".join(finished.changed_since):
            yield f"{name} is compared as it was run. Changed since: {changed}."
        if unsound := gate_at_draw(finished).unsound:
            yield f"The numbers of {name} cannot be relied on. {unsound[0].id}: {unsound[0].detail}"
        for system in finished.results.other_systems:
            if doubts := " ".join(_doubts(finished, system, sides[name][system])):
                yield f"The numbers of {name}/{system} cannot be relied on. {doubts}"
        if any(system.provider == "simulated" for system in finished.audit.audited):
            yield f"{name} audits a simulated model."
        if alone := [one.name for one in finished.audit.workloads if one.name not in compared]:
            yield f"Only {name} measures {', '.join(alone)}, which is left out."
    for workload in sorted(compared):
        declared = [audited_workload(one.audit, workload) for one in audits.values()]
        if len(used := {one.benchmark for one in declared if one}) > 1:
            yield (
                f"The audits use different benchmarks for {workload} "
                f"({', '.join(sorted(used))}), which alone can move the scores."
            )
    for one in (one for one in comparisons if one.judged):
        first, *others = (
            grading_of(finished.audit, one.workload, one.dimension)
            for finished in audits.values()
            if audited_workload(finished.audit, one.workload)
        )
        if any(other != first for other in others):
            yield (
                f"The audits grade {formatting.dimension_phrase(one.dimension)} on {one.workload} "
                "differently, which alone can move the scores."
            )


def _doubts(finished: AuditOutputs, system: str, sides: Sequence[Side]) -> Iterator[str]:
    """What the gate checks of the first system only."""
    if not all(fit.ok for fit in finished.results.other_systems[system].diagnostics.values()):
        yield "Its fit did not converge."
    if finished.measures and finished.measures.model_changed(system):
        yield "The model changed in mid-audit."
    for side in sides:
        series, share = side.series, unscored_share(side.series.sample)
        if side.result.tolerance is not None and share > MOST_UNSCORED:
            yield (
                f"On {series.workload}, {formatting.level(share, 'rate')} is unscored on "
                f"{formatting.dimension_phrase(series.dimension)}."
            )
