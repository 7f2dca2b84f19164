"""Sample a raw log on the audit's cadence, score the sample, and set a share aside for people.

A conversation's lot is a hash of itself, so a log read again gives the same sample and costs no
second judgement. The only wording written is the review file, redacted, and outside git.
"""

import heapq
import json
import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from evalgap.files.headers import spelled_as
from evalgap.files.text import name_of
from evalgap.files.write import csv_text
from evalgap.grading.grader_set import GraderSet, graders_of
from evalgap.grading.judge import Answer, Question, ask
from evalgap.monitoring.monitor import MonitorUpdate, audited, keep
from evalgap.monitoring.samples import Marks, stratum_label, version_label
from evalgap.monitoring.scoring import answered_requests, beyond_reach, case_from, score_sessions
from evalgap.monitoring.series import marks_in, read_series
from evalgap.readers.redaction import Redactor
from evalgap.review.questions import question, reveal_plaintext_cells
from evalgap.review.sheets import safe_place
from evalgap.spec import formatting
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Session
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.monitoring import PARTS, MonitoringPlan, Observation, Sample, short_hash
from evalgap.spec.progress import Progress, silent
from evalgap.spec.wording import reveal_plaintext_fields
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import scores_hash
from evalgap.workspace.traffic import open_sessions

log = logging.getLogger(__name__)

_FEW_VERSIONS = 10


@dataclass(frozen=True, order=True)
class Pick:
    id: str
    """Also its lot. The highest win."""
    time: datetime = field(compare=False)
    workload: str = field(compare=False)
    session: Session = field(compare=False)


class _Lottery:
    """Keeps the highest lots of each period and workload, each once."""

    def __init__(self, plan: MonitoringPlan) -> None:
        self._plan = plan
        self._ids: set[tuple[str, str]] = set()
        self.kept: defaultdict[tuple[int, str], list[Pick]] = defaultdict(list)

    def period(self, time: datetime) -> int:
        return (time.toordinal() - 1) // self._plan.period

    def offer(self, pick: Pick) -> None:
        if (pick.workload, pick.id) in self._ids:
            return
        heap = self.kept[self.period(pick.time), pick.workload]
        heapq.heappush(heap, pick)
        self._ids.add((pick.workload, pick.id))
        if len(heap) > self._plan.samples_per_day * self._plan.period:
            self._ids.remove((pick.workload, heapq.heappop(heap).id))


def monitor_traffic(
    folder: AuditFolder,
    path: Path,
    review: Path | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    progress: Progress = silent,
) -> MonitorUpdate:
    outputs, measures = audited(folder)
    audit, plan = outputs.audit, outputs.audit.monitoring or MonitoringPlan()
    if measures.inputs.get("basis") != scores_hash(folder.name, audit):
        raise InputError(
            "audit.yaml's graders or systems are not those that were audited, so traffic would be "
            f"scored by another rubric.\nRestore them, or run `evalgap run {folder.name}`."
        )
    try:
        place = safe_place(folder, review, "users' conversations") if review else None
    except RuleError as error:
        # From this command, status 1 must mean an alarm.
        raise InputError(str(error)) from None
    real = set(measures.provenance.real_requests)
    sessions = open_sessions(path, columns=columns, sheet=sheet)
    picks = _pick(sessions, audit, plan, name_of(path), real)
    marks = Marks()
    samples = [
        marks.sample(pick.time, pick.workload, pick.id, Observation(**labels, scores={}))
        for pick, labels in zip(picks, _versions(picks), strict=True)
    ]

    def judged(questions: Sequence[Question]) -> list[Answer]:
        with progress("Asking the judge") as advance:
            edition = measures.provenance.judge_edition
            return ask(audit.judge, questions, None, advance, edition) if audit.judge else []

    panel = GraderSet(audit, judged if audit.judge else None)
    for name in sorted({pick.workload for pick in picks}):
        for dimension, why in beyond_reach(audit.workload(name), panel, name in real).items():
            log.warning(
                "%s of %s cannot be scored from traffic: %s. Only people's labels (--review) or "
                "scored samples can watch it.",
                *(formatting.dimension_title(dimension), name, why),
            )
    known = marks_in(read_series(folder, measures.draw))
    new = [at for at, sample in enumerate(samples) if sample.mark not in known]
    unscored = [(picks[at].workload, picks[at].session) for at in new]
    scores = score_sessions(audit, unscored, panel, real)
    for at, given in zip(new, scores, strict=True):
        reading = samples[at].reading.model_copy(update={"scores": dict(given)})
        samples[at] = samples[at].model_copy(update={"reading": reading})
    outcome = keep(folder, outputs, measures, samples)
    if place:
        rows = _write_review(place, audit, plan, list(zip(picks, samples, strict=True)))
        log.warning(
            "%s holds %s for people to label. Emails, phone numbers, cards and keys are taken "
            "out; names and addresses are not. Once it is filled in, run `evalgap monitor %s` on "
            "it, and delete it.",
            *(review, formatting.count(rows, "conversation"), folder.name),
        )
    elif audit.monitoring and plan.review_share:
        log.warning("No sample goes to people for review. Name a file for them with --review.")
    return outcome


def _pick(
    sessions: Iterable[Session], audit: Audit, plan: MonitoringPlan, file: str, real: Container[str]
) -> list[Pick]:
    """The same number from each period and workload, in order of time.

    A conversation's last reply is sampled. In a workload that was audited on `real` requests, each
    distinct request of a conversation is, as it was for the audit.
    """
    names = [workload.name for workload in audit.workloads]
    lottery, copies = _Lottery(plan), Counter[str]()
    passed: Counter[str] = Counter()
    for session in sessions:
        workload = spelled_as(session.workload or (names[0] if len(names) == 1 else ""), names)
        time = session.timestamp
        if time is None:
            passed["whose timestamp is missing or unreadable"] += 1
        elif workload not in names:
            passed["of no audited workload"] += 1
        elif plan.since and time.date() < plan.since:
            passed["from before monitoring.since"] += 1
        elif workload in real:
            for request, until_reply in answered_requests(session):
                name = f"r{short_hash(request, str(lottery.period(time)), digits=16)}"
                lottery.offer(Pick(name, time, workload, until_reply))
        elif _awaits_a_tool(session):
            passed["ending on a tool call"] += 1
        else:
            content = short_hash(json.dumps(reveal_plaintext_fields(session)), digits=16)
            copies[content] += 1
            name = f"s{short_hash(content, str(copies[content]), digits=16)}"
            lottery.offer(Pick(name, time, workload, session))
    left_out = ", ".join(
        f"{formatting.count(n, 'conversation')} {why}" for why, n in passed.items()
    )
    if not lottery.kept:
        raise InputError(
            f"{file} has nothing to sample: it holds {left_out}.\nEach needs a timestamp, in ISO "
            f"8601 or seconds since 1970, and one of the workloads {', '.join(names)}. Map a field "
            "with --column timestamp=HEADER."
        )
    if left_out:
        log.warning("Left out %s.", left_out)
    picks = [pick for heap in lottery.kept.values() for pick in heap]
    return sorted(picks, key=lambda pick: (pick.time, pick.id))


def _awaits_a_tool(session: Session) -> bool:
    """Such a model call is a step of a longer one, which the log holds as well."""
    return bool(session.messages[-1].tool_calls)


def _versions(picks: Sequence[Pick]) -> list[dict[str, str]]:
    """A log names its model. Its system prompt and its tools are told apart by their hashes."""
    versions = []
    for pick in picks:
        prompt, tools = pick.session.system_prompt, pick.session.tools
        declared = sorted(json.dumps(reveal_plaintext_fields(tool)) for tool in tools)
        versions.append(
            {
                "stratum": stratum_label(pick.session.stratum or ""),
                "model": version_label(pick.session.model or ""),
                "prompt": f"sha-{short_hash(prompt.reveal_plaintext(), digits=8)}"
                if prompt
                else "",
                "harness": f"tools-{short_hash(*declared, digits=8)}" if tools else "",
            }
        )
    for part in (*PARTS, "stratum"):
        if len({labels[part] for labels in versions}) > max(_FEW_VERSIONS, len(versions) / 4):
            log.warning("The %s differs from user to user, so a change to it is not seen.", part)
            versions = [labels | {part: ""} for labels in versions]
    return versions


def _write_review(
    path: Path, audit: Audit, plan: MonitoringPlan, sampled: Sequence[tuple[Pick, Sample]]
) -> int:
    """A file of scored samples with the scores left blank, so that no grader sways a person."""
    asked = {workload.name: list(graders_of(workload)) for workload in audit.workloads}
    dimensions = list(dict.fromkeys(name for names in asked.values() for name in names))
    rows = []
    for workload, graded in asked.items():
        mine = sorted(
            (pair for pair in sampled if pair[0].workload == workload), key=lambda p: p[0]
        )
        by_dimension = {name: question(audit, workload, name) for name in graded}
        questions = "\n".join(
            f"{name} ({put.scoring}): {put.text}" for name, put in by_dimension.items()
        )
        for pick, sample in mine[: math.ceil(round(plan.review_share * len(mine), 6))]:
            if case := case_from(Redactor().session(pick.session)):
                cells = reveal_plaintext_cells(case)
                labels = [getattr(sample.reading, part) for part in PARTS]
                known = [pick.id, pick.time.isoformat(), workload, *labels]
                shown = [cells["task"], cells["reply"], questions]
                rows.append([*known, *shown, *("" for _ in dimensions)])
    header = ["id", "timestamp", "workload", *PARTS, "task", "reply", "questions", *dimensions]
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(csv_text(header, rows).encode("utf-8-sig", errors="replace"))
    return len(rows)
