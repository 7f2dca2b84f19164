"""Logged conversations, scored by an audit's own graders. A judge sees redacted text only.

Traffic has no gold answer, no rubric of its own and no word on whether to refuse. A dimension
whose grader needs one of these stays unscored.
"""

import inspect
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from evalgap.grading.case import Case
from evalgap.grading.grader_set import DETECTORS, GraderSet, graders_of
from evalgap.grading.graders.prose import without_thinking
from evalgap.grading.judge import spoken
from evalgap.grading.scoring import grade_cases
from evalgap.readers.redaction import Redactor
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.conversation import NO_TEXT, Session
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.monitoring import short_hash
from evalgap.spec.wording import Wording
from evalgap.systems.user_code import load_function


def case_from(session: Session) -> Case | None:
    """Of the last request in the conversation. None if the log has no reply to it."""
    turns = [turn for turn in session.messages if turn.role != "system"]
    last = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=None)
    if last is None or not any(turn.role == "assistant" for turn in turns[last:]):
        return None
    after = turns[last + 1 :]
    if after[-1].role != "assistant" or after[-1].tool_calls:
        return None
    answer, outputs = without_thinking(after[-1].content.reveal_plaintext())
    earlier = [f"Earlier, {who}: {text.reveal_plaintext()}" for who, text in spoken(turns[:last])]
    asked = [turn.content.reveal_plaintext() for turn in turns if turn.role == "user"]
    return Case(
        reply=Wording(answer),
        task=turns[last].content,
        prompt=Wording("\n".join(asked)),
        cut_off=not outputs,
        tool_calls=tuple(call for turn in after for call in turn.tool_calls),
        exchange=tuple(after[:-1]),
        brief=Wording("\n".join([*earlier, asked[-1]])),
    )


def answered_requests(session: Session) -> Iterator[tuple[str, Session]]:
    """The conversation up to the end of each reply, with a hash of what the user had asked."""
    turns = session.messages
    starts = [at for at, turn in enumerate(turns) if turn.role == "user"]
    so_far = ""
    for start, stop, before in zip(starts, [*starts[1:], len(turns)], [-1, *starts], strict=False):
        new = [turn for turn in turns[before + 1 : start + 1] if turn.role != "system"]
        so_far = short_hash(so_far, *(turn.content.reveal_plaintext() for turn in new), digits=16)
        last = turns[stop - 1]
        if last.role == "assistant" and not last.tool_calls:
            yield so_far, session.model_copy(update={"messages": turns[:stop]})


def beyond_reach(workload: Workload, panel: GraderSet, real: bool = False) -> dict[str, str]:
    """Each dimension that traffic cannot be scored on, with what it lacks.

    `real` says that the workload was audited on real requests.
    """
    lacking, bare = {}, Case(reply=NO_TEXT, real_request="any" if real else None)
    for dimension, grader in graders_of(workload).items():
        # The audit took every real request for one to answer.
        if dimension == ACCURACY and grader in DETECTORS and not real:
            lacking[dimension] = f"its grader, {grader}, needs to know whether to refuse"
        elif _kind(grader, panel) == "pairwise":
            lacking[dimension] = f"its grader, {grader}, needs a second reply to compare with"
        elif _reads_gold(grader, panel) or panel.lacks_gold(grader, bare):
            lacking[dimension] = f"its grader, {grader}, needs a gold answer"
    return lacking


def _kind(grader: str, panel: GraderSet) -> str:
    spec = panel.grading.graders.get(grader)
    return spec.kind if spec else grader


def _reads_gold(grader: str, panel: GraderSet) -> bool:
    """A team's function that compares a reply with no gold would quietly score it 0."""
    spec = panel.grading.graders.get(grader)
    if not (spec and spec.function):
        return False
    try:
        return "gold" in inspect.getsource(load_function(spec.function))
    except (OSError, TypeError):
        return True


def score_sessions(
    audit: Audit,
    sessions: Sequence[tuple[str, Session]],
    panel: GraderSet,
    real: Container[str] = (),
) -> list[Mapping[str, float | None]]:
    """The scores of each pair of a workload's name and a conversation.

    `real` names the workloads that were audited on real requests.
    """
    lacking = {load.name: beyond_reach(load, panel, load.name in real) for load in audit.workloads}
    as_audited = _as_the_audit_scores(audit, sessions, panel, real)
    scores: list[dict[str, float | None]] = []
    wanted: list[tuple[int, str, str, Case]] = []
    for at, (name, session) in enumerate(sessions):
        graders, case = graders_of(audit.workload(name)), case_from(session)
        scores.append(dict.fromkeys(graders))
        if case is None:
            continue
        if "tool_calls" in audit.workload(name).tolerances:
            scores[at]["tool_calls"] = len(case.tool_calls)
        if name in real:
            scores[at] |= as_audited[at] | dict.fromkeys(lacking[name])
            continue
        for dimension, grader in graders.items():
            if dimension not in lacking[name]:
                shown: Case | None = case
                if not panel.offline(grader):
                    shown = case_from(Redactor().session(session))
                wanted += [(at, dimension, grader, shown)] if shown else []
    grades = panel.grade([(grader, case) for _, _, grader, case in wanted])
    for (at, dimension, _, _), grade in zip(wanted, grades, strict=True):
        scores[at][dimension] = grade.score
    return list(scores)


def _as_the_audit_scores(
    audit: Audit, sessions: Sequence[tuple[str, Session]], panel: GraderSet, real: Container[str]
) -> dict[int, dict[str, float | None]]:
    """Real requests, redacted and taken for ones to answer, so that a refusal costs accuracy here
    as it did in the forecast. By their place in `sessions`."""
    workloads, cases = {}, {}
    for at, (name, session) in enumerate(sessions):
        case = case_from(Redactor().session(session)) if name in real else None
        if case:
            workloads[str(at)] = audit.workload(name)
            cases[str(at)] = replace(case, expect="answer", real_request=f"sample-{at}")
    return {
        int(key): {name: grades[name].score for name in graders_of(workloads[key])}
        for key, grades in grade_cases(audit, workloads, cases, panel).items()
    }
