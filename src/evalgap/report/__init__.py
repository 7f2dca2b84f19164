"""The audit as HTML and PDF."""
