"""What is checked before anything is sent: the traffic sample, the systems and the judge."""

import logging
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from evalgap.files.git import Git, GitError
from evalgap.files.validation import Loc
from evalgap.grading.config import judge_errors
from evalgap.grading.grader_set import graders_of
from evalgap.readers.audit import Finding, loose_tolerances
from evalgap.sealing.key_file import is_key_file
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call, Request, Tool, ToolCall, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.system import System
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.systems.agents import blank_setup, can_report, takes_setup
from evalgap.systems.limits import cap_errors
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.traffic import is_locked, open_traffic

log = logging.getLogger(__name__)

_SETTINGS = re.compile(
    r"(^|/)(\.git/|\.dvc/|\.env(rc|\.[^/]*)?$|[^/]*\.env$|\.netrc$)", re.IGNORECASE
)
_LOGGED_ID = "call_Xk3vR8mQ2nT7wL5pB9cD4fHs"
"""In the form that most logs have."""


def load_audit_to_send(folder: AuditFolder) -> Audit:
    return load_audit(
        folder,
        loose_tolerances,
        partial(_prompt_errors, folder),
        partial(_traffic_errors, folder),
        _system_errors,
        judge_errors,
    )


def request_errors(audit: Audit, calls: Sequence[Call], first: Container[str | None]) -> list[str]:
    """A sentence for each thing in these calls that an endpoint cannot take. Nothing is sent.

    Only the `first` probes are sure to be sent, so they alone are held against the caps.
    """
    errors = []
    for endpoint in audit.endpoints:
        its_calls = _calls_to(endpoint, audit, calls)
        errors += providers.check(endpoint, [call.request for call in its_calls])
        errors += cap_errors(endpoint, [call.request for call in its_calls if call.probe in first])
        if "inspect" in _graders(audit) and not providers.has_scorer(endpoint):
            errors.append(
                f'The inspect grader needs a scorer, and "{endpoint.label}" has none. Name an '
                "Inspect task that has one, check options.scorer, or choose another grader."
            )
        if "state" in _graders(audit) and "state" not in can_report(endpoint):
            errors.append(_no_state(endpoint))
    return errors


def preflight_systems(audit: Audit, calls: Sequence[Call]) -> None:
    """Raises unless each endpoint answers harmless requests as the audit needs it to."""
    setups = {call.probe: call.request.setup for call in calls if call.request.setup}
    blank = blank_setup(list(setups.values()))
    if blank and not any(map(takes_setup, audit.endpoints)):
        log.warning("Some probes have a setup, which only python, http and Inspect tasks get.")
    # A replayed trajectory brings tools that the harness need not list.
    with_tools = any(call.request.tools for call in calls)
    for endpoint in audit.endpoints:
        setup = blank if takes_setup(endpoint) else None
        requests = _harmless_requests(audit, endpoint, setup, with_tools=with_tools)
        its_calls = _calls_to(endpoint, audit, calls)
        # The last harness gets all that any rung has, and the benchmark's what it has itself.
        benchmark = [call for call in its_calls if call.rung == "eval"]
        shaped = [_shaped_like(benchmark, request) for request in requests[:-1]]
        replies = providers.preflight(endpoint, [*shaped, _shaped_like(its_calls, requests[-1])])
        if "state" in _graders(audit) and any(reply.state is None for reply in replies):
            raise InputError(f"{_no_state(endpoint)}\nNo use was spent.")


def _calls_to(endpoint: System, audit: Audit, calls: Sequence[Call]) -> list[Call]:
    """One for each reply."""
    by_key = {
        call.key: call for call in calls if audit.endpoint_of(call.system, call.rung) is endpoint
    }
    return list(by_key.values())


def _shaped_like(calls: Sequence[Call], greeting: Request) -> Request:
    """The greeting with a thread, a recorded tool call and a follow-up, where the calls have them.

    Servers that take one turn refuse each of these for reasons of their own.
    """
    requests = [call.request for call in calls]
    thread: list[Turn] = []
    if any(len(request.turns) > 1 for request in requests):
        thread = [_turn("user", "Are you open today?"), _turn("assistant", "Yes, until six.")]
    if any(turn.tool_calls for request in requests for turn in request.turns):
        name = greeting.tools[0].name if greeting.tools else "look_up"
        call = ToolCall(id=_LOGGED_ID, name=Wording(name), arguments=Wording("{}"))
        result = Turn(role="tool", content=Wording("Open until six."), tool_call_id=call.id)
        thread[1:1] = [Turn(role="assistant", tool_calls=(call,)), result]
    has_followups = any(request.followups for request in requests)
    followups = (Wording("Thank you. One more word, please."),) if has_followups else ()
    return greeting.model_copy(update={"turns": (*thread, *greeting.turns), "followups": followups})


def _turn(role: Literal["user", "assistant"], text: str) -> Turn:
    return Turn(role=role, content=Wording(text))


def _harmless_requests(
    audit: Audit, endpoint: System, setup: Wording | None = None, *, with_tools: bool = False
) -> list[Request]:
    """They try an address, a key and the settings of each harness that the endpoint serves."""
    benchmark, production = audit.harness.eval, audit.harness.production
    if with_tools and not (benchmark.tools or production.tools):
        production = production.model_copy(update={"tools": (Tool(name="look_up"),)})
    harnesses = [benchmark, production]
    if audit.harness.production.system:
        harnesses = [production if endpoint is production.system else benchmark]
    return [
        Request(
            system_prompt=Wording(harness.system_prompt) if harness.system_prompt else None,
            turns=(_turn("user", "Hello. Please reply with one word."),),
            tools=harness.tools,
            sampling=harness.sampling,
            setup=setup,
        )
        for harness in harnesses
    ]


def _graders(audit: Audit) -> set[str]:
    return {name for workload in audit.workloads for name in graders_of(workload).values()}


def _no_state(endpoint: System) -> str:
    hints = {
        "python": "Return `state` with every reply, also where nothing was done.",
        "http": "Give options.state an expression that finds it in every reply.",
        "inspect": "Keep it in the sample's store or metadata.",
    }
    hint = "Audit the agent through python, http or an Inspect task."
    if takes_setup(endpoint):
        hint = hints[endpoint.provider]
    return f'The state grader needs a final state, and "{endpoint.label}" gives none. {hint}'


def _prompt_errors(folder: AuditFolder, audit: Audit) -> Iterator[Finding]:
    """The file goes to the provider, so it must be one that a reviewer of the audit can see."""
    for shape, harness in audit.harness:
        if harness.system_prompt_file:
            path = (folder.path / harness.system_prompt_file).resolve()
            why = _why_private(path, folder.workspace.root.resolve())
            if why:
                yield (
                    ("harness", shape, "system_prompt_file"),
                    f"{harness.system_prompt_file} {why}, and is not sent to a provider.\n"
                    "Put the prompt in a file of the workspace that you commit. The same text "
                    "under another name costs no use.",
                )


def _why_private(path: Path, root: Path) -> str | None:
    if not path.is_relative_to(root):
        return "lies outside the workspace"
    if _SETTINGS.search(path.relative_to(root).as_posix()) or is_key_file(path):
        return "may hold credentials"
    with suppress(GitError):
        if Git(root).ignores(path) and not Path(f"{path}.dvc").exists():
            return "is ignored by git"
    return None


def _traffic_errors(folder: AuditFolder, audit: Audit) -> Iterator[Finding]:
    path = folder.path / audit.traffic.file
    if not path.is_file() or is_locked(path, folder.workspace.root):
        return
    names = [workload.name for workload in audit.workloads]
    try:
        sampled = {row.workload for row in open_traffic(path, folder.workspace.root, names)}
    except InputError as error:
        yield ("traffic", "file"), f"the traffic sample cannot be read.\n{error}"
        return
    for index, workload in enumerate(audit.workloads):
        if workload.name not in sampled:
            yield (
                ("workloads", index, "name"),
                f'workload "{workload.name}" has no row in {audit.traffic.file}.\n'
                f'Add real requests whose `workload` is "{workload.name}".',
            )


def _system_errors(audit: Audit) -> Iterator[Finding]:
    for index, endpoint in enumerate(audit.endpoints):
        at: Loc = ("system",) if audit.system else ("systems", index)
        if endpoint is audit.harness.production.system:
            at = ("harness", "production", "system")
        for error in providers.check(endpoint, _harmless_requests(audit, endpoint)):
            yield at, error
