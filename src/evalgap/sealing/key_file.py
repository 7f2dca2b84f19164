"""The caller's key file: private from its first byte, never overwritten and never quoted."""

import getpass
import os
import secrets
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from platformdirs import user_config_path
from pydantic import Field

from evalgap.sealing.cipher import KEY_BYTES, Cipher
from evalgap.sealing.encoding import DamageError, from_base64, parse, to_base64
from evalgap.sealing.identity import Identity
from evalgap.spec.base import Record
from evalgap.spec.environment import PASSPHRASE_VARIABLE, SECRET_VARIABLE
from evalgap.spec.errors import InputError, NoKeyError

IDENTITY_VARIABLE = "EVALGAP_IDENTITY"
_KIND = "evalgap-secret-key"
_LARGEST_FILE = 16_384


class _Argon2(Record):
    """RFC 9106's second recommended setting. The bounds keep a damaged file from hanging us."""

    salt: str
    iterations: Annotated[int, Field(ge=1, le=64)] = 3
    lanes: Annotated[int, Field(ge=1, le=64)] = 4
    memory_kib: Annotated[int, Field(ge=512, le=4 << 20)] = 64 << 10

    def cipher(self, passphrase: str) -> Cipher:
        argon2 = Argon2id(
            salt=from_base64(self.salt),
            length=KEY_BYTES,
            iterations=self.iterations,
            lanes=self.lanes,
            memory_cost=self.memory_kib,
        )
        return Cipher(argon2.derive(os.fsencode(unicodedata.normalize("NFKC", passphrase))))


class _KeyFile(Record):
    format: Literal[1]
    kind: Literal["evalgap-secret-key"]
    public_key: str
    argon2id: _Argon2 | None = None
    secret: str = Field(repr=False)


def key_path() -> Path:
    named = os.environ.get(IDENTITY_VARIABLE, "")
    if _KIND in named or "{" in named[:1]:
        # Every later message names the path, and would print the key.
        raise InputError(
            f"{IDENTITY_VARIABLE} holds a key, but must name a file.\n"
            f"Put the key itself in {SECRET_VARIABLE} instead."
        )
    return Path(named).expanduser() if named else user_config_path("evalgap") / "identity.key"


def key_place() -> str:
    """Where the caller's key comes from, for messages."""
    return SECRET_VARIABLE if _given_secret() else str(key_path())


def create_identity(passphrase: str | None = None) -> Identity:
    path, identity = key_path(), Identity.generate()
    public, secret, stretch = str(identity.public), identity.reveal_secret_seed(), None
    if passphrase:
        stretch = _Argon2(salt=to_base64(secrets.token_bytes(16)))
        secret = stretch.cipher(passphrase).seal(secret, public.encode())
    stored = _KeyFile(
        format=1, kind=_KIND, public_key=public, argon2id=stretch, secret=to_base64(secret)
    )
    if os.path.lexists(path):
        raise InputError(
            f"{path} exists, and a key file is never overwritten.\n"
            f"`evalgap keys public` prints its public key; set {IDENTITY_VARIABLE} to make another."
        )
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(stored.model_dump_json(exclude_none=True).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"Cannot write the key file {path}: {error.strerror}.\n"
            f"Set {IDENTITY_VARIABLE} to a path that you can write."
        ) from None
    return identity


def load_or_create_identity() -> Identity:
    """Creating comes first, since another `init` may make the file just after a look for it."""
    if _given_secret():
        return load_identity()
    try:
        return create_identity()
    except InputError:
        if not key_path().exists():
            raise
    return load_identity()


def is_key_file(path: Path) -> bool:
    with suppress(InputError):
        return bool(_read(path))
    return False


def own_public_key() -> str:
    """Needs no passphrase."""
    return _stored().public_key


def load_identity() -> Identity:
    path, stored = key_place(), _stored()
    with suppress(DamageError, ValueError):
        seed = from_base64(stored.secret)
        if stored.argon2id:
            cipher = stored.argon2id.cipher(ask_passphrase(f"Passphrase for {path}"))
            seed = cipher.open(seed, stored.public_key.encode())
        if str((identity := Identity(seed)).public) == stored.public_key:
            return identity
    if stored.argon2id:
        raise InputError(f"The passphrase does not open {path}.\nCheck it and try again.")
    raise InputError(f"The key in {path} is damaged.\nRestore it from your backup.")


def ask_passphrase(prompt: str, *, twice: bool = False) -> str:
    if given := os.environ.get(PASSPHRASE_VARIABLE):
        return given
    if not os.isatty(0):  # `sys.stdin` is closed once `-` has been read.
        raise InputError(
            f"{prompt}: there is no terminal to ask on.\nSet {PASSPHRASE_VARIABLE} instead."
        )
    typed = getpass.getpass(f"{prompt}: ")
    if not typed or (twice and typed != getpass.getpass("Once more: ")):
        raise InputError("The passphrase was empty or was not typed the same twice. Try again.")
    return typed


def _given_secret() -> str:
    return os.environ.get(SECRET_VARIABLE, "").strip()


def _stored() -> _KeyFile:
    if not (given := _given_secret()):
        return _read(key_path())
    try:
        return parse(_KeyFile, os.fsencode(given.removeprefix("\ufeff")))
    except DamageError as error:
        raise InputError(
            f"The key in {SECRET_VARIABLE} {error}.\n"
            "Set it to the whole content of a file that `evalgap keys new` wrote."
        ) from None


def _read(path: Path) -> _KeyFile:
    try:
        with path.open("rb") as file:
            return parse(_KeyFile, file.read(_LARGEST_FILE).removeprefix(b"\xef\xbb\xbf"))
    except FileNotFoundError:
        raise NoKeyError(
            f"There is no key file at {path}.\nSet {IDENTITY_VARIABLE} to yours, or run "
            "`evalgap keys new` and ask a key holder to grant the public key that it prints."
        ) from None
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except DamageError as error:
        problem = str(error)
    raise InputError(
        f"The key file {path} {problem}.\n"
        f"Set {IDENTITY_VARIABLE} to a file that `evalgap keys new` wrote."
    )
