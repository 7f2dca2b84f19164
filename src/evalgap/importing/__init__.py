"""Production logs and the results of other harnesses, brought into our formats."""
