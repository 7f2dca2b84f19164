"""Padded AES-256-SIV, and the derivation that gives each purpose a key of its own."""

from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from evalgap.sealing.encoding import DamageError

KEY_BYTES = 32
SMALLEST_PADDED = 1024
_END = b"\x80"


def derive(secret: bytes, purpose: str, length: int) -> bytes:
    return HKDF(SHA256(), length, salt=None, info=f"evalgap 1 {purpose}".encode()).derive(secret)


class Cipher:
    """Deterministic, and shows a plaintext's length only to the next power of two."""

    def __init__(self, key: bytes) -> None:
        self._siv = AESSIV(derive(key, "seal", 64))

    def seal(self, plaintext: bytes, associated: bytes) -> bytes:
        size = max(SMALLEST_PADDED, 1 << len(plaintext).bit_length())
        return self._siv.encrypt((plaintext + _END).ljust(size, b"\0"), [associated])

    def open(self, sealed: bytes, associated: bytes) -> bytes:
        with suppress(InvalidTag, ValueError):
            return self._siv.decrypt(sealed, [associated]).rstrip(b"\0").removesuffix(_END)
        raise DamageError("does not open: it was changed, or sealed with another key")
