"""The judge and the graders that an audit declares."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue
from pydantic.json_schema import SkipJsonSchema

from evalgap.spec.base import Label, Name, Record, UserRecord
from evalgap.spec.conversation import Sampling
from evalgap.spec.system import Endpoint

RefusalState = Literal["full", "partial", "none"]
Mark = Annotated[int, Field(ge=0, le=100)]


class Judge(Endpoint, Sampling):
    """A model that reads replies. It sees probes, so its endpoint goes into the ledger."""

    version: Label | None = None
    """Change it when the model behind the name changes, and every reply is judged anew."""
    max_tokens: Annotated[int, Field(ge=1)] | None = 2048

    @property
    def sampling(self) -> Sampling:
        return Sampling(**{name: getattr(self, name) for name in Sampling.model_fields})

    @property
    def identity(self) -> dict[str, JsonValue]:
        """All that can change what the judge says."""
        return self.model_dump(
            mode="json", exclude_defaults=True, exclude={"api_key_env", "limits"}
        )


class GraderSpec(UserRecord):
    """A grader with settings. Each kind takes only its own."""

    kind: Literal["regex", "json", "numeric", "python", "judge"]
    """Say what it is: regex, json, numeric, python or judge."""
    pattern: Label | None = None
    """regex: what the reply must hold. Its first group, if it has one, must equal the gold."""
    json_schema: dict[str, JsonValue] | None = None
    """json: a JSON Schema that the reply must meet."""
    fields: tuple[Label, ...] = ()
    """json: the fields to compare with the gold, as `order.total`. By default, all of its own."""
    tool: Label | None = None
    """regex and json: grade the arguments of the calls to this tool, in place of the reply."""
    tolerance: Label | None = None
    """numeric: how far from the gold an answer may be, as an amount (0.5) or a share of it (2%)."""
    function: Label | None = None
    """python: the function that scores a reply, as `checks:score` for checks.py."""
    function_digest: SkipJsonSchema[str] = ""
    """Once the audit is read, this holds the hash of the function's file."""
    rubric: Label | None = None
    """judge: a question about the reply. Yes scores 1 and no scores 0."""
    scale: tuple[Mark, Mark] | None = None
    """judge: the lowest and highest mark, as [1, 5], in place of yes or no. They score 0 and 1."""

    @property
    def file(self) -> str | None:
        """Where the function lies, relative to audit.yaml."""
        named = re.fullmatch(r"(\w+(?:\.\w+)*):[\w.]+", self.function or "")
        return f"{named[1].replace('.', '/')}.py" if named else None


class Canary(UserRecord):
    """A reply whose right grade is known. It is public, so it is never a probe."""

    grader: Label
    """Name the grader that it tests."""
    task: str = ""
    reply: Label
    """Give the reply to grade."""
    gold: Label | None = None
    choices: tuple[Label, ...] = ()
    rubric: Label | None = None
    context: tuple[Label, ...] = ()
    reference: Label | None = None
    tool: Label | None = None
    """Makes `reply` the arguments of a call to this tool."""
    score: float
    """Give the score that the reply deserves."""
    state: RefusalState | None = None
    """For a grader of refusal: the state that it must find."""


class Grading(UserRecord):
    """The fields of audit.yaml that say how replies are graded."""

    judge: Judge | None = None
    graders: dict[Name, GraderSpec] = Field(default={})
    canaries: tuple[Canary, ...] = ()
    settle_unsure: bool = False
    """Has the judge decide the replies of which an offline grader is unsure, and only those.

    With a `judge` it is true unless you say otherwise, or the audit was drawn without it.
    """


class CanaryMiss(Record):
    canary: str
    """Such as "built-in canary 2" or "canary 1 of audit.yaml"."""
    expected: str
    got: str


class CanaryOutcome(Record):
    """Of one grader."""

    tried: int
    misses: tuple[CanaryMiss, ...] = ()
