"""rpm packages, written with no spec file, so that no text of the project's is read as a macro."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from relkit.config.package_platforms import rpm_architecture
from relkit.model.manifest import RPM
from relkit.model.targets import Target
from relkit.model.version import Version
from relkit.release.packagers import payload, rpm_header
from relkit.release.packagers.linkage import outside_needs
from relkit.release.packagers.rpm_header import TagValue, int16s, int32s, string, strings, translated
from relkit.release.packagers.streams import Member, gzip, spooled
from relkit.release.packagers.system_package import Draft, SystemPackager
from relkit.release.packagers.versions import system_version
from relkit.system.errors import UsageError
from relkit.system.files import GIB

_RELEASE = "1"
# Sizes have 32 bits, and the rest is room for what the payload and the headers add.
_LARGEST_CONTENT = 4 * GIB - GIB // 8
_SHA256 = 8
_CONFIG, _DOCUMENT, _NO_REPLACE, _LICENCE = 1, 2, 16, 128
_VERIFY_ALL = 0xFFFFFFFF
_OPERATORS = {"<": 2, "<=": 10, "=": 8, ">=": 12, ">": 4}
_INTERPRETER, _RPM_FEATURE = 1 << 8, 1 << 24


class _Tag(IntEnum):
    """rpm's own names, less RPMTAG_."""

    HEADERI18NTABLE = 100
    NAME, VERSION, RELEASE, SUMMARY, DESCRIPTION = 1000, 1001, 1002, 1004, 1005
    BUILDTIME, BUILDHOST, SIZE, LICENSE, PACKAGER, GROUP = 1006, 1007, 1009, 1014, 1015, 1016
    URL, OS, ARCH, SOURCERPM = 1020, 1021, 1022, 1044
    FILESIZES, FILEMODES, FILERDEVS, FILEMTIMES, FILEDIGESTS = 1028, 1030, 1033, 1034, 1035
    FILELINKTOS, FILEFLAGS, FILEUSERNAME, FILEGROUPNAME, FILEVERIFYFLAGS = 1036, 1037, 1039, 1040, 1045
    FILEDEVICES, FILEINODES, FILELANGS, FILEDIGESTALGO = 1095, 1096, 1097, 5011
    DIRINDEXES, BASENAMES, DIRNAMES = 1116, 1117, 1118
    PAYLOADFORMAT, PAYLOADCOMPRESSOR, PAYLOADFLAGS = 1124, 1125, 1126
    ENCODING, PAYLOADDIGEST, PAYLOADDIGESTALGO = 5062, 5092, 5093


_SIGNATURE_SHA1, _SIGNATURE_SHA256, _SIGNATURE_SIZE = 269, 273, 1000
# The tags of the names, the flags and the versions.
_REQUIRES, _PROVIDES, _CONFLICTS = (1049, 1048, 1050), (1047, 1112, 1113), (1054, 1053, 1055)
_OBSOLETES, _RECOMMENDS = (1090, 1114, 1115), (5046, 5048, 5047)
# The tags of the text and of its interpreter, and the flag that marks a need for the latter.
_SCRIPTS = {
    "preinstall": (1023, 1085, 1 << 9),
    "postinstall": (1024, 1086, 1 << 10),
    "preremove": (1025, 1087, 1 << 11),
    "postremove": (1026, 1088, 1 << 12),
}


class _Relation(NamedTuple):
    name: str
    flags: int = 0
    version: str = ""

    @classmethod
    def parse(cls, text: str) -> "_Relation":
        if text.startswith("(") or " " not in text:
            return cls(text)
        name, operator, version = text.split()
        return cls(name, _OPERATORS[operator], version)


class RpmPackager(SystemPackager):
    """Writes an rpm of format 4 with a gzip payload, which old systems read too."""

    kind = RPM
    default_file_name = f"{{package}}-{{version}}-{_RELEASE}.{{packagearch}}"

    def architecture(self, target: Target) -> str | None:
        """Return rpm's name for a target's CPU."""
        return rpm_architecture(target)

    def spell(self, version: Version) -> str:
        """Spell a version for rpm."""
        return system_version(version)

    def encode(self, draft: Draft, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of an rpm."""
        files = _files(draft)
        if sum(member.size for member in files) > _LARGEST_CONTENT:
            raise UsageError("an rpm of relkit's can hold no more than 4 GB")
        archive = rpm_header.cpio(files, draft.plan.revision.timestamp)
        with spooled("payload", gzip(archive, folder), folder) as compressed:
            tags = _package_tags(draft, compressed) | _file_tags(draft, files)
            tags |= _relation_tags(draft) | _script_tags(draft)
            header = rpm_header.header(rpm_header.MAIN_REGION, tags)
            yield rpm_header.lead(f"{draft.name}-{draft.version}-{_RELEASE}")
            yield _digests_header(header, compressed.size)
            yield header
            yield from compressed.chunks


def _files(draft: Draft) -> list[Member]:
    pack = draft.pack
    files = [
        *payload.installed_programs(pack, "usr", draft.folder_name),
        *payload.man_pages(pack, "usr/share"),
        *payload.completions(pack, "usr/share"),
        *payload.in_folder(f"usr/share/licenses/{draft.folder_name}", payload.licences(draft.plan, pack)),
    ]
    files = draft.with_further_files(files)
    # Two packages that own a folder conflict unless they agree on its mode, so shared ones are left out.
    return payload.with_folders(files, lambda folder: payload.is_own_folder(folder, draft.folder_name))


def _digests_header(header: bytes, payload_size: int) -> bytes:
    tags = {
        # rpm before 4.14 knows no other digest of the header.
        _SIGNATURE_SHA1: string(hashlib.sha1(header, usedforsecurity=False).hexdigest()),
        _SIGNATURE_SHA256: string(hashlib.sha256(header).hexdigest()),
        _SIGNATURE_SIZE: int32s([len(header) + payload_size]),
    }
    encoded = rpm_header.header(rpm_header.SIGNATURE_REGION, tags)
    return encoded + bytes(-len(encoded) % 8)


def _package_tags(draft: Draft, compressed: Member) -> dict[int, TagValue]:
    about = payload.About.of(draft.plan)
    tags: dict[int, TagValue] = {
        _Tag.HEADERI18NTABLE: strings(["C"]),
        _Tag.NAME: string(draft.name),
        _Tag.VERSION: string(draft.version),
        _Tag.RELEASE: string(_RELEASE),
        _Tag.SUMMARY: translated(about.summary),
        _Tag.DESCRIPTION: translated(about.summary),
        _Tag.BUILDTIME: int32s([draft.plan.revision.timestamp]),
        _Tag.BUILDHOST: string("localhost"),
        _Tag.LICENSE: string(about.licence or "Unspecified"),
        _Tag.GROUP: translated("Unspecified"),
        _Tag.URL: string(about.homepage),
        _Tag.OS: string("linux"),
        _Tag.ARCH: string(draft.architecture),
        # Without it, rpm takes the file for a source package.
        _Tag.SOURCERPM: string(f"{draft.name}-{draft.version}-{_RELEASE}.src.rpm"),
        _Tag.PAYLOADFORMAT: string("cpio"),
        _Tag.PAYLOADCOMPRESSOR: string("gzip"),
        _Tag.PAYLOADFLAGS: string("5"),
        _Tag.ENCODING: string("utf-8"),
        _Tag.PAYLOADDIGEST: strings([str(compressed.sha256)]),
        _Tag.PAYLOADDIGESTALGO: int32s([_SHA256]),
    }
    if about.maintainer:
        tags[_Tag.PACKAGER] = string(about.maintainer)
    return tags


def _file_tags(draft: Draft, files: Sequence[Member]) -> dict[int, TagValue]:
    count = len(files)
    sizes = [rpm_header.stored_size(member) for member in files]
    paths = [f"/{member.name.removesuffix('/')}".rpartition("/") for member in files]
    folder_numbers: dict[str, int] = {}
    for folder, _, _ in paths:
        folder_numbers.setdefault(folder, len(folder_numbers))
    return {
        _Tag.SIZE: int32s([sum(sizes)]),
        _Tag.DIRNAMES: strings([f"{folder}/" for folder in folder_numbers]),
        _Tag.DIRINDEXES: int32s([folder_numbers[folder] for folder, _, _ in paths]),
        _Tag.BASENAMES: strings([name for _, _, name in paths]),
        _Tag.FILESIZES: int32s(sizes),
        _Tag.FILEMODES: int16s([member.unix_mode for member in files]),
        _Tag.FILEDIGESTS: strings([member.sha256 or "" for member in files]),
        _Tag.FILEDIGESTALGO: int32s([_SHA256]),
        _Tag.FILELINKTOS: strings([member.link or "" for member in files]),
        _Tag.FILEFLAGS: int32s([_file_flags(draft, member) for member in files]),
        _Tag.FILEINODES: int32s(range(1, count + 1)),
        _Tag.FILEMTIMES: int32s([draft.plan.revision.timestamp] * count),
        _Tag.FILERDEVS: int16s([0] * count),
        _Tag.FILEDEVICES: int32s([1] * count),
        _Tag.FILEUSERNAME: strings(["root"] * count),
        _Tag.FILEGROUPNAME: strings(["root"] * count),
        _Tag.FILEVERIFYFLAGS: int32s([_VERIFY_ALL] * count),
        _Tag.FILELANGS: strings([""] * count),
    }


def _file_flags(draft: Draft, member: Member) -> int:
    if member.is_folder:
        return 0
    if member.name in draft.config_files:
        return _CONFIG | _NO_REPLACE
    if member.name.startswith("usr/share/licenses/"):
        return _LICENCE
    if member.name.startswith(("usr/share/man/", "usr/share/doc/")):
        return _DOCUMENT
    return 0


def _relation_tags(draft: Draft) -> dict[int, TagValue]:
    settings = draft.settings
    own_names = filter(None, (draft.name, draft.stands_in_for))
    provides = [*(f"{name} = {draft.version}-{_RELEASE}" for name in own_names), *settings.provides]
    conflicts = [*filter(None, [draft.stands_in_for]), *settings.conflicts]
    requires = [*map(_Relation.parse, [*_libraries(draft), *settings.depends]), *_rpm_features(draft)]
    for moment, script in draft.scripts.items():
        *_, flag = _SCRIPTS[moment]
        requires.append(_Relation(_interpreter(script)[0], _INTERPRETER | flag))
    return {
        **_relations(_REQUIRES, requires),
        **_relations(_PROVIDES, map(_Relation.parse, provides)),
        **_relations(_CONFLICTS, map(_Relation.parse, conflicts)),
        **_relations(_OBSOLETES, map(_Relation.parse, settings.replaces)),
        **_relations(_RECOMMENDS, map(_Relation.parse, settings.recommends)),
    }


def _relations(tags: tuple[int, int, int], relations: Iterable[_Relation]) -> dict[int, TagValue]:
    names_tag, flags_tag, versions_tag = tags
    ordered = sorted(set(relations))
    return {
        names_tag: strings([relation.name for relation in ordered]),
        flags_tag: int32s([relation.flags for relation in ordered]),
        versions_tag: strings([relation.version for relation in ordered]),
    }


def _libraries(draft: Draft) -> Iterator[str]:
    """Yield the libraries that the programs link to, as every rpm distribution's packages provide them."""
    if draft.libc == "musl":
        yield "musl-libc"
        return
    if draft.glibc:
        yield f"glibc >= {draft.glibc}"
    for linkage in outside_needs(draft.pack, "binaries"):
        for path, versions in linkage.libraries.items():
            library = posixpath.basename(path).replace(" ", "_")
            for version in ["", *versions]:
                if version == "GLIBC_PRIVATE":
                    continue
                if linkage.is_64_bit:
                    yield f"{library}({version})(64bit)"
                else:
                    yield f"{library}({version})".removesuffix("()")


def _rpm_features(draft: Draft) -> list[_Relation]:
    """List what rpm itself must be able to do, so that one too old refuses the package."""
    features = {"CompressedFileNames": "3.0.4-1", "PayloadFilesHavePrefix": "4.0-1", "FileDigests": "4.6.0-1"}
    settings = draft.settings
    if "~" in draft.version:
        features["TildeInVersions"] = "4.10.0-1"
    if any(text.startswith("(") for text in (*settings.depends, *settings.recommends, *settings.conflicts)):
        features["RichDependencies"] = "4.12.0-1"
    flags = _RPM_FEATURE | _OPERATORS["<="]
    return [_Relation(f"rpmlib({name})", flags, version) for name, version in features.items()]


def _script_tags(draft: Draft) -> dict[int, TagValue]:
    tags = {}
    for moment, script in draft.scripts.items():
        text_tag, interpreter_tag, _ = _SCRIPTS[moment]
        tags[text_tag] = string(script)
        tags[interpreter_tag] = strings(_interpreter(script))
    return tags


def _interpreter(script: str) -> list[str]:
    """Return a script's interpreter and any argument. rpm does not read the #! line itself."""
    return script.partition("\n")[0].partition("!")[2].strip().split(maxsplit=1)
