"""Checksum files."""

from collections.abc import Mapping


def format_sums(digests: Mapping[str, str]) -> bytes:
    """As `sha256sum` writes them, sorted by name."""
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()
