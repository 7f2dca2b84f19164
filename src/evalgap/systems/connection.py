"""Where a server is and which key it gets: only ever what the audit names."""

import logging
import os
import re
from urllib.parse import urlsplit

from evalgap.sealing.key_file import PASSPHRASE_VARIABLE, SECRET_VARIABLE
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def address_faults(endpoint: Endpoint) -> list[str]:
    """Sentences that quote neither field, since a key may have been pasted into one."""
    faults = []
    if endpoint.base_url is None:
        faults.append("base_url is missing. Give the server's address, such as https://HOST/v1.")
    elif not _is_address(endpoint.base_url):
        faults.append("base_url is not an address. Write it as http(s)://HOST[:PORT]/PATH.")
    elif "@" in urlsplit(endpoint.base_url).netloc:
        faults.append("base_url holds a user name or password. Pass a key through api_key_env.")
    if endpoint.api_key_env and not _VARIABLE.fullmatch(endpoint.api_key_env):
        faults.append("api_key_env must be the name of an environment variable, not the key.")
    elif (endpoint.api_key_env or "").upper() in (SECRET_VARIABLE, PASSPHRASE_VARIABLE):
        faults.append(
            "api_key_env names the secret that opens the registry, which no server may get. "
            "Put the server's API key in a variable of its own."
        )
    return faults


def read_api_key(endpoint: Endpoint) -> str | None:
    name = endpoint.api_key_env
    if name is None:
        return None
    key = os.environ.get(name, "").strip()
    # Some keys would pass for a variable's name, but hardly for one in capitals.
    shown = name if name.isupper() else "that api_key_env names"
    if not key:
        raise InputError(
            f'The environment variable {shown} is not set, and "{endpoint.model}" needs it.\n'
            "Put the API key in it, or leave out api_key_env if the server takes no key."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"The environment variable {shown} holds a character that no API key has.\n"
            "Copy the key again, on one line."
        )
    return key


def quieten(*packages: str) -> None:
    """Holds these packages' loggers at WARNING: below it they print what a server sends."""
    for name in (*packages, *logging.root.manager.loggerDict):
        if name.partition(".")[0] in packages:
            logger = logging.getLogger(name)
            logger.setLevel(max(logger.level, logging.WARNING))


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and url.isprintable() and " " not in url
