"""What git and the host say of a project: its address, visibility, tags and ignored files."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from relkit import git
from relkit.init.projects.draft import IgnoreRule
from relkit.init.published import PublishedRelease
from relkit.model.placeholders import fill
from relkit.model.repository import Repository
from relkit.model.version import Version, version_in_tag
from relkit.services.github.api import Api
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.urls import GITHUB
from relkit.workflows.source import origin_address, web_address

GITIGNORE_LIMIT = 16 * MIB

DEFAULT_TAG = "v{version}"
# The first of each is for a project with no tags yet.
_TAGS_AT_THE_TOP = (DEFAULT_TAG, "{version}", "release-{version}", "release/{version}", "release-v{version}")
_NAMED_TAGS = tuple(f"{{name}}{joint}{{version}}" for joint in ("/v", "/", "-v", "-", "@"))


class _Visibility(BaseModel):
    private: bool
    visibility: str = "public"


def find_repository(root: Path, given: str | None, in_manifest: str) -> Repository:
    """Return where a project lives. git's remote comes before the manifest, which a fork leaves stale."""
    if given is not None:
        if repository := _parse_repository(given):
            return repository
        raise UsageError("--repository should be an address such as https://github.com/acme/hello")
    if repository := _parse_repository(origin_address(root)) or _parse_repository(in_manifest):
        return repository
    raise UsageError(
        "neither git's `origin` nor the project's files say where it lives; "
        "pass --repository https://github.com/OWNER/REPO"
    )


def _parse_repository(address: str) -> Repository | None:
    try:
        return Repository.parse(web_address(address) or "")
    except ValueError:
        return None


def ask_github(repository: Repository, *, for_release: bool) -> tuple[bool, PublishedRelease | None]:
    """Return whether GitHub shows a repository as public, and its latest release."""
    if repository.server not in (GITHUB, home_server()):
        return False, None
    try:
        found = Api.of(repository).find("", _Visibility)
        if found is None:
            return False, None
        release = PublishedRelease.latest_of(repository) if for_release else None
    except IncompleteError as error:
        raise IncompleteError(
            f"cannot tell whether {repository.url} is public, and what it has released: {error}\n"
            "Pass --public or --private, and GitHub is not asked."
        ) from error
    return not found.private and found.visibility == "public", release


def tag_spelling(root: Path, name: str, *, is_member: bool) -> str | None:
    """Return how the newest release's tag is spelt, or None if that is the default.

    A tag of another spelling would start no release.
    """
    spellings = list(_NAMED_TAGS)
    if not is_member:
        repository = (web_address(origin_address(root)) or name).rpartition("/")[2]
        spellings = [
            *_TAGS_AT_THE_TOP,
            *spellings,
            *(fill(named, {"name": repository}) for named in spellings),
        ]
    found = [
        (not version.is_prerelease, time, version, spelling)
        for tag, time in _tags(root).items()
        for spelling in dict.fromkeys(spellings)
        if (version := _released_version(tag, fill(spelling, {"name": name})))
    ]
    chosen = spellings[0]
    if found:
        # Where that release was tagged twice, one tag was a slip.
        newest = max(found)[2]
        uses = Counter(spelling for *_, spelling in found)
        of_newest = {spelling for *_, version, spelling in found if version == newest}
        chosen = max((spelling for spelling in spellings if spelling in of_newest), key=uses.__getitem__)
    if chosen == DEFAULT_TAG:
        return None
    return chosen


def has_releases(root: Path, pattern: str) -> bool:
    """Tell whether a tag of this spelling names a version."""
    return any(_released_version(tag, pattern) for tag in _tags(root))


def unreleased_version(root: Path, pattern: str, stated: Version | None) -> Version:
    """Return the stated version or, if the tags have got that far, the one after theirs."""
    released = (_released_version(tag, pattern) for tag in _tags(root))
    last = max(filter(None, released), default=None)
    if last is None or (stated and stated > last):
        return stated or Version.parse("0.1.0")
    numbers = list(last.numbers)
    if not last.is_prerelease:
        numbers[-1] += 1
    return Version.parse(".".join(map(str, numbers)))


def _tags(root: Path) -> dict[str, int]:
    """Return each tag with the time at which it was made."""
    if git.work_tree(root) is None:
        return {}
    listed = git.git(
        "for-each-ref", "--format=%(refname:strip=2) 0%(creatordate:unix)", "refs/tags", cwd=root
    )
    return {tag: int(time) for tag, time in (line.rsplit(" ", 1) for line in listed.splitlines())}


def _released_version(tag: str, pattern: str) -> Version | None:
    version = version_in_tag(tag, pattern)
    # A number with no dot is a floating tag or a date.
    if version and len(version.numbers) > 1:
        return version
    return None


def plan_gitignores(rules: Iterable[IgnoreRule]) -> dict[Path, bytes]:
    """Return the new bytes of each .gitignore that lacks one of the rules. All that it holds stays."""
    missing: dict[Path, list[bytes]] = {}
    for rule in rules:
        if _is_needed(rule):
            missing.setdefault(rule.folder / ".gitignore", []).append(rule.pattern.encode())
    planned = {}
    for path, patterns in missing.items():
        data = _read_gitignore(path)
        new_lines = [pattern for pattern in patterns if pattern not in data.splitlines()]
        if not new_lines:
            continue
        line_end = b"\r\n" if b"\r\n" in data else b"\n"
        if data and not data.endswith(b"\n"):
            data += line_end
        planned[path] = data + line_end.join(new_lines) + line_end
    return planned


def _is_needed(rule: IgnoreRule) -> bool:
    """Tell whether a folder is neither ignored already, nor one that the project keeps its own files in."""
    if git.work_tree(rule.folder) is None:
        return True
    example = rule.pattern.lstrip("/").replace("*", "any")
    if git.git("ls-files", "--", example, cwd=rule.folder):
        return False
    # The user's global rules will not be there in CI.
    without_global_rules = ("-c", f"core.excludesFile={os.devnull}")
    return git.run_git(*without_global_rules, "check-ignore", "--", example, cwd=rule.folder).code != 0


def _read_gitignore(path: Path) -> bytes:
    if path.is_symlink():
        raise UsageError(f"{path} is a link, which git does not follow; make it a file")
    if not path.exists():
        return b""
    data = read_bytes(path, GITIGNORE_LIMIT)
    if b"\0" in data:
        raise UsageError(f"{path} is not text that git can read; save the file as UTF-8")
    return data
