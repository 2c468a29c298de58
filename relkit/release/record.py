"""A pack: a folder of shipped files with a record of what they are and where they came from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from relkit.model.manifest import Asset, Commit, PortableName, Record, Sha256, VersionText
from relkit.model.validation import validate
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_json

RECORD = "relkit-pack.json"
ENVIRONMENT = "relkit-environment.json"
RECORD_LIMIT = 16 * MIB


class PackRecord(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    name: PortableName
    version: VersionText
    commit: Commit
    dirty: bool
    target: PortableName
    assets: tuple[Asset, ...]
    environment: Sha256 | None = None
    """The digest of the Python environment's description, which is a file of its own."""

    @classmethod
    def read(cls, folder: Path) -> "PackRecord":
        path = folder / RECORD
        return validate(cls, parse_json(read_bytes(path, RECORD_LIMIT), str(path)), str(path))

    @property
    def file_names(self) -> set[str]:
        return {RECORD, *([ENVIRONMENT] if self.environment else []), *(asset.name for asset in self.assets)}


def packs_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.pack")


def write_asset(path: Path, chunks: Iterable[bytes]) -> Asset:
    digest = hashlib.sha256()
    with path.open("xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        return Asset(name=path.name, size=file.tell(), sha256=digest.hexdigest())
