"""What every table of relkit.toml has in common."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    field_validator,
    model_validator,
)

from relkit.model.placeholders import require_known
from relkit.system.urls import is_secure


class Section(BaseModel):
    """Keys are spelt with hyphens. Each field has a description, which editors show from the JSON Schema."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                nearest = get_close_matches(key.lower(), known, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys here are {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return table

    @field_validator("*")
    @classmethod
    def _refuse_nul(cls, value: Any) -> Any:
        """Refuse a NUL character, which no path, argument or variable can hold."""
        if _holds_nul(value):
            raise ValueError("cannot hold a NUL character")
        return value


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return _holds_nul((*value, *value.values()))
    if isinstance(value, tuple):
        return any(map(_holds_nul, value))
    return isinstance(value, str) and "\0" in value


def _served_folder(url: str) -> str:
    if not is_secure(url):
        raise ValueError("should be an HTTPS address (or HTTP on loopback)")
    if any(letter in "@?#\\" for letter in url.split("/")[2]):
        raise ValueError("is published in the installers, so it cannot hold a user name or password")
    if not (url.isascii() and url.isprintable()) or any(letter in ' ?#"\\' for letter in url):
        raise ValueError("should be a folder's address, percent-encoded, with no query or fragment")
    return require_known(url, ("name", "version", "tag")).rstrip("/")


FolderUrl = Annotated[str, AfterValidator(_served_folder)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
