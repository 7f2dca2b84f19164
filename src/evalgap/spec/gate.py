"""The release decision."""

from typing import Literal

from evalgap.spec.record import Record


class Check(Record):
    name: str
    workload: str | None = None
    dimension: str | None = None
    outcome: Literal["pass", "warn", "fail"]
    detail: str
    """One or two plain sentences, with units."""


class Gate(Record):
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.outcome != "fail" for check in self.checks)
