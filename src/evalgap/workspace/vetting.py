"""Whether an audit can send and grade some probes, found out before their uses are spent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalgap.files.text import name_of
from evalgap.grading.config import probe_errors, unseen_tool_errors
from evalgap.grading.settling import language_errors
from evalgap.ladder.calls import build_calls
from evalgap.registry.store import Vault
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe
from evalgap.workspace.decrypted import current_context
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.gateable import gating_errors
from evalgap.workspace.preflight import request_errors

_ERRORS_SHOWN = 20


def vet_probes(
    folder: AuditFolder,
    audit: Audit,
    vault: Vault,
    probes: Sequence[Probe],
    *,
    capped: Sequence[Probe] = (),
    laddered: Mapping[str, Sequence[str]] | None = None,
) -> list[Call]:
    """Raises unless every probe can be sent and graded, and returns their calls. None is sent.

    Args:
        folder: The audit's.
        audit: As it is drawn.
        vault: For the probes' trajectories and frames.
        probes: All that may go out.
        capped: Those of them that are sure to, and are held against the endpoints' caps.
        laddered: By workload, those that get the whole ladder, if not all do.
    """
    context = replace(current_context(vault, audit, probes), laddered=laddered)
    calls = build_calls(audit, probes, context)
    errors = [error for probe in probes for error in probe_errors(audit, probe)]
    if capped:  # These are about the draw as a whole, and not about one later wave.
        errors += [*unseen_tool_errors(audit, calls), *language_errors(audit, probes)]
        errors += gating_errors(audit, capped)
    errors += request_errors(audit, calls, {probe.id for probe in capped})
    refuse_draw(folder, errors)
    return calls


def refuse_draw(folder: AuditFolder, errors: Sequence[str]) -> None:
    errors = list(dict.fromkeys(errors))
    if errors:
        more = [f"And {len(errors) - _ERRORS_SHOWN} more."] if errors[_ERRORS_SHOWN:] else []
        opening = f"{name_of(folder.spec)} cannot run on the probes drawn. No use was spent."
        raise InputError("\n".join([opening, *errors[:_ERRORS_SHOWN], *more]))
