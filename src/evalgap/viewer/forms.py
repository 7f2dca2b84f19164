"""Reading a posted form, refusing one that is out of date, and offering to undo what it saved."""

from collections.abc import Mapping

from flask import g, request

from evalgap.review import saving
from evalgap.spec.errors import InputError
from evalgap.viewer.session import Session

_ANSWER, _SEEN = "label-", "seen-"


class StaleError(InputError):
    """Someone decided the same thing after the page was drawn."""


def whole_number(name: str, default: int | None = None) -> int:
    text = request.form.get(name) or request.args.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"`{name}` must be a whole number.")
    return int(text)


def answers(possible: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """The scores that the form gives, by dimension. `possible` has each dimension's answers."""
    scores = {}
    for field, text in request.form.items():
        dimension = field.removeprefix(_ANSWER)
        if field.startswith(_ANSWER):
            by_text = {f"{score:g}": score for score in possible.get(dimension, {}).values()}
            if text not in by_text:
                raise InputError("That is no answer to this reply's questions.\nReload the page.")
            scores[dimension] = by_text[text]
    if not scores:
        raise InputError("Answer a question first.")
    return scores


def tell_version(dimension: str, version: str) -> None:
    """The page's script puts it in the form, for the next save."""
    g.setdefault("fields", {})[_SEEN + dimension] = version


def require_unchanged(dimension: str, version: str, meanwhile: str) -> None:
    """Refuses once if the page showed another version. `meanwhile` says what has changed."""
    if request.form.get(_SEEN + dimension, "") != version:
        tell_version(dimension, version)
        raise StaleError(f"{meanwhile}\nSave again if you still mean it.")


def offer_undo(session: Session, save: str | None, summary: str, address: str) -> None:
    """For a save of corrections or labels in the audit that is shown."""
    audit = session.viewed.folder.name

    def undo() -> None:
        with session.workspace.working_on(audit) as folder:
            if saving.exists(folder, str(save)):
                saving.undo(folder, str(save))

    if save:
        session.did(summary, address, undo, joins=request.form.get("joins", ""))
        g.setdefault("fields", {})["joins"] = session.done[-1].id
