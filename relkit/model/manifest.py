"""release.json: all that the install files are rendered from, and all that later stages know of a release."""

import json
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from relkit.model import names
from relkit.model.validation import validate
from relkit.model.version import VERSION_PATTERN
from relkit.system.files import MIB
from relkit.system.parsing import parse_json

MANIFEST_LIMIT = 16 * MIB


def _flat(name: str) -> str:
    if not names.is_flat(name):
        raise ValueError(f"{name!r} is not a plain file name")
    return name


Shell = Literal["bash", "zsh", "fish", "powershell"]
Libc = Literal["glibc", "musl", "static"]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
VersionText = Annotated[str, Field(pattern=f"^{VERSION_PATTERN}$")]
FileName = Annotated[str, AfterValidator(_flat)]
PortableName = Annotated[str, Field(pattern=f"^{names.PORTABLE_NAME}$")]
PortablePath = Annotated[str, Field(pattern=f"^{names.PORTABLE_NAME}(/{names.PORTABLE_NAME})*$")]


class Record(BaseModel):
    """Stored data. Unknown fields are passed over, so a field can be added without a new schema."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, defer_build=True)

    def to_json(self) -> bytes:
        return (json.dumps(self.model_dump(mode="json", by_alias=True), indent=2) + "\n").encode()


class Completion(Record):
    shell: Shell
    path: PortablePath


class Contents(Record):
    """What an archive holds. Paths are relative to `folder`."""

    format: Literal["tar.gz", "zip"]
    folder: PortableName | None = None
    binaries: tuple[PortableName, ...] = Field(min_length=1)
    man: tuple[PortablePath, ...] = ()
    completions: tuple[Completion, ...] = ()
    other: tuple[str, ...] = ()


class Asset(Record):
    """A shipped file. Only a target's archive has the fields from `target` on."""

    name: FileName
    size: int = Field(ge=0)
    sha256: Sha256
    target: PortableName | None = None
    os: PortableName | None = None
    arch: PortableName | None = None
    libc: Libc | None = None
    """On Linux. `static` needs none: a static binary or a script."""
    glibc: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)+$")] | None = None
    """The oldest glibc that runs the binaries, where they say."""
    contents: Contents | None = None


class Patterns(Record):
    """How to name and find any release of the project. They hold `{version}` and `{tag}`."""

    tag: str
    url: str
    mirrors: tuple[str, ...] = ()


class KeylessSigner(Record):
    workflow: str
    ref: str
    """May hold `{version}` and `{tag}`."""
    issuer: str


class EmbeddedTrust(Record):
    """What the installers hold. `verify` never takes its trust from here."""

    keys: tuple[str, ...] = ()
    """PEM public keys; a signature by any one of them will do."""
    keyless: KeylessSigner | None = None


class ChannelSource(Record):
    url: str
    names: tuple[PortableName, ...]


class Manifest(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    name: PortableName
    version: VersionText
    tag: str
    commit: Commit
    date: str
    """The commit's, as YYYY-MM-DD in UTC."""
    development: bool
    dirty: bool
    description: str = ""
    license: str | None = None
    repository: str
    homepage: str
    url: str
    """The folder that this release's files are served from, with no final slash."""
    mirrors: tuple[str, ...] = ()
    patterns: Patterns
    channels: ChannelSource | None = None
    trust: EmbeddedTrust
    assets: tuple[Asset, ...]

    @classmethod
    def parse(cls, data: bytes, source: str = names.MANIFEST) -> "Manifest":
        return validate(cls, parse_json(data, source), source)

    @property
    def archives(self) -> tuple[Asset, ...]:
        return tuple(asset for asset in self.assets if asset.contents)
