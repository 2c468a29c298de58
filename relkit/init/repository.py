"""What git and the host say of a project: its address, visibility, tags and ignored files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from relkit import git
from relkit.config.ci import is_git_source
from relkit.init.projects.draft import IgnoreRule
from relkit.model.placeholders import fill
from relkit.model.repository import Repository
from relkit.model.version import Version, version_in_tag
from relkit.pins.remote import Refs
from relkit.services.github.api import Api
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.urls import GITHUB
from relkit.workflows.source import installed_source, origin_address, web_address

GITIGNORE_LIMIT = 16 * MIB

_DEFAULT_TAG = "v{version}"
# The first of each is for a project with no tags yet.
_TAGS_AT_THE_TOP = (_DEFAULT_TAG, "{version}")
_TAGS_OF_A_MEMBER = tuple(f"{{name}}{joint}{{version}}" for joint in ("/v", "/", "-v", "-", "@"))
_SOURCE = re.compile(r"(?P<address>(\w[\w+]*://[^/]*|[\w.-]+@[\w.-]+:)?[^@]+)(@(?P<ref>[^@]+))?")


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


def is_public(repository: Repository) -> bool:
    """Ask GitHub whether a repository is public. One that it does not show, or that is elsewhere, is not."""
    if repository.server not in (GITHUB, home_server()):
        return False
    try:
        found = Api.of(repository).find("", _Visibility)
    except IncompleteError as error:
        raise IncompleteError(
            f"cannot tell whether {repository.url} is public: {error}\nPass --public or --private."
        ) from error
    return found is not None and not found.private and found.visibility == "public"


def relkit_source(given: str | None) -> str:
    """Return where the workflows get relkit, as URL@COMMIT. The default is where this one came from."""
    if given is not None:
        return _resolve_source(given)
    if source := installed_source():
        return source
    raise UsageError(
        "this relkit was not installed from a pushed git commit, so CI could not get it; "
        "pass --relkit-source with the git URL of relkit, or of your copy of it, as URL or URL@REF"
    )


def _resolve_source(given: str) -> str:
    parts = _SOURCE.fullmatch(given)
    if parts is None or not is_git_source(url := _source_url(parts["address"])):
        raise UsageError("--relkit-source should be an HTTPS git URL, as URL or URL@REF")
    ref = parts["ref"] or "HEAD"
    if re.fullmatch("[0-9a-fA-F]{40}", ref):
        return f"{url}@{ref.lower()}"
    listed = git.git("ls-remote", "--", url)
    if ref == "HEAD":
        commits = {line.split()[0] for line in listed.splitlines() if line.endswith("\tHEAD")}
    else:
        commits = Refs.parse(listed).meanings(ref)
    if len(commits) != 1:
        raise UsageError(f"--relkit-source: {ref} is not one branch or tag of {url}; give a full commit")
    return f"{url}@{commits.pop()}"


def _source_url(address: str) -> str:
    if Path(address, ".git").exists():
        return Path(address).resolve().as_uri()
    return web_address(address) or address.removeprefix("git+")


def tag_spelling(root: Path, name: str, *, is_member: bool) -> str | None:
    """Return the spelling of the newest release's tag, or None if that is the default.

    A tag of another spelling would start no release.
    """
    spellings = _TAGS_OF_A_MEMBER if is_member else _TAGS_AT_THE_TOP
    used = (
        spelling
        for tag in _tags_newest_first(root)
        for spelling in spellings
        if _released_version(tag, fill(spelling, {"name": name}))
    )
    newest = next(used, spellings[0])
    if newest == _DEFAULT_TAG:
        return None
    return newest


def unreleased_version(root: Path, pattern: str, stated: Version | None) -> Version:
    """Return the stated version or, if the tags have got that far, the one after theirs."""
    released = (_released_version(tag, pattern) for tag in _tags_newest_first(root))
    last = max(filter(None, released), default=None)
    if last is None or (stated and stated > last):
        return stated or Version.parse("0.1.0")
    numbers = list(last.order.release)
    if not last.is_prerelease:
        numbers[-1] += 1
    return Version.parse(".".join(map(str, numbers)))


def _tags_newest_first(root: Path) -> list[str]:
    if git.work_tree(root) is None:
        return []
    return git.git("tag", "--no-column", "--sort=-creatordate", cwd=root).splitlines()


def _released_version(tag: str, pattern: str) -> Version | None:
    version = version_in_tag(tag, pattern)
    # A number with no dot is a floating tag or a date.
    if version and len(version.order.release) > 1:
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
