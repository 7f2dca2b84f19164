"""The drafting model. Its replies are sealed as they arrive, so that no run pays for one twice."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import JsonValue, ValidationError

from evalgap.drafting.prompts import Ask
from evalgap.files.records import data_digest
from evalgap.files.validation import combined_error, field_errors
from evalgap.files.yaml import load_yaml
from evalgap.registry.store import Vault
from evalgap.sealing.journal import Journal
from evalgap.spec.conversation import Reply, Request, Turn
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.graders import Judge
from evalgap.spec.progress import Progress
from evalgap.spec.system import same_model
from evalgap.spec.wording import Wording
from evalgap.systems import providers, runner, user_code
from evalgap.systems.retry import describe
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

ROLE = "drafting"
"""Under which the ledger notes that a writing model saw a probe."""


def read_drafter(file: Path | None, given: Mapping[str, str | None]) -> Judge:
    """The file has the fields of an audit's `judge`, and what is `given` overrides them."""
    data = load_yaml(file).data if file else {}
    if not isinstance(data, dict):
        raise InputError(f"{file}:1: this is no model.\nGive provider, model and base_url.")
    data = {"provider": "openai", **data, **{name: text for name, text in given.items() if text}}
    if "model" not in data:
        raise InputError(
            "No drafting model is named.\nGive --model and --base-url, or --model-file."
        )
    try:
        return Judge.model_validate(data)
    except ValidationError as error:
        problems = field_errors(error, Judge, data)
    raise combined_error(
        [f"{file or 'The drafting model'}: {problem.message}" for problem in problems]
    )


def announce(workspace: WorkspaceFolder, model: Judge, sees: str, allow_audited: bool) -> None:
    """Says who is about to see what, and refuses a model under audit unless that is meant."""
    audits = _audits_of(workspace, model.model)
    if audits:
        harm = (
            f'"{model.model}" is under audit in {", ".join(audits)}. It would see its probes at '
            "no use, and wordings in its own manner can hide a gap."
        )
        if not allow_audited:
            raise RuleError(f"{harm}\nDraft with another model, or pass --allow-audited.")
        log.warning(harm)
    log.warning(f"{describe(model)} and whoever runs it will see {sees}.")


def _audits_of(workspace: WorkspaceFolder, model: str) -> list[str]:
    """The audits that list this model. One that is still being written counts too."""
    audits = []
    for name in workspace.audits():
        try:
            data = load_yaml(workspace.audit(name).spec).data
        except InputError:
            continue
        if isinstance(data, dict):
            several = data.get("systems")
            systems = [data.get("system"), *(several if isinstance(several, list) else ())]
            if any(isinstance(s, dict) and same_model(str(s.get("model")), model) for s in systems):
                audits.append(name)
    return audits


def journal_folder(workspace: WorkspaceFolder) -> Path:
    """Ignored by git and DVC alike. The drafts are what is kept; this only saves money."""
    return workspace.root / ".dvc" / "tmp" / "evalgap-drafts"


@contextmanager
def drafter(
    workspace: WorkspaceFolder, vault: Vault, model: Judge, progress: Progress
) -> Iterator[Ask]:
    """Keeps out a second process that drafts with the same model, since they share a journal."""
    user_code.look_in(Path.cwd(), *user_code.folders())
    unfit = providers.check(model, [_request(model, Wording("Hello."))])
    if unfit:
        raise InputError("\n".join(["The drafting model cannot be called.", *unfit]))
    vault.holder.check_may_seal()
    path = journal_folder(workspace) / data_digest(model.identity)[:16]
    sealed = Journal(
        path.with_suffix(".jsonl"), vault.holder.keyring, "drafts", vault.holder.check_may_seal
    )

    answered: list[runner.Job] = []

    def ask(label: str, prompts: Sequence[Wording], fields: Sequence[str] = ()) -> list[Reply]:
        if not prompts:
            return []
        jobs = [
            runner.Job(
                data_digest(prompt.reveal_plaintext()), model, _request(model, prompt, fields)
            )
            for prompt in prompts
        ]
        # An earlier reply shows that the endpoint works, should all of a small round fail.
        proof = [job for job in answered[:1] if job not in jobs]
        with progress(label) as advance:
            replies = runner.collect(
                [*proof, *jobs],
                _Answered(sealed),
                lambda done, total: advance(done - len(proof), total - len(proof)),
            )
        answered.extend(job for job in jobs if replies[job.key].status != "error")
        return [replies[job.key] for job in jobs]

    lock = FileLock(path.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RuleError(
            f'Another process is drafting with "{model.model}".\nWait for it, or stop it.'
        ) from None
    try:
        yield ask
    finally:
        lock.release()


@dataclass(frozen=True)
class _Answered:
    """A journal that forgets failures, so that the next run tries them again."""

    sealed: Journal

    def prepare(self) -> None:
        self.sealed.prepare()

    def append(self, key: str, payload: bytes) -> None:
        if payload and runner.decode(key, payload).status != "error":
            self.sealed.append(key, payload)

    def read(self) -> dict[str, bytes]:
        return self.sealed.read()


def _request(model: Judge, prompt: Wording, fields: Sequence[str] = ()) -> Request:
    schema: dict[str, JsonValue] = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in fields},
        "required": list(fields),
        "additionalProperties": False,
    }
    turns = (Turn(role="user", content=prompt),)
    return Request(turns=turns, sampling=model.sampling, json_schema=schema if fields else None)
