"""The environment variables that open the registry, which no other program may be given."""

import os

PASSPHRASE_VARIABLE = "EVALGAP_PASSPHRASE"
SECRET_VARIABLE = "EVALGAP_KEY"
"""A key file's content, for CI. It is used in place of any file."""


def without_secrets() -> dict[str, str]:
    """The environment for a program that has no use for our key."""
    hidden = (SECRET_VARIABLE, PASSPHRASE_VARIABLE)
    return {name: value for name, value in os.environ.items() if name not in hidden}
