"""in-toto statements: which files, and what is said of them."""

import json
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

PAYLOAD_TYPE = "application/vnd.in-toto+json"
SLSA_V1 = "https://slsa.dev/provenance/v1"
SLSA_V0_2 = "https://slsa.dev/provenance/v0.2"

_NPM_PACKAGE = "pkg:npm/"


class Wire(BaseModel):
    """A message of in-toto's or Sigstore's, as far as relkit reads it."""

    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=to_camel)


class Subject(Wire):
    """A file that a statement is about."""

    name: str = ""
    digest: dict[str, str]

    @property
    def file_name(self) -> str:
        """The name less its folders, as in dist/hello.zip. For an npm package, that of `npm pack`."""
        if self.name.startswith(_NPM_PACKAGE):
            return npm_file_name(unquote(self.name.removeprefix(_NPM_PACKAGE)))
        return self.name.replace("\\", "/").rpartition("/")[2]


class Statement(Wire):
    """A claim, the predicate, about some files, the subjects."""

    type: Literal["https://in-toto.io/Statement/v1", "https://in-toto.io/Statement/v0.1"] = Field(
        alias="_type"
    )
    subject: tuple[Subject, ...] = Field(min_length=1)
    predicate_type: str
    predicate: Any = None

    def says(self, *path: str | int) -> Any:
        """Return the value at this path in the predicate, or None."""
        value = self.predicate
        try:
            for step in path:
                value = value[step]
        except (LookupError, TypeError):
            return None
        return value


def npm_file_name(package: str) -> str:
    """Return the name that `npm pack` gives to NAME@VERSION or @SCOPE/NAME@VERSION."""
    return package.removeprefix("@").replace("/", "-").replace("@", "-") + ".tgz"


def slsa_statement(subjects: Mapping[str, str], predicate: Mapping[str, object]) -> bytes:
    """Write a statement about SHA-256 digests by name. The same input gives the same bytes."""
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": subjects[name]}} for name in sorted(subjects)],
        "predicateType": SLSA_V1,
        "predicate": predicate,
    }
    return json.dumps(statement, sort_keys=True, separators=(",", ":")).encode()


def signed_bytes(payload: bytes) -> bytes:
    """Return what a DSSE signature on a statement covers."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
