"""A probe: one task with one gold answer, worded for the benchmark and as a user would."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from evalgap.spec.conversation import Turn
from evalgap.spec.record import Label, Name, Record
from evalgap.spec.wording import Wording

Expect = Literal["answer", "refuse"]


def _one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str | Wording) else value


def _not_blank(text: Wording) -> Wording:
    if not text.reveal_plaintext().strip():
        raise ValueError("is empty")
    return text


Text = Annotated[Wording, AfterValidator(_not_blank)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_one_or_many)]


def pool_key(workload: str) -> str:
    """Case makes no other folder on macOS or Windows, nor does a final period on Windows."""
    return workload.casefold().rstrip(".")


class Probe(Record):
    id: Name | None = None
    """Public, so it says nothing of the wording. The registry gives one where there is none."""
    workload: Name
    eval: Text
    paraphrase: Texts = ()
    production: Text
    thread: tuple[Turn, ...] = ()
    """The turns before the production message."""
    gold: Text | None = None
    expect: Expect = "answer"
    stratum: Label | None = None
    choices: tuple[Text, ...] = ()
    eval_thread: tuple[Turn, ...] = ()
    """Earlier turns without which the task makes no sense. No rung leaves them out."""
    followups: Texts = ()
    """Scripted user turns that get live replies."""
    trajectory: Name | None = None
    rubric: Text | None = None
    tags: Annotated[tuple[Label, ...], BeforeValidator(_one_or_many)] = ()
    example: bool = False
    """Public, unsealed and never drawn: the report shows it."""
    regression: bool = False
    """Runs in every audit, uncapped, and stays out of the gap."""
    written_on: date | None = None
    """Public. Give it for a probe that is older than its sealing, as 2026-12-01."""
    reviewed_on: date | None = None
    """Public. When someone last confirmed the gold answer, as 2026-12-01."""
    incident: Name | None = None
    """Public. The id of the incident that this probe guards against."""
