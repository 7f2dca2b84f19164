"""Moved to labels.py."""

from evalgap.review.labels import read_labels

__all__ = ["read_labels"]
