"""The release decision, check by check."""
