"""Other harnesses' results as ids and numbers."""
