"""Logged messages, in any SDK's shape, as conversations in one shape."""
