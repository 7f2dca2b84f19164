"""Each command's work: the files that it reads and writes, and the calls in between."""
