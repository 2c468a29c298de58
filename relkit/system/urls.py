"""Which addresses relkit will talk to, and through which proxy."""

import ipaddress
from urllib.parse import urlsplit

GITHUB = "https://github.com"


def is_loopback(url: str) -> bool:
    """Tell whether the address is on this machine."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_secure(url: str) -> bool:
    """Tell whether the address is HTTPS, or HTTP that never leaves this machine."""
    return url.startswith("https://") or (url.startswith("http://") and is_loopback(url))


def proxy_for(url: str) -> str | None:
    """Return the proxy that the user's settings give for the address, or None to connect directly."""
    from urllib.request import getproxies, proxy_bypass  # Slow to import, and most commands never connect.

    # Plain HTTP is allowed only because it stays on this machine, which it would not through a proxy.
    if not url.startswith("https://"):
        return None
    proxies = getproxies()
    proxy = proxies.get("https") or proxies.get("all")
    if not proxy:
        return None
    address = urlsplit(url)
    exempt = [entry.strip() for entry in proxies.get("no", "").split(",")]
    if proxy_bypass(address.netloc) or any(_is_in_network(address.hostname or "", entry) for entry in exempt):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy


def _is_in_network(host: str, network: str) -> bool:
    """Match an entry of NO_PROXY such as `[::1]` or `fd00::/8`, which urllib compares only as text."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False
