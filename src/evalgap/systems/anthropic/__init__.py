"""The `anthropic` provider."""
