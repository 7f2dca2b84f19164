"""The `local` provider: a small model in this process."""
