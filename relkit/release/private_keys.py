"""Keeps private keys out of a release."""

import re
from pathlib import Path

from relkit.system.errors import CheckError
from relkit.system.files import KIB, open_regular

_SEARCHED = 256 * KIB
# The header alone is no key: programs and manuals mention it. A body must follow, perhaps in a JSON string.
_IN_TEXT = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----[^\0]{0,200}?[A-Za-z0-9+/]{40}"
    rb"|PuTTY-User-Key-File-\d:|AGE-SECRET-KEY-1[A-Z0-9]{58}|untrusted comment: [ -~]{0,40}secret key"
)
# PKCS #8, SEC 1 and PKCS #1 in DER, and PKCS #12.
_IN_DER = re.compile(
    rb"\x30(?:\x82..|\x81.|.)\x02\x01(?:[\x00\x01](?:\x30.\x06|\x04[\x20\x30\x42]|\x02\x82)|\x03\x30\x82)",
    re.S,
)


def refuse_private_key(path: Path, *, swept_by: str | None) -> None:
    """A file that is named by itself may quote a key, as a manual does, but may not be one."""
    with open_regular(path) as file:
        start = file.read(_SEARCHED)
    is_key = _IN_DER.match(start) or _IN_TEXT.match(start.lstrip(b"\xef\xbb\xbf \t\r\n"))
    if is_key or (swept_by and b"\0" not in start and _IN_TEXT.search(start)):
        remedy = f"move it away, or narrow {swept_by!r}" if swept_by else "take it out of relkit.toml"
        raise CheckError(f"{path} holds a private key, which must not be shipped; {remedy}")
