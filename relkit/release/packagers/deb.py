"""Debian packages: an ar archive of a version mark, the control files and the files to install."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from relkit.config.package_platforms import deb_architecture
from relkit.model.manifest import DEB
from relkit.model.targets import Target
from relkit.model.version import Version
from relkit.release.packagers import payload
from relkit.release.packagers.linkage import outside_needs
from relkit.release.packagers.streams import Member, gzip, spooled, tar
from relkit.release.packagers.system_package import Draft, SystemPackager
from relkit.release.packagers.versions import system_version
from relkit.system.errors import UsageError
from relkit.system.files import KIB

_SCRIPT_NAMES = {
    "preinstall": "preinst",
    "postinstall": "postinst",
    "preremove": "prerm",
    "postremove": "postrm",
}
_C_LIBRARY = re.compile(r"ld(64)?[-.].*|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl)\.(so|musl).*")
# Only libraries whose package has had one name in all recent releases of Debian and Ubuntu, or provides it.
_PACKAGE_BY_LIBRARY = {
    "libgcc_s.so.1": "libgcc-s1 | libgcc1",
    "libstdc++.so.6": "libstdc++6",
    "libatomic.so.1": "libatomic1",
    "libz.so.1": "zlib1g",
    "liblzma.so.5": "liblzma5",
    "libzstd.so.1": "libzstd1",
    "libssl.so.3": "libssl3 | libssl3t64",
    "libcrypto.so.3": "libssl3 | libssl3t64",
}
# Debian keeps these texts in one place, and wants a copyright file to point there.
_COMMON_LICENCES = re.compile(
    r"Apache License,?\s+Version 2\.0|GNU\s+((Lesser|Library)\s+)?General\s+Public|GNU Free Documentation",
    re.IGNORECASE,
)
_LARGEST_AR_MEMBER = 10**10 - 1


class DebPackager(SystemPackager):
    """Writes a deb that is compressed with gzip, which every dpkg reads."""

    kind = DEB
    default_file_name = "{package}_{version}_{packagearch}"

    def architecture(self, target: Target) -> str | None:
        """Return Debian's name for a target's CPU."""
        return deb_architecture(target)

    def spell(self, version: Version) -> str:
        """Spell a version for dpkg."""
        return system_version(version)

    def encode(self, draft: Draft, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of a deb."""
        timestamp = draft.plan.revision.timestamp
        files = payload.with_folders(_files(draft))

        def compressed(members: Sequence[Member]) -> Iterator[bytes]:
            below_top = [replace(member, name=f"./{member.name}") for member in members]
            return gzip(tar([Member("./", 0o755), *below_top], timestamp, gnu=True), folder)

        yield b"!<arch>\n"
        yield from _ar_member(Member.of_bytes("debian-binary", b"2.0\n"), timestamp)
        for name, members in (("control.tar.gz", _control_files(draft, files)), ("data.tar.gz", files)):
            with spooled(name, compressed(members), folder) as member:
                yield from _ar_member(member, timestamp)


def _ar_member(member: Member, timestamp: int) -> Iterator[bytes]:
    if member.size > _LARGEST_AR_MEMBER:
        raise UsageError("a deb can hold no more than 10 GB")
    yield f"{member.name:<16}{timestamp:<12}{0:<6}{0:<6}{100644:<8}{member.size:<10}`\n".encode()
    yield from member.chunks
    yield b"\n" * (member.size % 2)


def _files(draft: Draft) -> list[Member]:
    pack = draft.pack
    documents = _copyright_files(draft) | {"changelog.gz": payload.gzip_document(_changelog(draft).encode())}
    files = [
        *map(_with_debian_mode, payload.installed_programs(pack, "usr", draft.folder_name)),
        *payload.man_pages(pack, "usr/share"),
        *payload.completions(pack, "usr/share", zsh_folder="vendor-completions"),
        *payload.in_folder(f"usr/share/doc/{draft.name}", documents),
    ]
    if any(executable.libc == "static" for executable in pack.executables):
        override = f"# It is meant to run on any release.\n{draft.name}: statically-linked-binary\n"
        files.append(Member.of_bytes(f"usr/share/lintian/overrides/{draft.name}", override.encode()))
    return draft.with_further_files(files)


def _with_debian_mode(member: Member) -> Member:
    """Take the executable bits from a shared library, as Debian's policy asks. It loads without them."""
    if re.fullmatch(r"usr/lib/.*/lib[^/]*\.so(\.[0-9.]+)?", member.name):
        return replace(member, mode=0o644)
    return member


def _copyright_files(draft: Draft) -> dict[str, bytes]:
    """Return the copyright file, and beside it the texts that Debian wants left out of that."""
    project = draft.plan.workspace.config.project
    parts = [f"{project.name} comes from {project.repository}."]
    if project.license:
        parts.append(f"SPDX-License-Identifier: {project.license}")
    beside = {}
    for name, data in payload.licences(draft.plan, draft.pack).items():
        text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if _COMMON_LICENCES.search(text):
            beside[name] = data
            parts.append(f"See {name} in this folder.")
        else:
            parts.append(text.rstrip())
    for common in dict.fromkeys(
        re.findall(r"\b(Apache-2\.0|(?:L?GPL|GFDL)-\d(?:\.[1-9])?)", project.license or "")
    ):
        parts.append(f"On Debian, the text of {common} is in /usr/share/common-licenses/{common}.")
    return {"copyright": "\n\n".join(parts).encode() + b"\n", **beside}


def _changelog(draft: Draft) -> str:
    from email.utils import format_datetime

    revision = draft.plan.revision
    date = format_datetime(datetime.fromtimestamp(revision.timestamp, UTC))
    return (
        f"{draft.name} ({draft.version}) stable; urgency=medium\n\n"
        f"  * Release {revision.version}.\n\n"
        f" -- {_maintainer(draft)}  {date}\n"
    )


def _maintainer(draft: Draft) -> str:
    """Return the maintainer. dpkg needs one, so the repository's owner stands in, with no real address."""
    if maintainer := payload.About.of(draft.plan).maintainer:
        return maintainer
    home = draft.plan.workspace.config.project.home
    return f"{home.path.partition('/')[0]} <noreply@{urlsplit(home.server).hostname}>"


def _control_files(draft: Draft, files: Sequence[Member]) -> list[Member]:
    members = [Member.of_bytes("control", _control(draft, files).encode())]
    if draft.config_files:
        listing = "".join(f"/{name}\n" for name in sorted(draft.config_files))
        members.append(Member.of_bytes("conffiles", listing.encode()))
    for moment, script in draft.scripts.items():
        members.append(Member.of_bytes(_SCRIPT_NAMES[moment], script.encode(), 0o755))
    return members


def _control(draft: Draft, files: Sequence[Member]) -> str:
    settings, about = draft.settings, payload.About.of(draft.plan)
    conflicts, provides = list(settings.conflicts), list(settings.provides)
    if draft.stands_in_for:
        conflicts.append(draft.stands_in_for)
        provides.append(f"{draft.stands_in_for} (= {draft.version})")
    details = f"This package installs {', '.join(payload.commands(draft.pack))}, as the project released it."
    fields = {
        "Package": draft.name,
        "Version": draft.version,
        "Architecture": draft.architecture,
        "Maintainer": _maintainer(draft),
        "Installed-Size": str(sum(max(1, -(-member.size // KIB)) for member in files)),
        "Depends": ", ".join(dict.fromkeys([*_library_packages(draft), *settings.depends])),
        "Recommends": ", ".join(settings.recommends),
        "Conflicts": ", ".join(conflicts),
        "Provides": ", ".join(provides),
        "Replaces": ", ".join(settings.replaces),
        "Section": "utils",
        "Priority": "optional",
        "Homepage": about.homepage,
        "Description": "\n ".join([about.summary, *textwrap.wrap(details, 78)]),
    }
    return "".join(f"{key}: {value}\n" for key, value in fields.items() if value)


def _library_packages(draft: Draft) -> list[str]:
    """List the packages of the libraries that the programs link to."""
    packages = []
    if draft.libc == "musl":
        packages.append("musl")
    elif draft.glibc:
        packages.append(f"libc6 (>= {draft.glibc})")
    elif draft.libc == "glibc":
        packages.append("libc6")
    for linkage in outside_needs(draft.pack, "binaries"):
        for library in linkage.libraries:
            if library in _PACKAGE_BY_LIBRARY:
                packages.append(_PACKAGE_BY_LIBRARY[library])
            elif not _C_LIBRARY.fullmatch(library) and not draft.settings.depends:
                raise UsageError(
                    f"{linkage.source} needs {library}, so its deb would install and then not start; "
                    "list that library's package in packages.deb.depends"
                )
    return packages
