"""Writing, checking and reviewing a registry's probes."""
