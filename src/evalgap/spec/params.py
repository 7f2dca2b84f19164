"""params.yaml: which audits DVC runs, and how the model is fitted."""

from typing import Annotated, Literal

from pydantic import Field

from evalgap.spec.base import Name, UserRecord


class FitSettings(UserRecord):
    level: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """The probability that each interval holds."""
    draws: Annotated[int, Field(ge=100)] = 1000
    """For each chain."""
    tune: Annotated[int, Field(ge=100)] = 500
    chains: Annotated[int, Field(ge=2)] = 4
    target_accept: Annotated[float, Field(gt=0, lt=1)] = 0.9
    seed: Annotated[int, Field(ge=0)] = 1


class Params(UserRecord):
    format: Literal[1] = 1
    audits: tuple[Name, ...] = ()
    fit: FitSettings = FitSettings()
