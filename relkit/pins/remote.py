"""Repositories on a server, asked over git, which has no rate limit. What is fetched lasts for one run."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from relkit import git
from relkit.git.tree import CommitTree
from relkit.model.repository import Repository
from relkit.pins.parse.references import Action
from relkit.services.github.api import Api
from relkit.system import console
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.parallel import parallel_map
from relkit.system.urls import GITHUB, is_secure

Outcome = TypeVar("Outcome")

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")
_TAGS, _BRANCHES, _PEELED = "refs/tags/", "refs/heads/", "^{}"
_VERSION = re.compile(r"[vV]?(?P<numbers>[0-9]{1,18}(\.[0-9]{1,18})*)(?P<suffix>[-+][\w.+-]+)?", re.ASCII)


@dataclass(frozen=True)
class Refs:
    """A repository's branches and tags."""

    commits: Mapping[str, str]
    """By the ref's full name. For an annotated tag, the commit and not the tag's own object."""
    annotated: Mapping[str, str]
    """The commits by their tag objects, which the runner accepts in a commit's place."""

    @classmethod
    def parse(cls, listing: str) -> "Refs":
        """Read what `git ls-remote` prints."""
        rows = (line.partition("\t") for line in listing.split("\n"))
        listed = {name: sha for sha, _, name in rows if name.startswith((_TAGS, _BRANCHES))}
        commits = {
            name: listed.get(name + _PEELED, sha) for name, sha in listed.items() if _PEELED not in name
        }
        return cls(commits, {listed[name]: sha for name, sha in commits.items() if listed[name] != sha})

    def tag(self, name: str) -> str | None:
        """Return the commit of a tag."""
        return self.commits.get(_TAGS + name)

    def branch(self, name: str) -> str | None:
        """Return the commit of a branch."""
        return self.commits.get(_BRANCHES + name)

    def peel(self, sha: str) -> str:
        """Return the commit that a SHA stands for: itself, unless it is an annotated tag's."""
        return self.annotated.get(sha.lower(), sha.lower())

    def meanings(self, ref: str) -> set[str]:
        """Return the commits that a ref may stand for: two where a tag and a branch share its name."""
        return {commit for commit in (self.commits.get(ref), self.tag(ref), self.branch(ref)) if commit}

    def label(self, commit: str, ref: str) -> str | None:
        """Return the most exact version among the commit's tags, or else the branch or tag that led to it."""
        asked = re.sub(f"^({_TAGS}|{_BRANCHES})", "", ref)
        names = (name for name, sha in self.commits.items() if sha == commit)
        tags = (name.removeprefix(_TAGS) for name in names if name.startswith(_TAGS))
        ranked = [(rank, tag) for tag in tags if (rank := _rank_as_label(tag, asked))]
        if ranked:
            return max(ranked)[1]
        if self.meanings(ref):
            return asked
        return None


def names_version(word: str) -> bool:
    """Tell whether a word of a comment is a version, and not just a number or a date."""
    match = _VERSION.fullmatch(word)
    return match is not None and (word[0] in "vV" or "." in match["numbers"])


def _rank_as_label(tag: str, asked: str) -> tuple[bool, int, bool, bool, list[int]] | None:
    """Rank a tag as the label of a pin of the ref `asked`. A tag that is no version has no rank."""
    # In a repository that tags several things, `lint/v1` leads to `lint/v1.2.3` and not to `v9.0.0`.
    family = asked.rstrip("0123456789.")
    if family == asked or _VERSION.fullmatch(asked):
        family = ""
    match = _VERSION.fullmatch(tag.removeprefix(family))
    if not match:
        return None
    numbers = [int(number) for number in match["numbers"].split(".")]
    exactness = min(len(numbers), 3)
    extends_asked = f"{tag}.".startswith(f"{asked}.")
    is_final = not match["suffix"]
    return tag.startswith(family), exactness, extends_asked, is_final, numbers


class ActionRepository:
    """One repository on a server, for one thread at a time. Once a request has failed, no more are sent."""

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
        # By SHA, a server also hands out the commits of forks. So these ask by branch and tag.
        self.history = cache(lambda: self._fetch_history("refs/heads/*:refs/remotes/origin/*"))
        self._lasting_history = cache(lambda: self._fetch_history("HEAD:refs/remotes/origin/default"))
        self.tree = cache(self._fetch_tree)

    def is_only_on_side_branch(self, commit: str) -> bool:
        """Tell whether neither a tag nor the default branch holds a commit, so that it can be lost."""
        refs = self.refs()
        tagged = (sha for name, sha in refs.commits.items() if name.startswith(_TAGS))
        # The usual names of a default branch spare most pins a second request.
        if commit in (refs.branch("main") or refs.branch("master"), *tagged):
            return False
        return commit not in self._lasting_history()

    def _list_refs(self) -> Refs:
        return Refs.parse(self._git("ls-remote", "--tags", "--heads", "--", self.repository.url))

    def _fetch_history(self, branches: str) -> Set[str]:
        """Fetch the commits of its tags, and of the branches that a refspec names."""
        clone = self._empty_clone()
        self._git(*_FETCH, "--filter=tree:0", "origin", branches, "refs/tags/*:refs/tags/*", clone=clone)
        return frozenset(self._git("rev-list", "--remotes", "--tags", clone=clone).split())

    def _fetch_tree(self, commit: str) -> CommitTree:
        """Fetch a commit's names. Each file is fetched when it is read."""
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


class ActionServer:
    """The server that actions come from, which asks each repository once, in any letter case."""

    def __init__(self, scratch: Path) -> None:
        self._url = (os.environ.get("GITHUB_SERVER_URL") or GITHUB).rstrip("/")
        if not (is_secure(self._url) or self._url.startswith("file://") or Path(self._url).is_absolute()):
            raise UsageError("GITHUB_SERVER_URL should be HTTPS, HTTP on loopback, or a folder's full path")
        self._scratch = scratch
        self._repositories: dict[str, ActionRepository] = {}

    def _repository(self, action: Action) -> ActionRepository:
        key = action.repository.lower()
        if key not in self._repositories:
            console.say(f"Asking {action.repository}")
            self._repositories[key] = ActionRepository(
                Repository(self._url, action.repository), self._scratch
            )
        return self._repositories[key]

    def ask(
        self, question: Callable[[ActionRepository, Action], Outcome], actions: Iterable[Action]
    ) -> dict[Action, Outcome]:
        """Put the question for each action to its repository. The repositories are asked in parallel."""
        by_repository: dict[ActionRepository, list[Action]] = {}
        for action in dict.fromkeys(actions):
            by_repository.setdefault(self._repository(action), []).append(action)

        def ask_one(repository: ActionRepository) -> dict[Action, Outcome]:
            return {action: question(repository, action) for action in by_repository[repository]}

        outcomes: dict[Action, Outcome] = {}
        for found in parallel_map(ask_one, by_repository):
            outcomes |= found
        return outcomes


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder for the clones of one run."""
    with tempfile.TemporaryDirectory(prefix="relkit-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
