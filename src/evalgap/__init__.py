"""Measure whether a language model's benchmark score holds in production, and why not."""
