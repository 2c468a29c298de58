"""release.json: all that the install files are rendered from, and all that later stages know of a release.

The format is open. A later relkit may add fields, and may use new words for a kind, a format, a shell or a
C library, all under the same schema. It raises the schema only if earlier readers would go wrong.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from relkit.model import names
from relkit.model.validation import validate
from relkit.model.version import is_version
from relkit.system.errors import LaterSchemaError
from relkit.system.files import MIB
from relkit.system.parsing import parse_json

SCHEMA = 1
MANIFEST_LIMIT = 16 * MIB
MOST_OTHER_FILES_LISTED = 1000

# The words that this relkit understands.
ARCHIVE = "archive"
PLAIN_FILE = "file"
BINARY = "binary"
CHECKSUMS = "checksums"
DEB, RPM, NPM, WHEEL, IMAGE, IMAGE_INDEX = "deb", "rpm", "npm", "wheel", "image", "image-index"
KINDS = (ARCHIVE, BINARY, PLAIN_FILE, CHECKSUMS, DEB, RPM, NPM, WHEEL, IMAGE, IMAGE_INDEX)
INSTALLED_KINDS = (ARCHIVE, BINARY)
ARCHIVE_FORMATS = ("tar.gz", "tar.xz", "zip", BINARY)
SHELLS = ("bash", "zsh", "fish", "powershell")
C_LIBRARIES = ("glibc", "musl", "static")


def _flat(name: str) -> str:
    if not names.is_flat(name):
        raise ValueError(f"{name!r} is not a plain file name")
    return name


def _inner_path(path: str) -> str:
    if not all(map(names.is_flat, path.split("/"))):
        raise ValueError(f"{path!r} is not a path inside an archive")
    return path


def _version(text: str) -> str:
    if not is_version(text):
        raise ValueError(f"{text[:100]!r} is not a version that relkit can order")
    return text


Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
VersionText = Annotated[str, AfterValidator(_version)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
FileName = Annotated[str, AfterValidator(_flat)]
PortableName = Annotated[str, Field(pattern=f"^{names.PORTABLE_NAME}$")]
PortablePath = Annotated[str, Field(pattern=f"^{names.PORTABLE_NAME}(/{names.PORTABLE_NAME})*$")]


class Record(BaseModel):
    """Stored data. Unknown fields are passed over, so a field can be added without a new schema."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, defer_build=True)

    def to_json(self) -> bytes:
        """Return the bytes that are stored."""
        return (json.dumps(self.model_dump(mode="json", by_alias=True), indent=2) + "\n").encode()


def refuse_later_schema(document: object, source: str, known: int) -> None:
    """Raise LaterSchemaError if a stored document has a schema above `known`, whatever else it holds."""
    if isinstance(document, dict):
        schema = document.get("schema")
        if isinstance(schema, int) and schema > known:
            raise LaterSchemaError(source, schema)


class Completion(Record):
    """A completion script in an archive."""

    shell: str
    path: PortablePath


class Contents(Record):
    """What an archive holds. Paths are relative to `folder`.

    With the format `binary`, the asset is itself the one program, and `binaries` has its name.
    """

    format: str
    folder: PortableName | None = None
    binaries: tuple[PortablePath, ...] = Field(min_length=1)
    """The last part of each is the command's name."""
    digests: dict[PortablePath, Sha256] = {}
    """The SHA-256 of each of `binaries` that is no link."""
    data: tuple[InnerPath, ...] = ()
    """The files and folders that the programs need at run time, at these paths as seen from them."""
    links: dict[InnerPath, str] = {}
    """The symbolic links among the programs and the data, and where each leads: to one of those."""
    test: tuple[str, ...] | None = None
    """The arguments with which the first program must exit with 0."""
    man: tuple[PortablePath, ...] = ()
    completions: tuple[Completion, ...] = ()
    other: tuple[str, ...] = ()
    """The remaining files. Empty where they are more than MOST_OTHER_FILES_LISTED."""
    other_count: int | None = None
    """How many files remain, listed or not."""


class Package(Record):
    """What a package manager or a store calls a file."""

    name: str
    version: str
    """As its format spells it. For an image, the tag."""
    digest: Annotated[str, Field(pattern="^sha256:[0-9a-f]{64}$")] | None = None
    """That of an image's index."""


class Asset(Record):
    """A shipped file. Only one that is made for a target has the fields from `target` on."""

    name: FileName
    kind: str = PLAIN_FILE
    size: int = Field(ge=0)
    sha256: Sha256
    target: PortableName | None = None
    os: PortableName | None = None
    arch: PortableName | None = None
    variant: str | None = None
    """What sets it apart from the usual build for its platform: gnu, gnullvm, softfloat or i586."""
    libc: str | None = None
    """On Linux. `static` needs none: a static binary or a script."""
    glibc: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)+$")] | None = None
    """The oldest glibc that runs the binaries, where they say."""
    compiler: str | None = None
    """What built the binaries, where they say."""
    codesigned: bool = False
    """Whether `relkit codesign` signed its programs."""
    preference: int = 0
    """Its place among its target's formats. The lowest that a machine can unpack is installed."""
    contents: Contents | None = None
    package: Package | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_by_kind(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        # The first releases state no kind.
        if "kind" not in fields and fields.get("contents"):
            return fields | {"kind": ARCHIVE}
        # A later kind may give the other fields a shape of its own.
        if fields.get("kind", PLAIN_FILE) not in KINDS:
            return {key: fields[key] for key in ("name", "kind", "size", "sha256") if key in fields}
        return fields

    @property
    def is_installable(self) -> bool:
        """Whether this is an archive or a bare program whose format and C library this relkit knows."""
        if self.kind not in INSTALLED_KINDS or self.contents is None:
            return False
        return self.contents.format in ARCHIVE_FORMATS and self.libc in (None, *C_LIBRARIES)


class Patterns(Record):
    """How to name and find any release of the project. They hold `{version}` and `{tag}`."""

    tag: str
    url: str
    mirrors: tuple[str, ...] = ()


class KeylessSigner(Record):
    """The CI workflow that signs a release."""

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
    """Where the installers find the project's channels."""

    url: str
    names: tuple[PortableName, ...]
    aliases: dict[PortableName, PortableName] = {}
    """Further names, each with the channel that it stands for."""


class RequiredFormula(Record):
    """A formula that Homebrew installs first."""

    name: str
    os: str | None = None
    """The only system that needs it."""


class Manifest(Record):
    """The whole of release.json."""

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
    former_repositories: tuple[str, ...] = ()
    private: bool = False
    """Whether only those with a login may read the repository. The install files then use their token."""
    homepage: str
    url: str
    """The folder that this release's files are served from, with no final slash."""
    mirrors: tuple[str, ...] = ()
    patterns: Patterns
    channels: ChannelSource | None = None
    trust: EmbeddedTrust
    install_note: str = ""
    homebrew_depends: tuple[RequiredFormula, ...] = ()
    scoop_depends: tuple[str, ...] = ()
    tools: dict[str, str] = {}
    """The versions of relkit and of its compressors, by name. With others, the bytes may differ."""
    assets: tuple[Asset, ...]

    @classmethod
    def parse(cls, data: bytes, source: str = names.MANIFEST) -> "Manifest":
        """Read a manifest. Raises LaterSchemaError for a later schema, and InputError if malformed."""
        document = parse_json(data, source)
        refuse_later_schema(document, source, SCHEMA)
        return validate(cls, document, source)

    @property
    def archives(self) -> tuple[Asset, ...]:
        """Each target's first choice among `forms_of`."""
        targets = dict.fromkeys(asset.target for asset in self.assets if asset.is_installable)
        return tuple(self.forms_of(target)[0] for target in targets)

    def forms_of(self, target: str | None) -> tuple[Asset, ...]:
        """List a target's archives and bare program that this relkit can install, the preferred one first.

        Completions for unknown shells are left out.
        """
        forms = [asset for asset in self.assets if asset.is_installable and asset.target == target]
        return tuple(map(_without_unknown_shells, sorted(forms, key=lambda asset: asset.preference)))

    @property
    def unknown_archives(self) -> tuple[Asset, ...]:
        """The archives that `forms_of` leaves out. Install files that this relkit renders would lack them."""
        archives = (asset for asset in self.assets if asset.kind in INSTALLED_KINDS)
        return tuple(asset for asset in archives if not asset.is_installable)


def _without_unknown_shells(archive: Asset) -> Asset:
    if archive.contents is None:
        return archive
    known = tuple(completion for completion in archive.contents.completions if completion.shell in SHELLS)
    contents = archive.contents.model_copy(update={"completions": known})
    return archive.model_copy(update={"contents": contents})
