"""Repositories on a server, asked over git, which has no rate limit. What is fetched lasts for one run."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from relkit import git
from relkit.git.tree import CommitTree
from relkit.model.repository import Repository
from relkit.pins.references import Action
from relkit.pins.refs import Refs
from relkit.services.github.api import Api
from relkit.system import console
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.parallel import parallel_map
from relkit.system.urls import GITHUB, is_secure

Answer = TypeVar("Answer")

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")


class Remote:
    """For one thread at a time. Once a request has failed, no more are sent."""

    def __init__(self, repository: Repository, scratch: Path) -> None:
        self.repository = repository
        self._scratch = scratch
        self._failure: str | None = None
        self._token: str | None = None
        if is_secure(repository.server):
            self._token = Api.of(Repository(repository.server.lower(), repository.path)).token
        self._logs_in = False
        # Not `cached_property`: in Python 3.11 its lock would let only one repository be asked at a time.
        self.refs = cache(self._list_refs)
        self.history = cache(self._fetch_history)
        self.tree = cache(self._fetch_tree)

    def _list_refs(self) -> Refs:
        return Refs.parse(self._git("ls-remote", "--tags", "--heads", "--", self.repository.url))

    def _fetch_history(self) -> Set[str]:
        """The commits of its own branches and tags. A server also hands out those of forks, by their SHA."""
        clone = self._empty_clone()
        own = ("refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/tags/*")
        self._git(*_FETCH, "--filter=tree:0", "origin", *own, clone=clone)
        return frozenset(self._git("rev-list", "--remotes", "--tags", clone=clone).split())

    def _fetch_tree(self, commit: str) -> CommitTree:
        """Each file is fetched when it is read."""
        clone = self._empty_clone()
        self._git(*_FETCH, "--depth=1", "--filter=blob:none", "origin", commit, clone=clone)
        return CommitTree(clone, commit, self._env(clone))

    def _empty_clone(self) -> Path:
        clone = Path(tempfile.mkdtemp(dir=self._scratch))
        self._git("init", "--quiet", "--template=", clone=clone)
        self._git("config", "remote.origin.url", self.repository.url, clone=clone)
        return clone

    def _git(self, *arguments: str, clone: Path | None = None) -> str:
        if self._failure is None:
            try:
                return self._git_with_login_if_needed(arguments, clone or self._scratch)
            except IncompleteError as error:
                self._failure = f"cannot read {self.repository.url}: {' '.join(str(error).split())}"
        raise IncompleteError(self._failure)

    def _git_with_login_if_needed(self, arguments: tuple[str, ...], folder: Path) -> str:
        """Ask without the token first, as only then does git follow a repository that was renamed."""
        try:
            return git.git(*arguments, cwd=folder, env=self._env(folder))
        except IncompleteError:
            if self._logs_in or not self._token:
                raise
        self._logs_in = True
        return git.git(*arguments, cwd=folder, env=self._env(folder))

    def _env(self, clone: Path) -> Mapping[str, str]:
        env = {"GIT_DIR": str(clone / ".git"), "GIT_WORK_TREE": str(clone)}
        if self._token and self._logs_in:
            return env | git.token_environment(self.repository.url, self._token)
        return env


class Server:
    """The server that actions come from, with one Remote for each repository in any letter case."""

    def __init__(self, scratch: Path) -> None:
        self._url = (os.environ.get("GITHUB_SERVER_URL") or GITHUB).rstrip("/")
        if not (is_secure(self._url) or self._url.startswith("file://") or Path(self._url).is_absolute()):
            raise UsageError("GITHUB_SERVER_URL should be HTTPS, HTTP on loopback, or a folder's full path")
        self._scratch = scratch
        self._remotes: dict[str, Remote] = {}

    def _remote(self, action: Action) -> Remote:
        key = action.repository.lower()
        if key not in self._remotes:
            console.say(f"Asking {action.repository}")
            self._remotes[key] = Remote(Repository(self._url, action.repository), self._scratch)
        return self._remotes[key]

    def ask(
        self, question: Callable[[Remote, Action], Answer], actions: Iterable[Action]
    ) -> dict[Action, Answer]:
        """The repositories are asked in parallel."""
        by_remote: dict[Remote, list[Action]] = {}
        for action in dict.fromkeys(actions):
            by_remote.setdefault(self._remote(action), []).append(action)
        answers = parallel_map(
            lambda remote: [(action, question(remote, action)) for action in by_remote[remote]], by_remote
        )
        return dict(pair for pairs in answers for pair in pairs)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="relkit-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
