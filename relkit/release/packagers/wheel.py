"""Wheels that install programs, for any Python 3."""

import base64
import csv
import io
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from relkit.config.package_platforms import wheel_architecture
from relkit.config.packages import PypiSettings
from relkit.model.manifest import WHEEL, Asset, Package
from relkit.model.targets import Target
from relkit.release.packagers import payload
from relkit.release.packagers.streams import Deflated, Member, spooled, zip_time
from relkit.release.packagers.versions import wheel_version
from relkit.release.packagers.wheel_tags import platform_tags
from relkit.release.plan import Plan, PlannedFile
from relkit.release.staged import Pack, write_hashed
from relkit.system.errors import UsageError
from relkit.system.files import GIB

_LONGEST_SUMMARY = 512
# What a zip holds without the extensions of zip64, less room for its headers.
_MOST_MEMBERS, _LARGEST_CONTENT = 0xFFFF - 1, 3 * GIB
_ZIP_VERSION, _MADE_ON_UNIX, _UTF8_NAME, _DEFLATE = 20, 3 << 8, 1 << 11, 8


class WheelPackager:
    """Writes a wheel for each platform that PyPI has a tag for."""

    libraries = ("zlib-ng",)

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each wheel. A star stands for the part of the tags that only the programs can tell."""
        settings = plan.workspace.config.packages.pypi
        if settings is None:
            return []
        if "+" in wheel_version(plan.revision.version) and settings.prereleases:
            raise UsageError(
                f"[packages.pypi]: PyPI has no spelling for {plan.revision.version}; "
                "give a prerelease one label and one number, as in 1.2.0-nightly.20260101"
            )
        jobs = payload.first_of_each(payload.jobs_for(plan, settings), _platform_pattern)
        return [
            PlannedFile(_file_name(settings, plan, _platform_pattern(payload.target_of(job))), WHEEL, (job,))
            for job in jobs
        ]

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one wheel, under a name that holds its real tags."""
        settings = plan.workspace.config.packages.pypi
        assert settings is not None
        (pack,) = packs
        target = payload.target_of(pack.job)
        others = map(payload.target_of, payload.jobs_for(plan, settings))
        has_twin = not target.musl and any(other.musl and other.arch == target.arch for other in others)
        tags = platform_tags(pack, has_musl_twin=has_twin)
        name = _file_name(settings, plan, ".".join(tags))
        members = _members(settings, pack, plan, tags)
        size, digest = write_hashed(folder / name, _zip(members, plan.revision.timestamp, folder))
        package = Package(name=settings.name, version=wheel_version(plan.revision.version))
        return pack.describe(Asset(name=name, kind=file.kind, size=size, sha256=digest, package=package))


def _platform_pattern(target: Target) -> str:
    cpu = str(wheel_architecture(target))
    if target.os == "windows":
        return cpu
    if target.os == "macos":
        return f"macosx_*_{cpu}"
    if cpu == "armv6l":
        return "linux_armv6l"
    if target.musl:
        return f"*musllinux_*_{cpu}"
    return f"manylinux*_{cpu}"


def _stem(settings: PypiSettings, plan: Plan) -> str:
    return f"{settings.normalized_name}-{wheel_version(plan.revision.version)}"


def _file_name(settings: PypiSettings, plan: Plan, platform: str) -> str:
    return f"{_stem(settings, plan)}-py3-none-{platform}.whl"


def _members(settings: PypiSettings, pack: Pack, plan: Plan, tags: Sequence[str]) -> list[Member]:
    data, dist_info = f"{_stem(settings, plan)}.data", f"{_stem(settings, plan)}.dist-info"
    if pack.files("data"):
        members = _programs_with_launcher(settings, pack, dist_info)
    else:
        members = payload.without_links(payload.bare_programs(pack, f"{data}/scripts"))
    licences = payload.licences(plan, pack)
    wheel = ["Wheel-Version: 1.0", "Generator: relkit", "Root-Is-Purelib: false"]
    wheel += [f"Tag: py3-none-{tag}" for tag in tags]
    share = f"{data}/data/share"
    members += [
        *payload.in_order([*payload.man_pages(pack, share), *payload.completions(pack, share)]),
        *payload.in_folder(f"{dist_info}/licenses", licences),
        Member.of_bytes(f"{dist_info}/METADATA", _metadata(settings, plan, list(licences)).encode()),
        Member.of_bytes(f"{dist_info}/WHEEL", "".join(f"{line}\n" for line in wheel).encode()),
    ]
    return [*members, _record(f"{dist_info}/RECORD", members)]


def _programs_with_launcher(settings: PypiSettings, pack: Pack, dist_info: str) -> list[Member]:
    """Put programs and data into a Python package, since all wheels share the folder for scripts."""
    from relkit.render.templates import environment

    payload.require_launchable(pack, "pypi")
    module, commands = f"_{settings.normalized_name}_programs", payload.commands(pack)
    template = environment({"python": ascii}).get_template("packages/launcher.py.j2")
    entry_points = "[console_scripts]\n"
    for number, command in enumerate(commands, 1):
        entry_points += f"{command} = {module}:program_{number}\n"
    return [
        Member.of_bytes(f"{module}/__init__.py", template.render(paths=commands.values()).encode()),
        *payload.without_links(payload.runtime_files(pack, f"{module}/files")),
        Member.of_bytes(f"{dist_info}/entry_points.txt", entry_points.encode()),
    ]


def _metadata(settings: PypiSettings, plan: Plan, licence_files: Sequence[str]) -> str:
    about = payload.About.of(plan)
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", settings.name),
        ("Version", wheel_version(plan.revision.version)),
        ("Summary", about.summary[:_LONGEST_SUMMARY]),
        ("Maintainer", about.maintainer),
        ("License-Expression", about.licence),
        *(("License-File", name) for name in licence_files),
        ("Project-URL", f"Homepage, {about.homepage}"),
        ("Project-URL", f"Repository, {plan.workspace.config.project.repository}"),
        ("Description-Content-Type", "text/markdown"),
    ]
    return "".join(f"{key}: {value}\n" for key, value in fields if value) + f"\n{payload.readme(plan)}"


def _record(name: str, members: Sequence[Member]) -> Member:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for member in members:
        digest = base64.urlsafe_b64encode(bytes.fromhex(str(member.sha256))).rstrip(b"=").decode()
        rows.writerow([member.name, f"sha256={digest}", member.size])
    rows.writerow([name, "", ""])
    return Member.of_bytes(name, text.getvalue().encode())


def _zip(members: Sequence[Member], timestamp: int, folder: Path) -> Iterator[bytes]:
    """Yield a zip that states each member's sizes before its bytes. PyPI refuses one that is streamed."""
    if len(members) > _MOST_MEMBERS or sum(member.size for member in members) > _LARGEST_CONTENT:
        raise UsageError(f"a wheel of relkit's can hold no more than {_MOST_MEMBERS:,} files and 3 GiB")
    moment = zip_time(timestamp)
    time = moment.hour << 11 | moment.minute << 5 | moment.second // 2
    date = (moment.year - 1980) << 9 | moment.month << 5 | moment.day
    directory, offset = bytearray(), 0
    for member in members:
        name, deflated = member.name.encode(), Deflated([member], folder)
        with spooled(member.name, deflated, folder) as compressed:
            fields = struct.pack("<5H", _ZIP_VERSION, _UTF8_NAME, _DEFLATE, time, date)
            fields += struct.pack("<3IH2x", deflated.checksum, compressed.size, member.size, len(name))
            header = b"PK\x03\x04" + fields + name
            yield header
            yield from compressed.chunks
        directory += b"PK\x01\x02" + struct.pack("<H", _MADE_ON_UNIX | _ZIP_VERSION) + fields
        directory += struct.pack("<6xII", member.unix_mode << 16, offset) + name
        offset += len(header) + compressed.size
    yield bytes(directory)
    yield b"PK\x05\x06" + struct.pack("<4xHHII2x", len(members), len(members), len(directory), offset)
