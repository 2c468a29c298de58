"""Decides what goes into a target's archive, and under which names."""

import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath

from relkit.model import names
from relkit.model.manifest import Completion, Contents, Shell
from relkit.release.archives import Member
from relkit.release.plan import Job
from relkit.release.selection import Selector
from relkit.system.errors import UsageError

_SHELLS: dict[str, Shell] = {".bash": "bash", ".zsh": "zsh", ".fish": "fish", ".ps1": "powershell"}


def select_members(job: Job, selector: Selector) -> tuple[list[Member], Contents]:
    """Names are relative to the top folder, if there is one."""

    def select(key: str, patterns: Sequence[str], *, folders: bool = False) -> list[Path]:
        label = f"{key} of {job.name}"
        return [
            path
            for pattern in patterns
            for path in selector.required(label, job.fill(pattern), folders=folders)
        ]

    recipe = job.recipe
    binaries = [
        _member(_installed_name(path), path, executable=True) for path in select("binaries", recipe.binaries)
    ]
    man = [_member(f"man/{_man_name(path)}", path) for path in select("man", recipe.man, folders=True)]
    completions = [
        _member(f"completions/{_installed_name(path)}", path)
        for path in select("completions", recipe.completions, folders=True)
    ]
    included = [
        _member(_included_name(path, selector.root), path)
        for path in select("include", recipe.include, folders=True)
    ]
    members = _without_repeats([*binaries, *man, *completions, *included])
    contents = Contents(
        format=job.format,
        folder=job.top_folder,
        binaries=_names(binaries),
        man=_names(man),
        completions=tuple(Completion(shell=_shell(name), path=name) for name in _names(completions)),
        other=tuple(sorted(set(_names(members)) - set(_names([*binaries, *man, *completions])))),
    )
    return members, contents


def _member(name: str, path: Path, *, executable: bool = False) -> Member:
    status = path.stat()
    return Member(name, path, status.st_size, executable or bool(status.st_mode & stat.S_IXUSR))


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(member.name for member in members))


def _installed_name(path: Path) -> str:
    if not names.is_portable(path.name):
        raise UsageError(f"{path} gets installed, so its name may hold only letters, digits and . _ + @ -")
    return path.name


def _man_name(path: Path) -> str:
    if not re.search(r"\.[1-8](\.gz)?$", path.name):
        raise UsageError(f"man: the name of {path} should end in its section, as hello.1 or hello.1.gz do")
    return _installed_name(path)


def _shell(name: str) -> Shell:
    path = PurePosixPath(name)
    shell = _SHELLS.get(path.suffix) or ("zsh" if path.name.startswith("_") else None)
    if shell is None:
        raise UsageError(
            f"completions: name {path.name} for its shell, with {', '.join(_SHELLS)} or a leading _"
        )
    return shell


def _included_name(path: Path, root: Path) -> str:
    """The path from relkit.toml's folder, less any steps upwards."""
    parts = [part for part in PurePath(os.path.relpath(path, root)).parts if part != ".."]
    if not all(names.is_flat(part) for part in parts):
        raise UsageError(f"the name of {str(path)!r} would not unpack on every system; rename it")
    return "/".join(parts)


def _without_repeats(members: Sequence[Member]) -> list[Member]:
    """Names are compared as macOS and Windows do, without regard to case."""
    kept: dict[str, Member] = {}
    for member in members:
        first = kept.setdefault(member.name.casefold(), member)
        if first.name != member.name or not first.source.samefile(member.source):
            raise _clash(first, member)
    for name, member in kept.items():
        for folder in PurePosixPath(name).parents:
            if str(folder) in kept:
                raise _clash(kept[str(folder)], member)
    return list(kept.values())


def _clash(first: Member, second: Member) -> UsageError:
    return UsageError(
        f"{first.source} and {second.source} would both take the name {first.name} in the archive"
    )
