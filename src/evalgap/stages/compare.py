"""Compares finished audits from scores.csv and results.json. Needs no key and fits no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalgap.findings.comparison import compare, sides_of
from evalgap.findings.meaning import audited_workload
from evalgap.spec.comparison import Comparison, Comparisons
from evalgap.spec.errors import InputError, RuleError
from evalgap.stages.finished import Finished, read_finished
from evalgap.stages.workspace import Workspace


def compare_audits(workspace: Workspace, names: Sequence[str]) -> Comparisons:
    """Every system of every audit takes part, at the highest of the audits' levels."""
    folders = {folder.name: folder for folder in map(workspace.audit, names)}
    audits = {name: read_finished(folder) for name, folder in folders.items()}
    sides = []
    for name, finished in audits.items():
        if finished.stale:
            stale = " ".join(finished.stale)
            raise RuleError(f"{name} is out of date. {stale}\nRun `evalgap run {name}`.")
        systems = sides_of(finished.scores, finished.results)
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
    warnings = tuple(_warnings(audits, comparisons))
    return Comparisons(level=level, comparisons=comparisons, warnings=warnings)


def _warnings(audits: Mapping[str, Finished], comparisons: Sequence[Comparison]) -> Iterator[str]:
    compared = {comparison.workload for comparison in comparisons}
    for name, finished in audits.items():
        if unsound := finished.gate.unsound:
            yield f"The numbers of {name} cannot be relied on. {unsound[0].detail}"
        if any(system.provider == "simulated" for system in finished.audit.audited):
            yield f"{name} audits a simulated model."
        if alone := [one.name for one in finished.audit.workloads if one.name not in compared]:
            yield f"Only {name} measures {', '.join(alone)}, which is left out."
    for workload in sorted(compared):
        declared = [audited_workload(one.audit, workload) for one in audits.values()]
        for field in ("benchmark", "grader"):
            if len(used := {getattr(one, field) for one in declared if one}) > 1:
                yield (
                    f"The audits use different {field}s for {workload} "
                    f"({', '.join(sorted(used))}), which alone can move the scores."
                )
