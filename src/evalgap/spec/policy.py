"""registry/policy.yaml: the rotation rules, and where the ledger lives."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalgap.spec.record import Label, Name, Record

USES = 3
POOL_FACTOR = 3


class Policy(Record):
    format: Literal[1]
    """Write `format: 1`."""
    uses: Annotated[int, Field(ge=1)] = USES
    """How many draws a probe may be in."""
    pool_factor: Annotated[int, Field(ge=1)] = POOL_FACTOR
    """A pool's unspent probes must number this multiple of the draw."""
    exposed: Literal["keep", "retire"] = "keep"
    """Whether probes that a revoked key could read are still drawn."""
    ledger: Literal["shared", "local"] = "shared"
    ledger_remote: Name | None = None
    """The remote that a shared ledger must reach. Left out: `origin`, where there is one."""
    example: bool = False
    """Must agree with the signed access records, so editing it unlocks nothing."""
    example_phrase: Label | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.example != (self.example_phrase is not None):
            raise ValueError("`example` and `example_phrase` go together, in an example only")
        if self.ledger == "local" and self.ledger_remote:
            raise ValueError("a local ledger has no `ledger_remote`; remove one of the two")
        return self

    @property
    def loosened(self) -> tuple[str, ...]:
        """A sentence for each rule that is looser than the default."""
        sentences = []
        if self.uses > USES:
            sentences.append(f"A probe may be used {self.uses} times; the default is {USES}.")
        if self.pool_factor < POOL_FACTOR:
            sentences.append(
                f"A pool need only hold {self.pool_factor} times the draw; "
                f"the default is {POOL_FACTOR}."
            )
        if self.ledger == "local" and not self.example:
            sentences.append("The ledger is local, so uses in other clones are not counted.")
        return tuple(sentences)
