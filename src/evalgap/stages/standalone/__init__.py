"""Commands on any file, with no audit."""
