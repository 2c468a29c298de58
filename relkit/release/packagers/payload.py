"""What goes into a package, whatever its format: staged files as members, and the project's own documents."""

import posixpath
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from zlib_ng import zlib_ng

from relkit.config.packages import PackageFormat
from relkit.git.tree import CommitTree
from relkit.model import names
from relkit.model.manifest import Asset
from relkit.model.placeholders import fill
from relkit.model.targets import Target
from relkit.release.checkout import folders_above
from relkit.release.packagers.streams import Member
from relkit.release.plan import Job, Plan, shell_of
from relkit.release.staged import Pack, StagedFile
from relkit.render.quoting import one_line
from relkit.system.errors import UsageError
from relkit.system.files import MIB

DOCUMENT_LIMIT = 16 * MIB

# Such as LICENSE-MIT, COPYING.LESSER and licence.txt, but not license.go.
_LICENCE = re.compile(
    r"(UNLICENSE|LICEN[CS]E|COPYING|COPYRIGHT|NOTICE)([-._][A-Za-z0-9.-]+)?"
    r"|(?i:(licen[cs]e|copying)(-[a-z0-9-]+)?(\.md|\.txt|\.rst)?)"
    r"|LICENSES/[A-Za-z0-9][A-Za-z0-9.+-]*"
)
# Deflate, no flags, no time, best compression, Unix.
_BEST_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03"
# Debian's armhf and most users' "arm" mean ARMv7.
_OLDER_CPUS = ("armv6", "armv5")
_MOST_LINKS_IN_A_ROW = 40
_PARENTS_OF_OWN_FOLDERS = r"etc|opt|srv|var/\w+|usr/(local/)?(lib\w*|share(/doc|/licenses)?)"


@dataclass(frozen=True)
class _StagedBytes:
    """A staged file's bytes, read and checked anew each time."""

    pack: Pack
    file: StagedFile

    def __iter__(self) -> Iterator[bytes]:
        return self.pack.chunks(self.file)


def staged_member(pack: Pack, file: StagedFile, name: str) -> Member:
    """Return a staged file or link as a member of this name."""
    if file.link is not None:
        return Member(name, 0o777, link=file.link)
    return Member(name, int(file.mode, 8), file.size, _StagedBytes(pack, file), file.sha256)


def target_of(job: Job) -> Target:
    """Return the target of a job that has programs."""
    assert job.target is not None
    return job.target


def jobs_for(plan: Plan, settings: PackageFormat) -> list[Job]:
    """List the jobs that a format packages. Of several for one CPU, the usual build comes first."""

    def preference(job: Job) -> tuple[bool, int, bool]:
        target = target_of(job)
        age = _OLDER_CPUS.index(target.arch) if target.arch in _OLDER_CPUS else -1
        return target.variant == "softfloat", age, target.name != f"{target.os}-{target.arch}"

    taken = [
        job for job in plan.all_jobs if job.target and job.recipe.binaries and settings.takes(job.target)
    ]
    return sorted(taken, key=preference)


def first_of_each(jobs: Sequence[Job], platform: Callable[[Target], Hashable]) -> list[Job]:
    """Keep one of the jobs that a format cannot tell apart, such as Windows builds by MSVC and by MinGW."""
    first: dict[Hashable, Job] = {}
    for job in jobs:
        first.setdefault(platform(target_of(job)), job)
    return list(first.values())


def commands(pack: Pack) -> dict[str, str]:
    """Return the path of each program, by the name that users type."""
    ending = target_of(pack.job).exe
    return {posixpath.basename(file.path).removesuffix(ending): file.path for file in pack.files("binaries")}


def c_library(pack: Pack) -> tuple[str | None, str | None]:
    """Return the C library that a pack needs, and the oldest glibc, as release.json states them."""
    described = pack.describe(Asset(name=pack.job.name, size=0, sha256=pack.digest))
    return described.libc, described.glibc


def interpreter_of(pack: Pack, file: StagedFile) -> str | None:
    """Return the path in a script's #! line, or None for a link or an executable."""
    if file.link is not None:
        return None
    match = re.match(rb"#![ \t]*(\S+)", next(pack.chunks(file), b""))
    return match[1].decode(errors="replace") if match else None


def require_launchable(pack: Pack, table: str) -> None:
    """Refuse a Windows script. Only cmd.exe can start one, and it would read the arguments as commands."""
    for file in pack.files("binaries"):
        if pack.job.is_for_windows and not file.path.endswith(".exe"):
            raise UsageError(
                f"[packages.{table}] cannot start {file.source} safely, since it is no .exe; "
                f"leave {pack.job.name} out with packages.{table}.targets"
            )


def runtime_files(pack: Pack, folder: str) -> list[Member]:
    """Return the programs and their data below a folder, laid out as in the archive."""
    return [staged_member(pack, file, f"{folder}/{file.path}") for file in pack.files("binaries", "data")]


def bare_programs(pack: Pack, folder: str) -> list[Member]:
    """Return the programs alone, side by side in a folder."""
    members = []
    for file in pack.files("binaries"):
        member = staged_member(pack, file, f"{folder}/{posixpath.basename(file.path)}")
        if file.link is not None:
            member = replace(member, link=posixpath.basename(file.link))
        members.append(member)
    return members


def installed_programs(pack: Pack, prefix: str, package: str) -> list[Member]:
    """Return the programs in PREFIX/bin. With data, the real ones lie with it in PREFIX/lib/PACKAGE."""
    if not pack.files("data"):
        return bare_programs(pack, f"{prefix}/bin")
    members = runtime_files(pack, f"{prefix}/lib/{package}")
    for file in pack.files("binaries"):
        name = f"{prefix}/bin/{posixpath.basename(file.path)}"
        if interpreter_of(pack, file):
            # Through a link, a script would look for its data in PREFIX/bin. Each name here is portable.
            script = f"#!/bin/sh\nexec '/{prefix}/lib/{package}/{file.path}' \"$@\"\n"
            members.append(Member.of_bytes(name, script.encode(), 0o755))
        else:
            members.append(Member(name, 0o777, link=f"../lib/{package}/{file.path}"))
    return members


def man_pages(pack: Pack, share: str) -> list[Member]:
    """Return the man pages, compressed, each in its section's folder below `share`."""
    members = []
    for file in pack.files("man"):
        page = posixpath.basename(file.path).removesuffix(".gz")
        data = b"".join(pack.chunks(file))
        if not file.path.endswith(".gz"):
            data = gzip_document(data)
        members.append(Member.of_bytes(f"{share}/man/man{page.rpartition('.')[2][0]}/{page}.gz", data))
    return members


def completions(pack: Pack, share: str, zsh_folder: str = "site-functions") -> list[Member]:
    """Return the completion scripts where each shell looks below `share`. PowerShell has no such place."""
    members = []
    for file in pack.files("completions"):
        shell = shell_of(file.path)
        command = posixpath.basename(file.path).removesuffix(f".{shell}")
        places = {
            "bash": f"bash-completion/completions/{command}",
            "zsh": f"zsh/{zsh_folder}/_{command.removeprefix('_')}",
            "fish": f"fish/vendor_completions.d/{command}.fish",
        }
        if shell in places:
            members.append(staged_member(pack, file, f"{share}/{places[shell]}"))
    return members


def gzip_document(data: bytes) -> bytes:
    """Compress a document as distributions ask: as far as gzip can, with no name and no time."""
    return _BEST_GZIP_HEADER + zlib_ng.compress(data, 9, 16 + zlib_ng.MAX_WBITS)[len(_BEST_GZIP_HEADER) :]


def in_folder(folder: str, files: dict[str, bytes]) -> list[Member]:
    """Return files that are in memory as members below a folder."""
    return [Member.of_bytes(f"{folder}/{name}", data) for name, data in files.items()]


def in_order(members: Sequence[Member]) -> list[Member]:
    """Sort the members by path, and refuse two at one path."""
    taken = _folders_of(members)
    for member in members:
        if member.name in taken:
            raise UsageError(f"a package would hold {member.name} twice; leave one out of relkit.toml")
        taken.add(member.name)
    return sorted(members, key=lambda member: member.name.removesuffix("/").encode())


def with_folders(members: Sequence[Member], keep: Callable[[str], bool] = lambda _: True) -> list[Member]:
    """Return the members in order, with those of the folders above them that `keep` accepts."""
    folders = [Member(f"{folder}/", 0o755) for folder in _folders_of(members) if keep(folder)]
    return in_order([*members, *folders])


def _folders_of(members: Sequence[Member]) -> set[str]:
    return {folder for member in members for folder in folders_above(member.name.removesuffix("/"))}


def is_own_folder(folder: str, package: str) -> bool:
    """Tell whether a folder is the package's alone, as usr/lib/PACKAGE is and usr/lib is not."""
    return re.match(f"({_PARENTS_OF_OWN_FOLDERS})/{re.escape(package)}/", f"{folder}/") is not None


def without_links(members: Sequence[Member]) -> list[Member]:
    """Replace each link with a copy of what it leads to, for npm and wheels, which have no links."""
    by_name = {member.name: member for member in members}

    def resolve(path: str, links: int) -> str:
        real = ""
        for step in path.split("/"):
            real = posixpath.normpath(posixpath.join(real, step))
            if (member := by_name.get(real)) and member.link is not None:
                if links > _MOST_LINKS_IN_A_ROW:
                    raise UsageError(f"the link {real} leads in a circle")
                real = resolve(posixpath.join(posixpath.dirname(real), member.link), links + 1)
        return real

    def copies(path: str, name: str, entered: tuple[str, ...]) -> Iterable[Member]:
        real = resolve(path, 0)
        if real in by_name:
            return [replace(by_name[real], name=name)]
        below = [inner for inner in by_name if inner.startswith(f"{real}/")]
        if real in entered or not below:
            raise UsageError(f"the link {name} leads to nothing that can be copied in its place")
        return [
            copy
            for inner in below
            for copy in copies(inner, name + inner.removeprefix(real), (*entered, real))
        ]

    return [copy for member in members for copy in copies(member.name, member.name, ())]


@dataclass(frozen=True)
class About:
    """What every format says of the project. Each text is one line."""

    summary: str
    homepage: str
    maintainer: str | None
    licence: str | None

    @classmethod
    def of(cls, plan: Plan) -> "About":
        """Read it from the config."""
        project = plan.workspace.config.project
        return cls(
            summary=one_line(project.description) or f"Programs of {project.home.path}",
            homepage=fill(project.homepage or project.repository, plan.revision.placeholders),
            maintainer=one_line(project.maintainer or "") or None,
            licence=project.license,
        )


def licences(plan: Plan, pack: Pack) -> dict[str, bytes]:
    """Return the licence files by name: those of the commit, and those that the archive includes."""
    included = [file for file in pack.files("include") if _LICENCE.fullmatch(file.path) and file.link is None]
    committed = _committed(pack.job.work_tree, pack.job.root, plan.revision.commit, _LICENCE.pattern)
    return committed | {posixpath.basename(file.path): b"".join(pack.chunks(file)) for file in included}


def readme(plan: Plan) -> str:
    """Return the commit's README.md, or else the project's summary."""
    found = _committed(plan.work_tree, plan.all_jobs[0].root, plan.revision.commit, r"(?i:readme\.md)")
    text = next(iter(found.values()), b"").decode("utf-8-sig", "replace")
    return text if text.strip() else f"{About.of(plan).summary}\n"


@lru_cache(maxsize=2)
def _committed(work_tree: Path, root: Path, commit: str, pattern: str) -> dict[str, bytes]:
    """Read the files that fit a pattern from the nearest folder, from `root` upwards, that has any."""
    tree = CommitTree(work_tree, commit)
    parts = root.relative_to(work_tree).parts
    for depth in range(len(parts), -1, -1):
        folder = "".join(f"{part}/" for part in parts[:depth])
        fitting = re.compile(f"{re.escape(folder)}({pattern})")
        paths = {posixpath.basename(path): path for path in sorted(tree.names) if fitting.fullmatch(path)}
        if paths:
            return {
                name: tree.read(path, DOCUMENT_LIMIT)
                for name, path in paths.items()
                if names.is_portable(name)
            }
    return {}
