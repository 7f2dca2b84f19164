"""Audits side by side, and from one release to the next."""
