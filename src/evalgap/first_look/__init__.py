"""`evalgap quick`: an audit's pipeline on public items, in a workspace that the user never sees."""
