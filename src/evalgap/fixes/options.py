"""The options of `try` and `prove`, read as changes to production. Nothing is sent."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from evalgap.files.text import read_text
from evalgap.files.validation import nearest
from evalgap.fixes.changes import Change
from evalgap.sealing.key_file import is_key_file
from evalgap.spec.audit import Audit, MitigationKind
from evalgap.spec.conversation import Sampling
from evalgap.spec.errors import InputError

Option = tuple[str, str]
"""A flag and its value, as typed: `("--set", "temperature=0")`."""

_LONGEST_PROMPT = 4 << 20
_UNSET = ("", "null", "default")


@dataclass(frozen=True)
class Fix:
    name: str
    option: Option
    change: Change
    kind: MitigationKind
    what: str
    """What was done, as a mitigation says it."""


def read_fixes(options: Sequence[Option], audit: Audit) -> list[Fix]:
    """One for each option, in order."""
    if not options:
        raise InputError(
            "There is no fix to measure.\n"
            "Give --prompt FILE, --without-tool NAME, --set NAME=VALUE or --model NAME."
        )
    for flag, _ in options:
        if flag not in READERS:
            raise InputError(f"{flag} is no kind of fix.\nUse one of: {', '.join(READERS)}.")
    fixes = [READERS[flag](value, audit) for flag, value in options]
    names = Counter(fix.name for fix in fixes)
    return [replace(fix, name=fix.option[1]) if names[fix.name] > 1 else fix for fix in fixes]


def _prompt(file: str, audit: Audit) -> Fix:
    path = Path(file)
    if path.is_file() and is_key_file(path):
        raise InputError(f"{file} is a key file, and is not sent to a provider.\nName a prompt.")
    # As an audit reads its system_prompt_file, so that the proof sends what was tried.
    prompt = read_text(path, _LONGEST_PROMPT).replace("\r\n", "\n").rstrip("\n")
    change = Change(system_prompt=prompt)
    what = f"Production's system prompt is now that of {path.name}."
    return Fix(path.name, ("--prompt", file), change, "prompt", what)


def _without_tool(name: str, audit: Audit) -> Fix:
    known = [tool.name for tool in audit.harness.production.tools]
    if name not in known:
        raise InputError(f'Production has no tool "{name}".\n{_choices(name, known)}')
    change = Change(without_tools=frozenset([name]))
    what = f"Production no longer has the tool {name}."
    return Fix(f"without {name}", ("--without-tool", name), change, "tools", what)


def _setting(assignment: str, audit: Audit) -> Fix:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    name, known = name.lower().replace("-", "_"), list(Sampling.model_fields)
    if not equals:
        raise InputError(f'--set "{assignment}" is not NAME=VALUE.\nWrite --set temperature=0.')
    if name not in known:
        raise InputError(f'There is no setting "{name}".\n{_choices(name, known)}')
    try:
        sampling = Sampling.model_validate({name: None if text.lower() in _UNSET else text})
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise InputError(f"--set {name} cannot be {text}.\n{reason}.") from None
    change = Change(settings={name: getattr(sampling, name)})
    what = f"Production's {name} is now {text or 'left to the provider'}."
    return Fix(f"{name}={text}", ("--set", assignment), change, "settings", what)


def _model(name: str, audit: Audit) -> Fix:
    if not name.strip():
        raise InputError("--model is empty.\nName a model that the audit's server has.")
    if Change().endpoint(audit).provider == "http":
        raise InputError(
            "Production is an `http` application, and no request tells it which model to use.\n"
            "Change the model in the application, and audit that."
        )
    return Fix(name, ("--model", name), Change(model=name), "model", f"The model is now {name}.")


def _choices(typed: str, known: Sequence[str]) -> str:
    guess = nearest(typed, known)
    if guess:
        return f"Did you mean {guess}?"
    return f"Name one of: {', '.join(known)}." if known else "Its harness lists none."


READERS: dict[str, Callable[[str, Audit], Fix]] = {
    "--prompt": _prompt,
    "--without-tool": _without_tool,
    "--set": _setting,
    "--model": _model,
}
