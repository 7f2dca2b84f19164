"""Replies in, scores out."""
