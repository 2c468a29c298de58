"""Which addresses relkit will talk to."""

import ipaddress
from urllib.parse import urlsplit

GITHUB = "https://github.com"


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_secure(url: str) -> bool:
    """HTTPS, or HTTP that never leaves this machine."""
    return url.startswith("https://") or (url.startswith("http://") and is_loopback(url))
