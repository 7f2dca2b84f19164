"""An audit that starts from all that `evalgap quick` knew, and from none of its stand-ins."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.first_look.audit import TRAFFIC_FILE
from evalgap.first_look.folder import FirstLookFolder, Latest
from evalgap.first_look.run import MOST_ITEMS
from evalgap.registry.probe_file import open_probe
from evalgap.registry.store import Registry
from evalgap.scaffold.rendering import NewAudit, prefilled_audit
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError
from evalgap.spec.first_look import FirstLook
from evalgap.spec.formatting import count
from evalgap.spec.measures import Measures
from evalgap.spec.probe import Probe
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import read_outputs

_PROMPT_FILE = "system-prompt.txt"


@dataclass(frozen=True)
class _Carried:
    probe: Probe
    place: str


def from_first_look(folder: AuditFolder, source: FirstLookFolder) -> NewAudit:
    """Needs a key to both registries if there is traffic or a writer's wording to carry over."""
    latest, earlier = source.latest(), source.latest_audit()
    outputs = read_outputs(earlier)
    audit, first_look = outputs.audit, outputs.results.first_look
    if first_look is None or outputs.measures is None:
        raise source.unfinished()
    theirs, ours = Registry.at(earlier.workspace.root), Registry.at(folder.workspace.root)
    if ours.policy.example:
        raise InputError(
            "This is the example's workspace, whose key is published.\n"
            "Make your own with `evalgap init DIR --name NAME`, and run this there."
        )
    traffic = folder.path / TRAFFIC_FILE
    if latest.has_traffic and not traffic.exists():
        sample = theirs.unlock().open_file(earlier.path / TRAFFIC_FILE, "traffic")
        ours.unlock().seal_file(traffic, "traffic", sample)
    drafts = _carry_drafts(theirs, ours, audit, first_look.writer) if first_look.writer else 0

    production: dict[str, object] = {"name": None, "system_prompt": None}
    production |= audit.harness.production.model_dump(
        mode="json", exclude_defaults=True, exclude=set(production)
    )
    if latest.has_prompt:
        write_whole(folder.path / _PROMPT_FILE, f"{audit.harness.production.system_prompt}\n")
        del production["system_prompt"]
        production["system_prompt_file"] = _PROMPT_FILE
    text = prefilled_audit(
        folder.name,
        system=_system(audit, outputs.measures),
        judge=audit.judge.model_dump(mode="json", exclude_defaults=True) if audit.judge else None,
        eval_harness={"name": None}
        | audit.harness.eval.model_dump(mode="json", exclude_defaults=True),
        production=production,
        benchmark=_benchmark(latest, first_look, outputs.measures),
        redacted=True if latest.has_traffic else None,
        workload=_workload(audit, latest, first_look.items // ours.policy.pool_factor),
    )
    write_whole(folder.spec, text)
    return NewAudit(folder.spec, next_steps=_next_steps(traffic, latest, first_look, audit, drafts))


def _system(audit: Audit, measures: Measures) -> dict[str, object]:
    system = audit.audited[0]
    reported = measures.model_versions.get(system.label, ())
    fields = system.model_dump(mode="json", exclude_defaults=True, exclude={"tuned_on_eval_data"})
    return fields | {"version": reported[0] if len(reported) == 1 else None}


def _benchmark(latest: Latest, first_look: FirstLook, measures: Measures) -> dict[str, object]:
    """Unless an Inspect log says more, the first look is the benchmark's last run."""
    return {
        "name": latest.workload,
        "split": first_look.items_file,
        "scoring_script": f"evalgap's {first_look.grader} grader",
        "last_run": measures.drawn_on.isoformat(),
        **latest.benchmark,
    }


def _workload(audit: Audit, latest: Latest, most_probes: int) -> dict[str, object]:
    (workload,) = audit.workloads
    known = {"name", "grader", "frame", "frame_twin", "instruction"}
    fields = workload.model_dump(mode="json", include=known, exclude_defaults=True)
    fields["probes"] = min(most_probes, MOST_ITEMS) if most_probes > 1 else None
    if latest.tolerance_was_given:
        fields["tolerance"] = workload.tolerance
    return fields


def _carry_drafts(theirs: Registry, ours: Registry, audit: Audit, writer: str) -> int:
    """As drafts, since nobody has read them. The ledger notes that the model has seen them."""
    keyring, vault = theirs.keyholder().keyring, ours.unlock()
    probes = [open_probe(keyring, files[-1]) for files in theirs.pools().versions.values()]
    unnamed = [probe.model_copy(update={"id": None, "reviewed_on": None}) for probe in probes]
    new = [
        _Carried(probe, f"the first look's {earlier.id}")
        for probe, earlier, held in zip(unnamed, probes, vault.duplicates(unnamed), strict=True)
        if not held
    ]
    if new:
        ids = vault.add(new, drafted_by=writer)
        vault.record_endpoint(audit.audited[0], "first look", ids)
    return len(new)


def _next_steps(
    traffic: Path, latest: Latest, first_look: FirstLook, audit: Audit, drafts: int
) -> list[str]:
    sample, workload = name_of(traffic), latest.workload
    steps = []
    if not traffic.exists():
        steps.append(
            f"evalgap import traffic LOG --workload {workload} --out {shlex.quote(sample)}"
        )
    if drafts < first_look.items:
        words = ["evalgap", "probes", "draft", name_of(Path(latest.items)), "--workload", workload]
        words += ["--traffic", sample, *(["--threads"] if first_look.conversations else [])]
        for name, header in latest.columns.items():
            words += ["--column", f"{name}={header}"]
        words += ["--sheet", latest.sheet] if latest.sheet else []
        words += ["--model", first_look.writer or "WRITER"]
        words += ["--base-url", audit.audited[0].base_url or "URL"]
        steps.append(shlex.join(words))
    carried = f"; {count(drafts, 'draft')} came from the first look" if drafts else ""
    steps.append(f"evalgap view  # to read and approve the drafts{carried}")
    return steps
