"""OpenPGP public keys. Sequoia verifies; relkit adds that a key must still be in force today.

Sequoia asks only whether a key was in force when it signed. Whoever stole an old key chooses that time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from relkit.system.errors import CheckError, IncompleteError, InputError

if TYPE_CHECKING:
    from pysequoia import Cert, Sig
    from pysequoia.packet import Packet

Key = TypeVar("Key")

_FETCH_AGAIN = "get the signer's present key, and if it is no different, do not use the file"


@dataclass
class _Component:
    """The primary key or a subkey, with the primary key's signatures that follow it in the key's file."""

    key: "Packet"
    signatures: list["Packet"] = field(default_factory=list)


@dataclass(frozen=True)
class OpenPgpKey:
    """A primary key with its subkeys."""

    certificate: "Cert"

    @classmethod
    def parse_all(cls, data: bytes, source: str) -> list["OpenPgpKey"]:
        """Read every key in the data. Raises InputError."""
        from pysequoia import Cert
        from pysequoia.packet import PacketPile, Tag

        try:
            tags = [packet.tag for packet in PacketPile.from_bytes(data)]
            certificates = Cert.split_bytes(data)
        except RuntimeError as error:
            raise InputError(f"{source} is not an OpenPGP key: {_first_line(error)}") from error
        if Tag.SecretKey in tags or Tag.SecretSubkey in tags:
            raise InputError(f"{source} is a secret key; `gpg --export` writes its public half")
        return [cls(certificate) for certificate in certificates]

    @property
    def id(self) -> str:
        """The fingerprint of the primary key."""
        return self.certificate.fingerprint.upper()

    def signed(self, content: bytes | Path, packets: Iterable[bytes]) -> bool:
        """Tell whether this key made one of the signatures on the content.

        Raises CheckError if it did but may not, and IncompleteError where that cannot be told.
        """
        from pysequoia import Sig

        for packet in packets:
            try:
                signature = Sig.from_bytes(packet)
            except RuntimeError:
                continue
            if self._made(signature, content):
                return True
        return False

    def _made(self, signature: "Sig", content: bytes | Path) -> bool:
        from pysequoia.packet import HashAlgorithm, SignatureType

        components = self._components()
        claimed = [part for part in components if _is_issuer(part.key, signature)]
        if not claimed:
            return False
        if signature.signature_type not in (SignatureType.Binary, SignatureType.Text):
            raise CheckError("is not a signature on a file; do not use the file")
        if signature.hash_algorithm in (HashAlgorithm.MD5, HashAlgorithm.SHA1, HashAlgorithm.RipeMD):
            raise CheckError("rests on MD5, SHA-1 or RIPEMD, which can be forged; ask for a new signature")
        self._require_in_force(claimed[0], components[0])

        signer = self._verified_signer(signature, content)
        if signer is None:
            self._require_judgeable(signature, [components[0], claimed[0]])
            return False
        # The issuer that a signature names is not signed, so the key that verified it may be another.
        (actual,) = [part for part in components if part.key.fingerprint == signer]
        self._require_in_force(actual, components[0])
        return True

    def _verified_signer(self, signature: "Sig", content: bytes | Path) -> str | None:
        """Return the fingerprint of the key or subkey that Sequoia finds to have made the signature."""
        from pysequoia import verify

        def store(_key_ids: Sequence[str]) -> list["Cert"]:
            return [self.certificate]

        try:
            if isinstance(content, Path):
                verified = verify(file=content, store=store, signature=signature)
            else:
                verified = verify(bytes=content, store=store, signature=signature)
        except RuntimeError:
            return None
        return next((str(valid.signing_key) for valid in verified.valid_sigs), None)

    def _require_in_force(self, signer: _Component, primary: _Component) -> None:
        from pysequoia.packet import SignatureType

        if self.certificate.is_revoked:
            raise CheckError(f"names key {self.id}, which is revoked; do not use the file")
        try:
            expiration = self.certificate.expiration
        except RuntimeError as error:
            raise IncompleteError(
                f"key {self.id} is too weak for relkit to judge ({_first_line(error)}); {_FETCH_AGAIN}"
            ) from error
        _require_unexpired(f"key {self.id}", expiration)
        if signer is primary:
            return

        subkey = f"subkey {str(signer.key.key_id).upper()} of key {self.id}"
        if any(found.signature_type == SignatureType.SubkeyRevocation for found in signer.signatures):
            raise CheckError(f"names {subkey}, which is revoked; do not use the file")
        bindings = [
            found for found in signer.signatures if found.signature_type == SignatureType.SubkeyBinding
        ]
        if not bindings:
            raise CheckError(f"names {subkey}, which that key does not vouch for; {_FETCH_AGAIN}")
        lifetime = max(bindings, key=_creation_time).key_validity_period
        if lifetime and signer.key.key_created:
            _require_unexpired(subkey, signer.key.key_created + lifetime)

    def _require_judgeable(self, signature: "Sig", components: Iterable[_Component]) -> None:
        """Raise IncompleteError where Sequoia refuses even a true signature.

        It needs the self-signatures from the time of signing, and gpg drops them when it renews a key.
        """
        for component in components:
            times = [_creation_time(found) for found in component.signatures]
            if times and signature.created and min(times) > signature.created:
                raise IncompleteError(
                    f"is older than this copy of key {self.id}, which was renewed on {min(times):%Y-%m-%d}; "
                    "pass an earlier copy of the key as a further --key, or use `gpg --verify`"
                )

    def _components(self) -> list[_Component]:
        """List the primary key and then each subkey."""
        from pysequoia.packet import PacketPile, Tag

        components: list[_Component] = []
        for packet in PacketPile.from_bytes(bytes(self.certificate)):
            if packet.tag in (Tag.PublicKey, Tag.PublicSubkey):
                components.append(_Component(packet))
            elif packet.tag == Tag.Signature and _is_issuer(components[0].key, packet):
                components[-1].signatures.append(packet)
        return components


def merge_copies(keys: Iterable[Key]) -> list[Key | OpenPgpKey]:
    """Join the copies of each OpenPGP key among the keys, so that an older one hides no revocation."""
    others = []
    merged: dict[str, OpenPgpKey] = {}
    for key in keys:
        if not isinstance(key, OpenPgpKey):
            others.append(key)
        elif earlier := merged.get(key.id):
            merged[key.id] = OpenPgpKey(earlier.certificate.merge(key.certificate))
        else:
            merged[key.id] = key
    return [*others, *merged.values()]


def _is_issuer(key: "Packet", signature: "Sig | Packet") -> bool:
    if signature.issuer_fingerprint:
        return signature.issuer_fingerprint == key.fingerprint
    return signature.issuer_key_id is not None and signature.issuer_key_id == key.key_id


def _creation_time(signature: "Packet") -> datetime:
    return signature.signature_created or datetime.min.replace(tzinfo=UTC)


def _require_unexpired(key_name: str, expiration: datetime | None) -> None:
    if expiration and expiration <= datetime.now(UTC):
        raise CheckError(f"names {key_name}, which expired on {expiration:%Y-%m-%d}; {_FETCH_AGAIN}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
