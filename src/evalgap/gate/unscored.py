"""Moved to evalgap.verdict.unscored."""

from evalgap.verdict.unscored import unscored_share, worst_gap

__all__ = ["unscored_share", "worst_gap"]
