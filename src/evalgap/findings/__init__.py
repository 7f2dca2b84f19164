"""What the numbers mean, decided by rules."""
