"""ECDSA P-256 keys in PEM files: the one kind that stock openssl, LibreSSL, .NET and cosign all verify."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from relkit.system.errors import InputError, UsageError
from relkit.system.files import KIB, config_folder, read_bytes
from relkit.system.staging import atomic_file, write_atomic

KEY_LIMIT = 64 * KIB


@dataclass(frozen=True)
class PublicKey:
    key: ec.EllipticCurvePublicKey = field(compare=False)
    der: bytes
    """SubjectPublicKeyInfo"""

    @classmethod
    def of(cls, key: ec.EllipticCurvePublicKey) -> "PublicKey":
        return cls(
            key, key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        )

    @classmethod
    def parse(cls, pem: bytes, source: str) -> "PublicKey":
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
        return cls.parse(read_bytes(path, KEY_LIMIT), str(path))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.der).hexdigest()[:16]

    @property
    def pem(self) -> bytes:
        return self.key.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )

    def signed(self, data: bytes, signature: bytes) -> bool:
        try:
            self.key.verify(signature, data, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class PrivateKey:
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate(cls) -> "PrivateKey":
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def parse(cls, pem: bytes, source: str) -> "PrivateKey":
        password = _password() if b"ENCRYPTED" in pem else None
        try:
            key = serialization.load_pem_private_key(pem, password)
        except TypeError as error:
            raise InputError(f"{source} is encrypted; set RELKIT_KEY_PASSWORD") from error
        except (ValueError, UnsupportedAlgorithm) as error:
            cause = (
                "does not open with RELKIT_KEY_PASSWORD" if password else "is not a private key in PEM format"
            )
            raise InputError(f"{source} {cause}") from error
        if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
            raise InputError(f"{source} is not an ECDSA P-256 key; `relkit keygen` makes one")
        return cls(key)

    @classmethod
    def read(cls, path: Path) -> "PrivateKey":
        """A pipe will do, so that a key from a password manager never touches the disk."""
        if path.is_fifo():
            with path.open("rb") as pipe:
                return cls.parse(pipe.read(KEY_LIMIT), str(path))
        return cls.parse(read_bytes(path, KEY_LIMIT), str(path))

    @property
    def public(self) -> PublicKey:
        return PublicKey.of(self.key.public_key())

    def sign(self, data: bytes) -> bytes:
        """A DER signature, as `openssl dgst -sha256 -sign` makes."""
        return self.key.sign(data, ec.ECDSA(hashes.SHA256()))

    def pem(self, password: bytes | None = None) -> bytes:
        encryption = (
            serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
        )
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
    """The keys in these files, or else those in RELKIT_KEY, which holds several during a rotation."""
    if files:
        return [PrivateKey.read(path) for path in files]
    text = os.environ.get("RELKIT_KEY", "").strip()
    if text and "-----BEGIN" not in text:
        raise InputError("RELKIT_KEY should hold the key's PEM text; to name a file, use --key")
    blocks = text.split("-----BEGIN")[1:]
    return [PrivateKey.parse(os.fsencode(f"-----BEGIN{block}"), "RELKIT_KEY") for block in blocks]


def development_key_path() -> Path:
    return config_folder() / "development.key"


def development_key() -> PrivateKey:
    """This user's key for trial builds, made on first use."""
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
    return os.fsencode(os.environ.get("RELKIT_KEY_PASSWORD", "")) or None
