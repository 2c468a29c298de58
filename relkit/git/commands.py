"""Questions to git."""

import os
from collections.abc import Mapping
from pathlib import Path

from relkit.system import process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import format_size

TIME_LIMIT = 300

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
    # A git hook sets these, and they would turn a question about any folder to the hook's repository.
    **dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")),
}


def run_git(
    *arguments: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> process.Finished:
    """Run git; the caller judges its exit code."""
    return process.run(
        ["git", *arguments], cwd=cwd, env={**_ENVIRONMENT, **(env or {})}, stdin=stdin, timeout=TIME_LIMIT
    )


def git(
    *arguments: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> str:
    """What git prints, less the final newline. A failure is an IncompleteError with git's own words."""
    finished = run_git(*arguments, cwd=cwd, env=env, stdin=stdin)
    if finished.code != 0:
        raise IncompleteError(f"git {arguments[0]} failed: {finished.output}")
    return os.fsdecode(finished.stdout).removesuffix("\n")


def work_tree(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`, if there is one."""
    start = folder.resolve()
    return next((parent for parent in (start, *start.parents) if (parent / ".git").exists()), None)


def resolve_commit(revision: str, folder: Path) -> str | None:
    """The commit that `revision` names, or None if this clone lacks it."""
    finished = run_git(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", cwd=folder
    )
    if finished.code > 1:
        raise IncompleteError(f"git cannot read {folder}: {finished.output}")
    return finished.stdout.decode().strip() or None


def read_at_commit(
    clone: Path, commit: str, path: str, limit: int, env: Mapping[str, str] | None = None
) -> bytes:
    """A file as the commit has it. A link is followed, and the limit holds for its target."""

    def cat_file(*arguments: str, stdin: bytes = b"") -> bytes:
        finished = run_git("cat-file", *arguments, cwd=clone, env=env, stdin=stdin)
        if finished.code != 0:
            raise IncompleteError(f"git cannot read commit {commit}: {finished.output}")
        return finished.stdout

    match cat_file("--batch-check", "--follow-symlinks", stdin=os.fsencode(f"{commit}:{path}\n")).split():
        case [blob, b"blob", size] if size.isdigit():
            if int(size) > limit:
                raise InputError(f"{path} is larger than the limit of {format_size(limit)}")
            return cat_file("blob", blob.decode())
    raise InputError(f"{path} is not a file that can be read at commit {commit}")


def unignored_files(folder: Path) -> list[str]:
    """Relative POSIX paths of the files that git does not ignore; of all files, outside a work tree."""
    if work_tree(folder) is None:
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=folder)
    deleted = git("ls-files", "-z", "--deleted", cwd=folder)
    return sorted(set(listed.split("\0")) - set(deleted.split("\0")) - {""})
