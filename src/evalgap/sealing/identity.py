"""A person's keys: X25519 to be given epoch keys, Ed25519 to sign who else is."""

import base64
import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from evalgap.sealing.cipher import KEY_BYTES, derive
from evalgap.sealing.encoding import DamageError

_PREFIX = "evalgap1"
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


@dataclass(frozen=True)
class PublicKey:
    receiving: bytes
    verifying: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            raw = base64.b32decode(text.removeprefix(_PREFIX), casefold=True)
            key = cls(raw[:32], raw[32:64])
            if len(raw) == 70 and str(key) == text:
                return key
        raise DamageError("is not a whole evalgap public key")

    def __str__(self) -> str:
        """With a checksum, so that a key mangled in a chat window is refused."""
        raw = self.receiving + self.verifying
        return _PREFIX + base64.b32encode(raw + hashlib.sha256(raw).digest()[:6]).decode().lower()

    def wrap(self, key: bytes, context: bytes) -> bytes:
        with suppress(ValueError, InvalidTag):
            return _SUITE.encrypt(key, X25519PublicKey.from_public_bytes(self.receiving), context)
        raise DamageError("is not a usable public key")

    def signed(self, message: bytes, signature: bytes) -> bool:
        with suppress(InvalidSignature, ValueError):
            Ed25519PublicKey.from_public_bytes(self.verifying).verify(signature, message)
            return True
        return False


class Identity:
    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self._receiving = X25519PrivateKey.from_private_bytes(derive(seed, "x25519", 32))
        self._signing = Ed25519PrivateKey.from_private_bytes(derive(seed, "ed25519", 32))
        self.public = PublicKey(
            self._receiving.public_key().public_bytes_raw(),
            self._signing.public_key().public_bytes_raw(),
        )

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def from_published_phrase(cls, phrase: str) -> Self:
        """Protects nothing: it lets anyone open an example registry."""
        return cls(derive(phrase.encode(), "example", KEY_BYTES))

    def reveal_secret_seed(self) -> bytes:
        return self._seed

    def sign(self, message: bytes) -> bytes:
        return self._signing.sign(message)

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes:
        with suppress(InvalidTag, ValueError):
            return _SUITE.decrypt(wrapped, self._receiving, context)
        raise DamageError("holds a wrapped key that your key does not open")
