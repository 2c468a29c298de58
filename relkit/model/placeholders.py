"""The `{name}` placeholders of relkit.toml."""

import re
from collections.abc import Collection, Mapping

RELEASE_PLACEHOLDERS = (
    *("name", "version", "major", "minor", "patch", "tag"),
    *("commit", "shortcommit", "date", "datetime", "timestamp"),
)
TARGET_PLACEHOLDERS = ("target", "os", "arch", "exe", "triple", "goos", "goarch", "goarm")
MACHINE_PLACEHOLDERS = ("root", "cargohome")
"""These differ from machine to machine, so only the build's commands take them."""

# `${name}` is a shell's, and `{{name}}` a template's; both are left as they are.
_PLACEHOLDER = re.compile(r"(?<![${])\{([a-z]+)\}")


def placeholders_in(text: str) -> list[str]:
    """List the names of the placeholders in a text."""
    return _PLACEHOLDER.findall(text)


def fill(text: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders that have a value, in one pass, so that a value stays text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)


def require_known(text: str, known: Collection[str]) -> str:
    """Return the text, or raise ValueError if it holds a placeholder that is not among `known`."""
    for name in placeholders_in(text):
        if name not in known:
            choices = " ".join(f"{{{choice}}}" for choice in known)
            raise ValueError(f"{{{name}}} is not a placeholder here; there are {choices}")
    return text
