"""Numbers in, numbers out: the terms, the model and its power."""
