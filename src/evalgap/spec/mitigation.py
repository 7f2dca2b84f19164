"""Mitigations as audit.yaml declares them, and what each is shown to have done."""

from typing import Literal, get_args

from evalgap.spec.comparison import Difference, Reading
from evalgap.spec.estimate import Estimate
from evalgap.spec.record import Label, Name, Record

Kind = Literal["report", "ci_evals", "rewrite", "post_train"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""The cheapest first."""

Verdict = Literal["closed", "refused", "unclaimed", "no_gap"]


class Mitigation(Record):
    kind: Kind
    """Give its kind: report, ci_evals, rewrite or post_train."""
    before: Name
    """Name the earlier audit, a folder under audits/, that measured the gap."""
    what: Label
    """Say in one sentence what was done."""
    workloads: tuple[Name, ...] = ()
    """By default, every workload that showed a gap."""
    dimensions: tuple[Name, ...] = ()
    """By default, every dimension that showed a gap."""
    closes_gap: bool | None = None
    """Whether it is claimed to close the gap. By default every kind but `report` is."""

    @property
    def claims(self) -> bool:
        return self.kind != "report" if self.closes_gap is None else self.closes_gap


class Outcome(Record):
    """What followed the mitigations that share a "before", on one dimension of one workload.

    Two audits show one change, so it is never credited to a single one of them.
    """

    before_audit: str
    workload: str
    dimension: str
    unit: str
    mitigations: tuple[int, ...]
    """Their places in audit.yaml's list, from 1."""
    rewritten: tuple[str, str] | None
    """The names of the original benchmark and of the one in its place, where they differ."""
    before: Reading | None
    after: Reading | None
    change: Difference | None
    """After minus before."""
    residual_change: Estimate | None
    narrowed: bool
    """The gap shrank by more than its having been picked for its size explains."""
    tolerance: float | None
    """The strictest that either audit states or registered."""
    untouched: int
    """How many of the workload's drawn probes the ledger proves held out and untouched."""
    drawn: int
    held_out_draws: tuple[str, ...] = ()
    """The audit of each held-out draw of the workload since `before_audit`, through this one."""
    verdict: Verdict
    """`no_gap`: the claim meets every condition, but the earlier audit had shown no gap."""
    reasons: tuple[str, ...]
    """Why the gap cannot be called closed, whether or not that is claimed."""
    cautions: tuple[str, ...]
    tried: tuple[Kind, ...]
    """Here or in the audits that led here."""
    skipped: tuple[Kind, ...]
    """The cheaper kinds that post-training did not wait for."""
