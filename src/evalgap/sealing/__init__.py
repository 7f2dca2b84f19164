"""Keys and envelopes: the only code that imports cryptography."""
