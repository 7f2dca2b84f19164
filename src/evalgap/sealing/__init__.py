"""Keys, envelopes and journals. No other package touches a cipher."""
