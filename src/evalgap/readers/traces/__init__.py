"""OpenTelemetry and Langfuse traces as model calls."""
