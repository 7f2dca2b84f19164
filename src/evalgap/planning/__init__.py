"""What an audit will cost, and how long the pools last."""
