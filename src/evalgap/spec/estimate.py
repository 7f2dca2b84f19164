"""A number with its interval, in its dimension's own units."""

from evalgap.spec.record import Record


class Estimate(Record):
    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0
