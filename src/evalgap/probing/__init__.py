"""How a probe becomes requests: the ladder and its frames."""
