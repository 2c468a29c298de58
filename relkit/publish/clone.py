"""A git repository that is changed one whole commit at a time. A rejected push is the lock.

There is no work tree, so no filter, line-ending setting or link in the repository touches the bytes.
"""

import os
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from time import time
from urllib.parse import urlsplit

from relkit.git import run_git, token_environment
from relkit.git.tree import CommitTree
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB
from relkit.system.process import Finished
from relkit.system.retry import retry
from relkit.system.secrets import Secret

FILE_LIMIT = 32 * MIB
MOST_LOST_RACES = 20

_TOKEN = Secret("RELKIT_CHANNELS_TOKEN")
_PROPOSAL = "refs/relkit/proposal"
_ADVICE = f"check the address, and that {_TOKEN.variable} or git's own credentials may read and push to it"

Files = dict[str, bytes | None]
"""Contents by path. None deletes a file."""


@dataclass(frozen=True)
class PlannedCommit:
    """The files that a commit is to write or delete, and its message."""

    files: Files
    message: str


class _PushRejectedError(IncompleteError):
    """A push failed, and not because another came first."""


class Clone:
    """A remote's default branch, as of the last `refresh`."""

    def __init__(self, address: str, token: str | None, folder: Path) -> None:
        self.address = address
        self._token = token
        self._folder = folder
        self._branch = ""
        self._move_to(None)

    @property
    def paths(self) -> Set[str]:
        """The paths of all files."""
        if self._tree is None:
            return frozenset()
        return self._tree.names

    def refresh(self) -> None:
        """Catch up with the remote. The first call clones it."""
        if self._branch:
            self._fetch()
        else:
            self._clone()

    def read(self, path: str) -> bytes | None:
        """Return a file's contents, or None if there is no such file."""
        if self._tree and path in self.paths and path not in self._contents:
            self._contents[path] = self._tree.read(path, FILE_LIMIT)
        return self._contents.get(path)

    def update(self, plan: Callable[[], PlannedCommit]) -> None:
        """Commit and push what `plan` returns, and read it back. If another push comes first, plan again."""
        retry(lambda: self._push(plan), after=_PushRejectedError)

    def _clone(self) -> None:
        options = ("--bare", "--depth=1", "--no-local", "--no-tags", "--template=")
        self._ask_remote("clone", *options, "--", self.address, str(self._folder))
        self._branch = os.fsdecode(self._git("symbolic-ref", "HEAD")).strip()
        self._move_to(self._fetched_head())
        if self._head is None and self._ask_remote("ls-remote", "--heads", "--", self.address):
            raise IncompleteError(
                f"{self.address} has branches, but its HEAD names none of them; set its default branch"
            )

    def _fetch(self, *, pushed: str | None = None) -> None:
        """Move to the remote's head. A commit that was just `pushed` is here already."""
        lines = self._ask_remote("ls-remote", "--", self.address, self._branch).splitlines()
        head = next((line.split()[0] for line in lines if line.split()[1] == self._branch), None)
        if head not in (None, self._head, pushed):
            self._ask_remote("fetch", "--no-tags", "--", self.address, f"+{self._branch}:{self._branch}")
            head = self._fetched_head()
        if head != self._head:
            self._move_to(head)

    def _push(self, plan: Callable[[], PlannedCommit]) -> None:
        for _ in range(MOST_LOST_RACES):
            base = self._head
            commit = self._commit(plan())
            if commit is None:
                return
            push = self._run("push", "--", self.address, f"{commit}:{self._branch}", connects=True)
            self._fetch(pushed=commit)
            if self._holds(commit):
                return
            if self._head == base:
                message = f"{self.address} did not take the commit: {push.output}\n{_ADVICE}"
                raise _PushRejectedError(message, is_transient=True)
            console.detail(f"another push to {self.address} came first")
        raise IncompleteError(f"other pushes to {self.address} kept coming first; run this again")

    def _holds(self, commit: str) -> bool:
        if self._head is None:
            return False
        return self._head == commit or self._run("merge-base", "--is-ancestor", commit, self._head).code == 0

    def _fetched_head(self) -> str | None:
        return self._run("rev-parse", "--verify", "--quiet", self._branch).stdout.decode().strip() or None

    def _move_to(self, head: str | None) -> None:
        self._head = head
        self._contents: dict[str, bytes] = {}
        self._tree: CommitTree | None = None
        if head:
            self._tree = CommitTree(self._folder, head, {"GIT_DIR": str(self._folder)})

    def _commit(self, planned: PlannedCommit) -> str | None:
        """Make the commit on top of the head, or return None if it would change nothing."""
        written = {path: data for path, data in planned.files.items() if data is not None}
        deleted = [path for path in planned.files if path not in written and path in self.paths]
        if not (written or deleted):
            return None
        self._require_room(written)
        script = [
            f"reset {_PROPOSAL}\ncommit {_PROPOSAL}\n".encode(),
            b"committer %s\n" % self._committer(),
            _with_length(f"{planned.message}\n".encode()),
        ]
        if self._head:
            script.append(f"from {self._head}\n".encode())
        for path in deleted:
            script.append(b"D %s\n" % os.fsencode(path))
        for path, data in written.items():
            script.append(b"M 100644 inline %s\n" % os.fsencode(path) + _with_length(data))
        self._git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        if self._head and self._run("diff-tree", "--quiet", self._head, _PROPOSAL).code == 0:
            return None
        return self._git("rev-parse", _PROPOSAL).decode().strip()

    def _require_room(self, written: Mapping[str, bytes]) -> None:
        """Refuse to put a folder where a file is, or the reverse. Git would do it without a word."""
        for path in written:
            for other in self.paths:
                if path.startswith(f"{other}/") or other.startswith(f"{path}/"):
                    raise InputError(f"{other} in {self.address} is in the way of {path}; move it")

    def _committer(self) -> bytes:
        configured = self._run("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        return configured.stdout.strip() or b"relkit <relkit@localhost> %d +0000" % time()

    def _ask_remote(self, *arguments: str) -> str:
        """Run a command that reads from the remote, and try again if it fails."""

        def attempt() -> str:
            finished = self._run(*arguments, connects=True)
            if finished.code != 0:
                message = f"cannot read {self.address}: {finished.output}\n{_ADVICE}"
                raise IncompleteError(message, is_transient=True)
            return os.fsdecode(finished.stdout)

        return retry(attempt)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = self._run(*arguments, stdin=stdin)
        if finished.code != 0:
            raise IncompleteError(f"git {arguments[0]} failed on {self.address}: {finished.output}")
        return finished.stdout

    def _run(self, *arguments: str, stdin: bytes = b"", connects: bool = False) -> Finished:
        env = {}
        if connects and self._token:
            env = token_environment(self.address, self._token)
        options = ["-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
        if arguments[0] != "clone":
            options.append(f"--git-dir={self._folder}")
        return run_git(*options, *arguments, cwd=self._folder.parent, env=env, stdin=stdin)


class Clones:
    """Hands out one clone for each repository.

    The token is for the host of the first web address that is asked for, and goes to no other.
    """

    def __init__(self, project_root: Path, scratch: Path) -> None:
        self._project_root = project_root
        self._scratch = scratch
        self._clones: dict[str, Clone] = {}
        self._token_origin: tuple[str, str] | None = None

    def at(self, address: str) -> Clone:
        """Return the clone of a git URL, or of a path from the project's root. Nothing is fetched yet."""
        is_url = re.match(r"[^/\\]{2,}:", address)
        if not is_url:
            address = str((self._project_root / address).resolve())
        if address not in self._clones:
            folder = self._scratch / f"clone-{len(self._clones)}.git"
            self._clones[address] = Clone(address, self._token_for(address), folder)
        return self._clones[address]

    def _token_for(self, address: str) -> str | None:
        if not address.startswith(("https://", "http://")):
            return None
        parts = urlsplit(address)
        self._token_origin = self._token_origin or (parts.scheme, parts.netloc)
        if (parts.scheme, parts.netloc) != self._token_origin:
            return None
        return _TOKEN.token()


def _with_length(data: bytes) -> bytes:
    """Frame data for git fast-import."""
    return b"data %d\n%s\n" % (len(data), data)
