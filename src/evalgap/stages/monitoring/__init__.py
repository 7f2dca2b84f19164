"""Production's scores between releases."""
