"""A git repository that is changed one whole commit at a time. A rejected push is the lock.

There is no work tree, so no filter, line-ending setting or link in the repository touches the bytes.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import time

from relkit.git import run_git, token_environment
from relkit.git.tree import CommitTree
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB
from relkit.system.process import Finished
from relkit.system.retry import retry

FILE_LIMIT = 32 * MIB
MOST_LOST_RACES = 20

_PROPOSAL = "refs/relkit/proposal"
_ACCESS = "check the address, and that RELKIT_CHANNELS_TOKEN or git's own credentials may read and push to it"


@dataclass(frozen=True)
class Remote:
    address: str
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Edit:
    files: Mapping[str, bytes | None]
    """None deletes a file."""
    message: str


class _RejectedError(IncompleteError):
    """A push failed, and not because another came first."""


class Clone:
    """The remote's default branch, as of the last `refresh`."""

    def __init__(self, remote: Remote, folder: Path) -> None:
        self.remote, self._folder = remote, folder
        options = ("--bare", "--depth=1", "--no-local", "--no-tags", "--template=")
        self._ask("clone", *options, "--", remote.address, str(folder))
        self._branch = os.fsdecode(self._git("symbolic-ref", "HEAD")).strip()
        self._move_to(self._fetched_head())
        if self._head is None and self._ask("ls-remote", "--heads", "--", remote.address).stdout:
            raise IncompleteError(
                f"{remote.address} has branches, but its HEAD names none of them; set its default branch"
            )

    def refresh(self, *, pushed: str | None = None) -> None:
        address, branch = self.remote.address, self._branch
        listed = os.fsdecode(self._ask("ls-remote", "--", address, branch).stdout).split()
        head = listed[listed.index(branch) - 1] if branch in listed else None
        if head not in (None, self._head, pushed):
            self._ask("fetch", "--no-tags", "--", address, f"+{branch}:{branch}")
            head = self._fetched_head()
        if head != self._head:
            self._move_to(head)

    def read(self, path: str) -> bytes | None:
        if self._tree and path in self._tree.names and path not in self._contents:
            self._contents[path] = self._tree.read(path, FILE_LIMIT)
        return self._contents.get(path)

    def update(self, edit: Callable[[], Edit]) -> bool:
        """Commit and push what `edit` asks for, asking again if another push comes first.

        Returns False if the files are so already, and True once the commit was read back from the remote.
        """
        return retry(lambda: self._push(edit), after=_RejectedError)

    def _push(self, edit: Callable[[], Edit]) -> bool:
        for _ in range(MOST_LOST_RACES):
            base, commit = self._head, self._commit(edit())
            if commit is None:
                return False
            push = self._run("push", "--", self.remote.address, f"{commit}:{self._branch}", connects=True)
            self.refresh(pushed=commit)
            if self._holds(commit):
                return True
            if self._head == base:
                message = f"{self.remote.address} did not take the commit: {push.output}\n{_ACCESS}"
                raise _RejectedError(message, is_transient=True)
            console.detail(f"another push to {self.remote.address} came first")
        raise IncompleteError(f"other pushes to {self.remote.address} kept coming first; run this again")

    def _holds(self, commit: str) -> bool:
        if self._head in (None, commit):
            return self._head == commit
        return self._run("merge-base", "--is-ancestor", commit, str(self._head)).code == 0

    def _fetched_head(self) -> str | None:
        return self._run("rev-parse", "--verify", "--quiet", self._branch).stdout.decode().strip() or None

    def _move_to(self, head: str | None) -> None:
        self._head = head
        self._contents: dict[str, bytes] = {}
        self._tree = CommitTree(self._folder, head, {"GIT_DIR": str(self._folder)}) if head else None
        self.paths = self._tree.names if self._tree else frozenset[str]()

    def _commit(self, edit: Edit) -> str | None:
        written = {path: data for path, data in edit.files.items() if data is not None}
        if not (self._head or written):
            return None
        self._require_room(written)
        script = [
            f"reset {_PROPOSAL}\ncommit {_PROPOSAL}\n".encode(),
            b"committer %s\n" % self._committer(),
            _counted(f"{edit.message}\n".encode()),
            f"from {self._head}\n".encode() if self._head else b"",
            *(b"D %s\n" % os.fsencode(path) for path in set(self.paths) & edit.files.keys() - written.keys()),
            *(b"M 100644 inline %s\n" % os.fsencode(path) + _counted(data) for path, data in written.items()),
        ]
        self._git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        names = (_PROPOSAL, f"{_PROPOSAL}^{{tree}}", *([f"{self._head}^{{tree}}"] if self._head else []))
        commit, tree, *old_tree = self._git("rev-parse", *names).decode().split()
        return None if [tree] == old_tree else commit

    def _require_room(self, written: Mapping[str, bytes]) -> None:
        """Git would replace a file by a folder of that name, or the reverse, without a word."""
        for path in written:
            for other in self.paths:
                if path.startswith(f"{other}/") or other.startswith(f"{path}/"):
                    raise InputError(f"{other} in {self.remote.address} is in the way of {path}; move it")

    def _committer(self) -> bytes:
        configured = self._run("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        return configured.stdout.strip() or b"relkit <relkit@localhost> %d +0000" % time()

    def _ask(self, *arguments: str) -> Finished:
        """Read from the remote, through transient errors."""

        def attempt() -> Finished:
            finished = self._run(*arguments, connects=True)
            if finished.code != 0:
                message = f"cannot read {self.remote.address}: {finished.output}\n{_ACCESS}"
                raise IncompleteError(message, is_transient=True)
            return finished

        return retry(attempt)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = self._run(*arguments, stdin=stdin)
        if finished.code != 0:
            raise IncompleteError(f"git {arguments[0]} failed on {self.remote.address}: {finished.output}")
        return finished.stdout

    def _run(self, *arguments: str, stdin: bytes = b"", connects: bool = False) -> Finished:
        options, env = [], {}
        if connects and self.remote.token:
            env = token_environment(self.remote.address, self.remote.token)
        if arguments[0] != "clone":
            options.append(f"--git-dir={self._folder}")
        quiet = ("-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
        return run_git(*quiet, *options, *arguments, cwd=self._folder.parent, env=env, stdin=stdin)


def _counted(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)
