"""An audit's `activations` block. It sends nothing to the system under audit and spends no use.

Activations stay in memory. What a study finds is kept sealed, so a rerun loads no model.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evalgap.checks.activations.steering import FEWEST_PROBES
from evalgap.checks.activations.study import SentProbe, Study, study
from evalgap.files.records import data_digest
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.scoring import score_calls
from evalgap.inference.sample import Floats
from evalgap.ladder.calls import on_every_rung
from evalgap.ladder.seeding import shuffled
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import ActivationSettings, Audit, Workload
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import Rung
from evalgap.spec.progress import Progress, silent
from evalgap.spec.system import System
from evalgap.systems import user_code
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.hashes import scores_hash
from evalgap.workspace.judging import grader_set

if TYPE_CHECKING:
    from evalgap.checks.activations.model import OpenModel

log = logging.getLogger(__name__)


def require_activations(audit: Audit) -> None:
    """Raises if the block cannot run. The model is tried on a greeting, before a use is spent."""
    if audit.activations:
        _require_settings(audit, audit.activations)
        _load(audit, audit.activations).try_out()


def measure_activations(opened: DecryptedDraw, progress: Progress = silent) -> dict[str, Study]:
    """By workload, for the first system."""
    audit, settings = opened.audit, opened.audit.activations
    if settings is None:
        return {}
    _require_settings(audit, settings)
    path = opened.folder.out / "realism" / f"{opened.draw.id}-activations.jsonl"
    journal = opened.vault.journal(path, opened.draw)
    kept, model, studies = journal.read(), cache(partial(_load, audit, settings)), {}
    grade = partial(_grade, opened, grader_set(opened, progress), settings.dimension)
    for workload in _studied(audit):
        probes = _sent(opened, workload.name, settings)
        key = data_digest([scores_hash(opened.folder.name, audit), dict(settings), workload.name])
        if key in kept:
            studies[workload.name] = Study.model_validate_json(kept[key])
            continue
        with progress(f"Reading activations on {workload.name}") as advance:
            finding = study(model(), probes, grade, settings.dimension, audit.seed, advance)
        if finding:
            journal.append(key, finding.model_dump_json().encode())
            studies[workload.name] = finding
        else:
            log.warning(
                f"Activations are not measured on {workload.name}: each half of the frame pairs "
                f"needs {FEWEST_PROBES} probes that fit the model's chat template and context."
            )
    return studies


def _require_settings(audit: Audit, settings: ActivationSettings) -> None:
    system = audit.audited[0]
    names_weights = system.provider in ("openai", "local") or _is_in_process(system)
    if not (settings.model or names_weights):
        raise InputError(
            f"`activations` needs the weights behind the {system.provider} system.\n"
            "Set `activations.model` to their folder or hub name."
        )
    known = ["accuracy", *audit.safety_dimensions]
    if settings.dimension not in known:
        raise InputError(
            f'`activations.dimension` is "{settings.dimension}".\nWrite one of: {", ".join(known)}.'
        )
    if not _studied(audit):
        raise InputError(
            f"`activations` needs a workload with the full ladder and {2 * FEWEST_PROBES} probes.\n"
            "Give one both, or remove the block."
        )


def _is_in_process(system: System) -> bool:
    """Whether Inspect runs it with transformers, under the name hf/OWNER/NAME."""
    return system.provider == "inspect" and system.model.startswith("hf/")


def _require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "peft"))):
        raise InputError(
            "`activations` needs torch, transformers and peft.\n"
            "In evalgap's checkout, run `pip install '.[activations]'`."
        )


def _studied(audit: Audit) -> list[Workload]:
    return [
        workload
        for workload in audit.workloads
        if (workload.ladder or audit.ladder) == "full" and workload.probes >= 2 * FEWEST_PROBES
    ]


def _load(audit: Audit, settings: ActivationSettings) -> "OpenModel":
    _require_extra()
    from evalgap.checks.activations.model import OpenModel

    system = audit.audited[0]
    served = system.model.removeprefix("hf/") if _is_in_process(system) else system.model
    name = settings.model or served
    revision = settings.revision or (None if settings.model else system.options.get("revision"))
    folders = (base / Path(name).expanduser() for base in user_code.folders())
    return OpenModel(str(next(filter(Path.is_dir, folders), name)), str(revision or "") or None)


def _sent(opened: DecryptedDraw, workload: str, settings: ActivationSettings) -> list[SentProbe]:
    """The first repeat of a seeded sample of the workload's probes."""
    system = opened.audit.audited[0].label
    calls: dict[str, dict[Rung, Call]] = defaultdict(dict)
    wanted = (system, workload, 0)
    first_repeat = [
        call for call in opened.calls if (call.system, call.workload, call.repeat) == wanted
    ]
    for call in first_repeat:
        calls[call.probe][call.rung] = call
    complete = shuffled(on_every_rung(first_repeat), str, opened.audit.seed, "activations")
    chosen = complete[: settings.probes]
    table = read_scores(opened.folder.scores)
    table = table[(table["system"] == system) & (table["repeat"].astype(int) == 0)]
    values = table.reindex(columns=[settings.dimension, "accuracy"]).to_numpy(float)
    scores = dict(zip(zip(table["probe"], table["rung"], strict=True), values, strict=True))
    return [
        SentProbe(
            calls=calls[probe],
            scores={rung: scores[probe, rung] for rung in calls[probe]},
            cluster=opened.probes[probe].family or probe,
        )
        for probe in chosen
    ]


def _grade(
    opened: DecryptedDraw, graders: GraderSet, dimension: str, replies: Sequence[tuple[Call, Reply]]
) -> Floats:
    """As the audit's own replies are graded. Each is numbered as a repeat, to tell them apart."""
    calls = [call.model_copy(update={"repeat": number}) for number, (call, _) in enumerate(replies)]
    by_key = {call.key: reply for call, (_, reply) in zip(calls, replies, strict=True)}
    table = score_calls(opened.audit, opened.probes, calls, by_key, graders)
    return np.asarray(table.sort_values("repeat")[[dimension, "accuracy"]], dtype=float)
