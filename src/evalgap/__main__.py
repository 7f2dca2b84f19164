"""`python -m evalgap`."""

from evalgap.cli.app import main

main()
