"""What a repository's tags say of the releases before relkit."""

from pathlib import Path

from relkit import git
from relkit.model.placeholders import fill
from relkit.model.version import Version, version_in_tag

_DEFAULT = "v{version}"
# The first of each is for a project with no tags yet.
_AT_THE_TOP = (_DEFAULT, "{version}")
_OF_A_MEMBER = tuple(f"{{name}}{joint}{{version}}" for joint in ("/v", "/", "-v", "-", "@"))


def tag_spelling(root: Path, name: str, *, is_member: bool) -> str | None:
    """That of the newest release, since a tag of another spelling starts nothing. None is the default."""
    spellings = _OF_A_MEMBER if is_member else _AT_THE_TOP
    used = (each for tag in _tags(root) for each in spellings if _release(tag, fill(each, {"name": name})))
    spelling = next(used, spellings[0])
    return None if spelling == _DEFAULT else spelling


def unreleased_version(root: Path, pattern: str, stated: Version | None) -> Version:
    """The stated version, unless the tags have got that far: it would be refused, or pass for a backport."""
    last = max(filter(None, (_release(tag, pattern) for tag in _tags(root))), default=None)
    if last is None or (stated and stated > last):
        return stated or Version.parse("0.1.0")
    *leading, patch = last.order.release
    return Version.parse(".".join(map(str, [*leading, patch + (not last.is_prerelease)])))


def _tags(root: Path) -> list[str]:
    """Newest first."""
    if git.work_tree(root) is None:
        return []
    return git.git("tag", "--no-column", "--sort=-creatordate", cwd=root).splitlines()


def _release(tag: str, pattern: str) -> Version | None:
    """A number with no dot is a floating tag or a date."""
    version = version_in_tag(tag, pattern)
    return version if version and len(version.order.release) > 1 else None
