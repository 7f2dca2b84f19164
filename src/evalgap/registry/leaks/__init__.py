"""The leak scan: where sealed wording stands in the clear."""
