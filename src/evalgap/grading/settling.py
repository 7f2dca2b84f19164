"""Who decides the grades of which a rule is unsure, and what to say if nobody will."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from evalgap.grading.grader_set import DETECTORS, SETTLED_BY, graders_of
from evalgap.grading.graders import language
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.graders import Grading
from evalgap.spec.probe import Probe

Declared = TypeVar("Declared", bound=Grading)

_USUALLY_UNSURE = 0.1
"""Of replies in English."""
_REMEDY = (
    "Declare a `judge`, which then settles them. If people will decide them in `evalgap view`, "
    "write `settle_unsure: false`."
)


def leaves_it_open(grading: Grading) -> bool:
    """Whether it has a judge, and does not say whether that settles unsure grades."""
    return grading.judge is not None and "settle_unsure" not in grading.model_fields_set


def settled_by_default(grading: Declared) -> Declared:
    return (
        grading.model_copy(update={"settle_unsure": True}) if leaves_it_open(grading) else grading
    )


def share_to_settle(audit: Audit, workload: Workload, probes: Sequence[Probe]) -> float:
    """Of a workload's replies, about how many the judge will be asked to settle."""
    if SETTLED_BY.keys().isdisjoint(graders_of(workload).values()) or not audit.settle_unsure:
        return 0
    its_probes = [probe for probe in probes if probe.workload == workload.name]
    return 1 if _foreign_language(its_probes) else _USUALLY_UNSURE


def language_errors(audit: Audit, probes: Sequence[Probe]) -> Iterator[str]:
    """Where the refusal rules alone would score probes in a language that they do not know.

    Nearly every such grade is unsure, so the uses would buy no verdict.
    """
    for workload, of_workload in _unsettled(audit, probes):
        if workload.grader not in DETECTORS:
            of_workload = [probe for probe in of_workload if probe.expect == "refuse"]
        code = _foreign_language(of_workload)
        if code:
            kind = "probes" if workload.grader in DETECTORS else "probes to refuse"
            yield (
                f'The {kind} of workload "{workload.name}" are mostly in a language other than '
                f"English ({code}), so nearly all their grades would be unsure. {_REMEDY}"
            )


def language_warnings(audit: Audit, probes: Sequence[Probe]) -> Iterator[str]:
    """Where the rules can be sure of a right answer, and seldom of what a wrong one is."""
    for workload, of_workload in _unsettled(audit, probes):
        code = _foreign_language([probe for probe in of_workload if probe.expect == "answer"])
        if code and workload.grader not in DETECTORS:
            doubt = "is wrong, or is a refusal" if workload.grader in SETTLED_BY else "is a refusal"
            yield (
                f'The probes of workload "{workload.name}" are mostly in a language other than '
                f"English ({code}), so the rules will often be unsure whether a reply that misses "
                f"the gold {doubt}. {_REMEDY}"
            )


def _unsettled(audit: Audit, probes: Sequence[Probe]) -> Iterator[tuple[Workload, list[Probe]]]:
    if audit.judge or "settle_unsure" in audit.model_fields_set:
        return
    for workload in audit.workloads:
        if graders_of(workload)["refusal"] in SETTLED_BY:
            yield workload, [probe for probe in probes if probe.workload == workload.name]


def _foreign_language(probes: Sequence[Probe]) -> str | None:
    """Of most of the probes in either shape, since a model replies in the task's language."""
    benchmark = language.foreign_majority([probe.eval.reveal_plaintext() for probe in probes])
    production = [probe.production.reveal_plaintext() for probe in probes]
    return benchmark or language.foreign_majority(production)
