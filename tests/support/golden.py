"""Files in the checkout that must equal what relkit renders. scripts/golden rewrites them."""

import os

from tests.support.needs import CHECKOUT


def assert_golden(name, rendered):
    path = CHECKOUT / name
    if os.environ.get("REWRITE_GOLDEN"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rendered)
    assert path.read_bytes().decode() == rendered.decode(), f"{name} is stale; run scripts/golden"
