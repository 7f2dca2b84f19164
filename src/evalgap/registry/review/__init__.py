"""What changed in a registry, and whether its uses kept to the rules."""
