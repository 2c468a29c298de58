"""ECDSA P-256 keys in PEM files: the one kind that stock openssl, LibreSSL, .NET and cosign all verify."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from relkit.system.errors import InputError, UsageError
from relkit.system.files import KIB, config_folder, read_bytes
from relkit.system.parsing import decode_unicode
from relkit.system.secrets import Secret
from relkit.system.staging import atomic_file, write_atomic

KEY_LIMIT = 64 * KIB
SIGNATURE_LIMIT = 16 * KIB

SIGNING_KEY = Secret("RELKIT_KEY")
KEY_PASSWORD = Secret("RELKIT_KEY_PASSWORD")


@dataclass(frozen=True)
class PublicKey:
    """A key that verifies. Two are equal when their bytes are."""

    key: ec.EllipticCurvePublicKey = field(compare=False)
    der: bytes
    """SubjectPublicKeyInfo"""

    @classmethod
    def of(cls, key: ec.EllipticCurvePublicKey) -> "PublicKey":
        """Wrap one of cryptography's keys."""
        der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        return cls(key, der)

    @classmethod
    def parse(cls, pem: bytes, source: str) -> "PublicKey":
        """Read a PEM public key, and refuse any but P-256."""
        pem = decode_unicode(pem, source).encode()
        if b"PRIVATE KEY" in pem:
            raise InputError(f"{source} is a private key; name its public half, the .pub file")
        try:
            key = serialization.load_pem_public_key(pem)
        except (ValueError, UnsupportedAlgorithm) as error:
            raise InputError(f"{source} is not a public key in PEM format") from error
        if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
            raise InputError(f"{source} is not an ECDSA P-256 key; `relkit keygen` makes one")
        return cls.of(key)

    @classmethod
    def read(cls, path: Path) -> "PublicKey":
        """Read a public key from its file."""
        return cls.parse(read_bytes(path, KEY_LIMIT), str(path))

    @property
    def id(self) -> str:
        """The short name of the key in reports and file names."""
        return hashlib.sha256(self.der).hexdigest()[:16]

    @property
    def pem(self) -> bytes:
        """The key as its file holds it."""
        return self.key.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )

    def signed(self, data: bytes, signature: bytes) -> bool:
        """Tell whether this key made the DER signature on the data."""
        return self.signed_digest(hashlib.sha256(data).digest(), signature)

    def signed_digest(self, sha256: bytes, signature: bytes) -> bool:
        """Tell whether this key made the DER signature on data with this digest."""
        try:
            self.key.verify(signature, sha256, ec.ECDSA(utils.Prehashed(hashes.SHA256())))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class PrivateKey:
    """A key that signs."""

    key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate(cls) -> "PrivateKey":
        """Make a new key."""
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def parse(cls, pem: bytes, source: str) -> "PrivateKey":
        """Read a PEM private key, with RELKIT_KEY_PASSWORD if it is encrypted, and refuse any but P-256."""
        pem = decode_unicode(pem, source).encode()
        password = None
        if b"ENCRYPTED" in pem:
            password = _password()
        try:
            key = serialization.load_pem_private_key(pem, password)
        except TypeError as error:
            raise InputError(f"{source} is encrypted; set RELKIT_KEY_PASSWORD") from error
        except (ValueError, UnsupportedAlgorithm) as error:
            if password:
                raise InputError(f"{source} does not open with RELKIT_KEY_PASSWORD") from error
            raise InputError(f"{source} is not a private key in PEM format") from error
        if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
            raise InputError(f"{source} is not an ECDSA P-256 key; `relkit keygen` makes one")
        return cls(key)

    @classmethod
    def read(cls, path: Path) -> "PrivateKey":
        """Read a private key from a file, or from a pipe so that it need never touch the disk."""
        if path.is_fifo():
            with path.open("rb") as pipe:
                return cls.parse(pipe.read(KEY_LIMIT), str(path))
        return cls.parse(read_bytes(path, KEY_LIMIT), str(path))

    @property
    def public(self) -> PublicKey:
        """The half that verifies."""
        return PublicKey.of(self.key.public_key())

    def sign(self, data: bytes) -> bytes:
        """Make a DER signature, as `openssl dgst -sha256 -sign` does."""
        return self.key.sign(data, ec.ECDSA(hashes.SHA256()))

    def pem(self, password: bytes | None = None) -> bytes:
        """Write the key as PKCS #8, encrypted if there is a password."""
        encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
        if password:
            encryption = serialization.BestAvailableEncryption(password)
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        )


def write_key_pair(private_path: Path, public_path: Path) -> PublicKey:
    """Make a new pair, encrypted if RELKIT_KEY_PASSWORD is set. Overwrites nothing."""
    for path in (private_path, public_path):
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path} exists, and relkit never overwrites a key; choose another name")
    key = PrivateKey.generate()
    with atomic_file(private_path, mode=0o600) as file:
        file.write(key.pem(_password()))
    write_atomic(public_path, key.public.pem)
    return key.public


def signing_keys(files: Sequence[Path]) -> list[PrivateKey]:
    """Read the keys in these files, or else those in RELKIT_KEY, which holds several during a rotation."""
    if files:
        return [PrivateKey.read(path) for path in files]
    text = SIGNING_KEY.token() or ""
    if text and "-----BEGIN" not in text:
        raise InputError("RELKIT_KEY should hold the key's PEM text; to name a file, use --key")
    blocks = text.split("-----BEGIN")[1:]
    return [PrivateKey.parse(os.fsencode(f"-----BEGIN{block}"), "RELKIT_KEY") for block in blocks]


def development_key_path() -> Path:
    """Return where this user's key for trial builds is kept. It may not exist yet."""
    return config_folder() / "development.key"


def development_key() -> PrivateKey:
    """Return this user's key for trial builds, made on first use."""
    path = development_key_path()
    if not path.exists():
        candidate = path.with_name(f"development.{os.getpid()}.new")
        with atomic_file(candidate, mode=0o600) as file:
            file.write(PrivateKey.generate().pem())
        # A link never replaces a file, so two first builds at once agree on one key.
        with suppress(FileExistsError):
            path.hardlink_to(candidate)
        candidate.unlink()
    return PrivateKey.read(path)


def _password() -> bytes | None:
    return os.fsencode(KEY_PASSWORD.read() or "") or None
