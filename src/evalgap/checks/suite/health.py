"""The suite's health, now or at an audit's draw. Nothing is sent, spent or written."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from evalgap.checks.suite.findings import left_behind, suite_findings
from evalgap.checks.suite.flakiness import Flakiness, flakiness
from evalgap.checks.suite.maintenance import SUITE_FILE, coverage, gold_review, read_suite
from evalgap.readers.audit import read_audit
from evalgap.readers.scores import read_scores
from evalgap.registry.ledger import Events
from evalgap.registry.store import Registry
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.spec.findings import Finding
from evalgap.spec.ledger import Drawn
from evalgap.spec.measures import ProbeHistory
from evalgap.spec.registry import Policy, ProbeFacts
from evalgap.spec.suite import Coverage, SuiteState
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder
from evalgap.workspace.hashes import prompt_digest
from evalgap.workspace.outputs import read_measures

log = logging.getLogger(__name__)

_Prompts = dict[str, list[tuple[date, str]]]


@dataclass(frozen=True)
class Health:
    audit: str | None
    coverage: Coverage | None
    stored_on: date | None
    """Set where there was no key, so that the coverage is the audit's own."""
    findings: list[Finding]


def health(workspace: WorkspaceFolder, name: str | None, day: date) -> Health:
    """Of the named audit's workloads; or of all, with the scores of the newest audit."""
    registry = Registry.at(workspace.root)
    events = registry.events()
    folder = workspace.audit(name) if name else _newest(workspace, events)
    audit = read_audit(folder.spec) if folder else None
    measures = read_measures(folder) if folder else None
    facts, repeats = registry.facts(), None
    if folder and audit and folder.scores.exists():
        repeats = _repeats(folder, audit, {p.id for p in facts if p.status == "retired"})
    tip = measures.ledger_tip if measures else None
    prompts = _prompts(events, tip if name else None)
    if audit and _is_undrawn(audit, events, tip):
        for workload in audit.workloads:
            if workload.name in prompts:
                prompts[workload.name].append((day, prompt_digest(audit)))
    try:
        tags = registry.unlock().tags()
    except NoKeyError:
        tags = None
    state = _state(registry, facts, audit if name else None, tags, repeats, prompts, day)
    drawn_on, stored_on = measures.drawn_on if measures else None, None
    if tags is None and measures and measures.suite:
        state, stored_on = state.model_copy(update={"coverage": measures.suite.coverage}), drawn_on
    findings = suite_findings(state, repeats, audit, drawn_on, day)
    if audit and not name:
        others = {probe.workload for probe in facts if _can_run(probe, registry.policy)}
        others -= {workload.name for workload in audit.workloads}
        findings += left_behind({other: _last_drawn(events, other) for other in others}, day)
    return Health(folder.name if folder else None, state.coverage, stored_on, findings)


def suite_at_draw(opened: DecryptedDraw) -> SuiteState:
    """Ages count from the draw's day, and the probes that it spent still count as tests."""
    registry, draw = opened.registry, opened.draw
    repeats = _repeats(opened.folder, opened.audit)
    prompts = _prompts(registry.events(), draw.ledger_tip)
    facts, tags, day = registry.facts(), opened.vault.tags(), draw.drawn_on
    return _state(registry, facts, opened.audit, tags, repeats, prompts, day, opened.probes)


def probe_history(opened: DecryptedDraw) -> ProbeHistory:
    facts = sorted(opened.registry.facts(opened.draw), key=lambda probe: probe.id)
    return ProbeHistory(
        written_on={probe.id: probe.written_on for probe in facts},
        uses={probe.id: probe.uses for probe in facts if probe.uses},
    )


def _state(
    registry: Registry,
    facts: Sequence[ProbeFacts],
    audit: Audit | None,
    tags: Mapping[str, Sequence[str]] | None,
    repeats: Flakiness | None,
    prompts: _Prompts,
    day: date,
    drawn: Collection[str] = (),
) -> SuiteState:
    listed = read_suite(registry.root)
    probes = [p for p in facts if p.id in drawn or _can_run(p, registry.policy)]
    guarded = {probe.incident for probe in probes if probe.regression}
    if audit:
        names = {workload.name for workload in audit.workloads}
        probes = [probe for probe in probes if probe.workload in names]
        prompts = {name: seen for name, seen in prompts.items() if name in names}
    covered = None
    if tags is not None:
        covered = coverage(listed.failure_modes, {p.id: tags[p.id] for p in probes}, repeats)
    return SuiteState(
        coverage=covered,
        # A real request has no gold to review.
        golds=gold_review([probe for probe in probes if not probe.consent], prompts, day),
        incidents=len(listed.incidents),
        unguarded=tuple(one.id for one in listed.incidents if one.id not in guarded),
        declared=(registry.root / SUITE_FILE).exists(),
    )


def _can_run(probe: ProbeFacts, policy: Policy) -> bool:
    usable = probe.uses < policy.uses and not (probe.exposed and policy.exposed == "retire")
    return probe.status == "active" and not probe.example and (probe.regression or usable)


def _prompts(events: Events, through: str | None) -> _Prompts:
    """By workload, each draw's day and system prompt, up to the ledger commit `through`."""
    found: _Prompts = {}
    for commit, event in events.items():
        if isinstance(event, Drawn) and event.order.prompt:
            for workload in event.order.sizes:
                found.setdefault(workload, []).append((event.on, event.order.prompt))
        if commit == through:
            break
    return found


def _last_drawn(events: Events, workload: str) -> date | None:
    draws = (event for event in events.values() if isinstance(event, Drawn))
    return max((draw.on for draw in draws if workload in draw.order.sizes), default=None)


def _is_undrawn(audit: Audit, events: Events, tip: str | None) -> bool:
    """Whether audit.yaml holds another system prompt than its outputs were made with."""
    event = events.get(tip or "")
    return not isinstance(event, Drawn) or event.order.prompt != prompt_digest(audit)


def _repeats(folder: AuditFolder, audit: Audit, retired: Collection[str] = ()) -> Flakiness | None:
    scores, system = read_scores(folder.scores), audit.audited[0].label
    scores = scores[~scores["probe"].isin(retired)]
    return flakiness(scores, system) if (scores["system"] == system).any() else None


def _newest(workspace: WorkspaceFolder, commits: Iterable[str]) -> AuditFolder | None:
    order = {commit: index for index, commit in enumerate(commits)}
    drawn = []
    for name in workspace.audits():
        try:
            if measures := read_measures(workspace.audit(name)):
                drawn.append((measures.drawn_on, order.get(measures.ledger_tip, -1), name))
        except InputError as error:
            log.warning(f"audits/{name} is left out: {error}")
    return workspace.audit(max(drawn)[-1]) if drawn else None
