"""From the cause of a gap to its fix: `explain`, `try` and `prove`."""
