"""Runs git, with one way to pass it a token, and asks it the usual questions."""

import os
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from relkit.system import process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.secrets import remember

TIME_LIMIT = 300

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
    # On Windows, git's own helpers would otherwise be looked for in the checkout first.
    "NoDefaultCurrentDirectoryInExePath": "1",
    # A git hook sets these, and they would turn a question about any folder to the hook's repository.
    **dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")),
}


def run_git(
    *arguments: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> process.Finished:
    """Run git; the caller judges its exit code."""
    if "GIT_DIR" not in (env or {}):
        _refuse_committed_repository(cwd or Path.cwd())
    return process.run(
        ["git", *arguments], cwd=cwd, env={**_ENVIRONMENT, **(env or {})}, stdin=stdin, timeout=TIME_LIMIT
    )


def git(
    *arguments: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> str:
    """Run git and return what it prints, less the final newline. A failure is an IncompleteError."""
    finished = run_git(*arguments, cwd=cwd, env=env, stdin=stdin)
    if finished.code != 0:
        raise IncompleteError(f"git {arguments[0]} failed: {finished.output}")
    return os.fsdecode(finished.stdout).removesuffix("\n")


def token_environment(address: str, token: str) -> dict[str, str]:
    """Return the variables with which git logs in at `address`, and nowhere else.

    The token is in no argument and no file, and follows no redirect.
    """
    login = remember(b64encode(os.fsencode(f"x-access-token:{token}")).decode())
    settings = [
        # Each empty value puts aside the user's own settings, which would log in as someone else.
        ("credential.helper", ""),
        (f"http.{address}.extraHeader", ""),
        (f"http.{address}.extraHeader", f"Authorization: Basic {login}"),
        (f"http.{address}.followRedirects", "false"),
    ]
    already_set = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(already_set + len(settings))}
    for index, (key, value) in enumerate(settings, start=already_set):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return variables


def work_tree(folder: Path) -> Path | None:
    """Find the top of the work tree that holds `folder`, if there is one."""
    start = folder.resolve()
    return next((parent for parent in (start, *start.parents) if (parent / ".git").exists()), None)


def resolve_commit(revision: str, folder: Path) -> str | None:
    """Return the commit that `revision` names, or None if this clone lacks it."""
    finished = run_git(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", cwd=folder
    )
    if finished.code > 1:
        raise IncompleteError(f"git cannot read {folder}: {finished.output}")
    return finished.stdout.decode().strip() or None


def is_ignored(path: Path) -> bool:
    """Tell whether git ignores a file or folder. Outside a work tree it ignores nothing."""
    folder, name = path.parent, path.name
    if path.is_dir():
        folder, name = path, "."
    return work_tree(folder) is not None and run_git("check-ignore", "-q", "--", name, cwd=folder).code == 0


def unignored_files(folder: Path) -> list[str]:
    """List the files that git does not ignore, as relative POSIX paths. Outside a work tree, list all."""
    if work_tree(folder) is None:
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=folder)
    deleted = git("ls-files", "-z", "--deleted", cwd=folder)
    return sorted(set(listed.split("\0")) - set(deleted.split("\0")) - {""})


def _refuse_committed_repository(folder: Path) -> None:
    """Refuse a folder in which git would obey committed settings, since those can name programs to run.

    Git takes any folder that holds HEAD, objects and refs for a repository, and a commit can hold these.
    """
    start = folder.resolve()
    top = work_tree(start)
    if top is None:
        return
    for parent in (start, *start.parents):
        if parent == top:
            return
        looks_like_a_repository = os.path.lexists(parent / "HEAD") and any(
            (parent / name).exists() for name in ("objects", "commondir")
        )
        if looks_like_a_repository and git("--literal-pathspecs", "ls-files", "--", parent, cwd=top):
            raise InputError(
                f"{parent} is a git repository that is committed to {top}; relkit runs no git there"
            )
