"""What each output rests on, as hashes, so that a stale or edited one is caught without a key.

The hashes leave out fields at their defaults, so they outlive an upgrade that adds a field.
They take no key, so they stop an accident and not a forger.
"""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from evalgap.files.records import data_digest, file_digest
from evalgap.files.write import csv_text, write_whole
from evalgap.grading.config import grading_inputs
from evalgap.readers.audit import named_files
from evalgap.spec.audit import Audit
from evalgap.spec.draw import DrawOrder
from evalgap.spec.ladder import LADDER_VERSION
from evalgap.spec.measures import Measures
from evalgap.spec.results import Results
from evalgap.spec.system import System
from evalgap.workspace.baselines import baseline_inputs
from evalgap.workspace.folders import AuditFolder

if TYPE_CHECKING:  # Loading pandas would add a second to `collect`.
    import pandas as pd

Digest = Callable[[Path], str]

HASH_COLUMN = "meta_basis"
CHECKSUM = "itself"
_SCORES_CHECKSUM = re.compile(r"(?<=,)sha256-([0-9a-f]{64})$", re.MULTILINE)
_PORT = re.compile(r"^(\w+://[^/?#]*?):\d+(?=[/?#]|$)")
_Served = TypeVar("_Served", bound=System)


def draw_order(name: str, audit: Audit) -> DrawOrder:
    return DrawOrder(
        audit=name,
        release=audit.release,
        seed=audit.seed,
        sizes={workload.name: workload.probes for workload in audit.workloads},
        exposure=data_digest(_exposure(audit)),
        exposure_at_any_port=data_digest(_exposure(_without_ports(audit))),
        sealed_frames=audit.sealed_frames,
        held_out=audit.held_out,
        sequential=audit.sequential,
        tolerances={workload.name: workload.tolerances for workload in audit.workloads},
    )


def scores_hash(name: str, audit: Audit) -> str:
    """Changes when scores.csv would: with the draw, the rungs sent, or the grading."""
    grading = {
        workload.name: {
            "accuracy": workload.grader,
            **{name: rule.grader for name, rule in workload.dimensions.items() if rule.grader},
        }
        for workload in audit.workloads
    }
    unscored = {"tolerances", "exposure_at_any_port"}
    order = draw_order(name, audit).model_dump(exclude=unscored, exclude_defaults=True)
    order |= {
        f"rungs {w.name}": (w.ladder, w.padded) for w in audit.workloads if w.ladder or w.padded
    }
    order |= {f"twin {w.name}": w.frame_twin for w in audit.workloads if w.frame_twin}
    if declared := grading_inputs(audit):
        order["graders"] = declared
    # The letter keeps a spreadsheet from reading the hash as a number.
    return "b" + data_digest([order, audit.ladder, audit.content_block, grading])[:15]


def measures_inputs(
    folder: AuditFolder, audit: Audit, digest: Digest = file_digest
) -> dict[str, str]:
    return {
        "basis": scores_hash(folder.name, audit),
        "traffic": digest(folder.path / audit.traffic.file),
        **_realism_inputs(folder, audit, digest),
        **({"activations": data_digest(dict(audit.activations))} if audit.activations else {}),
        **({"follows": audit.follows} if audit.follows else {}),
        "scores.csv": digest(folder.scores),
    }


def _realism_inputs(folder: AuditFolder, audit: Audit, digest: Digest) -> dict[str, str]:
    if not (settings := audit.realism):
        return {}
    judge = audit.judge.identity if audit.judge and settings.probes else None
    outside = digest(folder.path / settings.outside) if settings.outside else None
    return {"realism": data_digest([settings.model_dump(exclude_defaults=True), judge, outside])}


def results_inputs(
    folder: AuditFolder, audit: Audit, digest: Digest = file_digest
) -> dict[str, str]:
    return {
        # The gate's rules and the owners change no number, so neither calls for a new fit.
        "audit.yaml": data_digest(
            audit.model_dump(
                mode="json",
                exclude_defaults=True,
                exclude={"gate": True, "monitoring": True, "workloads": {"__all__": {"owner"}}},
            )
        ),
        **{file: digest(folder.path / file) for file in named_files(audit)},
        **baseline_inputs(folder, audit, digest),
        **_label_inputs(folder, digest),
        **({"measures.json": digest(folder.measures)} if folder.measures.exists() else {}),
        "scores.csv": digest(folder.scores),
    }


def _label_inputs(folder: AuditFolder, digest: Digest) -> dict[str, str]:
    inputs = {"labels.csv": digest(folder.labels)} if folder.labels.exists() else {}
    saves = sorted(folder.label_saves.glob("*.jsonl"))
    if saves:
        inputs["labels/"] = data_digest([digest(save) for save in saves])
    return inputs


def _exposure(audit: Audit) -> dict[str, Any]:
    """All that decides who sees a probe and in what wrapping. A change to it costs a use."""
    data = audit.model_dump(mode="json", exclude_defaults=True)
    harmless = {"api_key_env", "limits", "tuned_on_eval_data", "training_cutoff"}
    if application := audit.harness.production.system:
        exposed = application.model_dump(mode="json", exclude_defaults=True, exclude=harmless)
        data["harness"]["production"]["system"] = exposed
    return {
        "ladder_version": LADDER_VERSION,
        "repeats": audit.repeats,
        "systems": {
            system.label: system.model_dump(mode="json", exclude_defaults=True, exclude=harmless)
            for system in audit.audited
        },
        "harnesses": {
            shape: {key: value for key, value in harness.items() if key != "system_prompt_file"}
            for shape, harness in data["harness"].items()
        },
        "frames": {
            workload["name"]: {
                key: workload[key] for key in ("frame", "instruction", "shots") if key in workload
            }
            for workload in data["workloads"]
        },
        "frame_pairs": data.get("frame_pairs", []),
    }


def _without_ports(audit: Audit) -> Audit:
    """A server that is started again often gets another port, and is the same system."""

    def portless(system: _Served) -> _Served:
        address = system.base_url and _PORT.sub(r"\1", system.base_url)
        return system.model_copy(update={"base_url": address})

    production = audit.harness.production
    if production.system:
        production = production.model_copy(update={"system": portless(production.system)})
    return audit.model_copy(
        update={
            "system": audit.system and portless(audit.system),
            "systems": tuple(map(portless, audit.systems)),
            "harness": audit.harness.model_copy(update={"production": production}),
        }
    )


def prompt_digest(audit: Audit) -> str:
    """The same hash as the report shows."""
    return hashlib.sha256((audit.harness.production.system_prompt or "").encode()).hexdigest()


Checksummed = TypeVar("Checksummed", Measures, Results)


def with_checksum(record: Checksummed) -> Checksummed:
    data = record.model_dump(mode="json")
    data["inputs"].pop(CHECKSUM, None)
    return record.model_copy(update={"inputs": record.inputs | {CHECKSUM: data_digest(data)}})


def checksum_matches(path: Path) -> bool:
    """Of the file as written, which `read_record` has accepted, so it outlives a new field."""
    data = json.loads(path.read_bytes())
    checksum = data.get("inputs", {}).pop(CHECKSUM, None)
    return bool(checksum == data_digest(data))


def write_scores(path: Path, scores: "pd.DataFrame") -> None:
    write_whole(path, scores_text(scores))


def scores_text(scores: "pd.DataFrame") -> str:
    """The last cell of the first row is a hash of all the rest."""
    rows = scores.assign(meta_checksum="").to_numpy(dtype=object, na_value="")
    text = csv_text([*scores.columns, "meta_checksum"], rows)
    header, first, rest = text.split("\n", 2)
    return f"{header}\n{first}sha256-{data_digest(text)}\n{rest}"


def scores_checksum_matches(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace")
    found = _SCORES_CHECKSUM.search(text)
    return bool(found and found[1] == data_digest(text[: found.start()] + text[found.end() :]))
