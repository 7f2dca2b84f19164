"""Probes that are real users' requests: sampled from a log, sealed, and erased on demand."""
