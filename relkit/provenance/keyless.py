"""Whether a keyless bundle is genuine. Whose it should be is for `identity` to say."""

from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec

from relkit.provenance.bundle import Bundle
from relkit.provenance.certificate import Certificate
from relkit.provenance.roots import Roots, github_roots, public_roots, read_roots
from relkit.system.errors import CheckError, IncompleteError

_GITHUB_AUTHORITY = "GitHub, Inc."
_UNSUPPORTED_ENTRY = "intoto/0.0.2"


class KeylessVerifier:
    """A named root is read at once; any other is fetched when a bundle first needs it."""

    def __init__(self, root_file: Path | None, *, offline: bool) -> None:
        self._named = read_roots(root_file) if root_file else None
        self._offline = offline
        self._fetched: dict[Callable[..., Roots], Roots | IncompleteError] = {}

    def verify(self, bundle: Bundle, certificate: Certificate) -> str:
        """Returns where the root came from. Raises CheckError, or IncompleteError where it cannot tell."""
        if bundle.log_entries == (_UNSUPPORTED_ENTRY,):
            key = certificate.x509.public_key()
            if isinstance(key, ec.EllipticCurvePublicKey) and not bundle.is_signed_by(key):
                raise CheckError("its signature does not match what it says")
            raise IncompleteError(
                f"its log entry is of the kind {_UNSUPPORTED_ENTRY}, which relkit cannot verify; "
                "`gh attestation verify` can"
            )
        is_githubs = certificate.authority == _GITHUB_AUTHORITY and not bundle.log_entries
        roots = self._named or self._fetch(github_roots if is_githubs else public_roots)
        if bundle.log_entries:
            from relkit.provenance.logged import verify_logged as verify_under

            fitting = [root for root in roots.each if root.tlogs]
            causes = [] if fitting else ["it has a log entry, but that root lists no log"]
        else:
            from relkit.provenance.timestamped import verify_timestamped as verify_under

            # Under a root that has a log, a bundle must be in it.
            fitting = [root for root in roots.each if not root.tlogs]
            causes = [] if fitting else ["it has no log entry, which that root requires"]
        for root in fitting:
            try:
                verify_under(bundle, certificate, root)
            # Malformed material raises errors of many kinds in the libraries. Each is a failed bundle.
            except Exception as error:
                causes.append(" ".join(str(error).split())[:300] or type(error).__name__)
            else:
                return roots.origin
        raise CheckError(f"does not verify under the trusted root ({roots.origin}): {'; '.join(causes)}")

    def _fetch(self, source: Callable[..., Roots]) -> Roots:
        if source not in self._fetched:
            try:
                self._fetched[source] = source(offline=self._offline)
            except IncompleteError as error:
                self._fetched[source] = error
        if isinstance(fetched := self._fetched[source], IncompleteError):
            raise fetched
        return fetched
