"""Which version and commit the work tree is a release of, from the command line, tags and version files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relkit import git
from relkit.config.load import Workspace
from relkit.config.project import Project
from relkit.model.placeholders import fill, placeholders_in, require_known
from relkit.model.version import Version, version_in_tag
from relkit.system.errors import InputError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import decode_text, parse_json, parse_toml

VERSION_PLACEHOLDERS = ("next", "day", "time", "count", "shortcommit")

_SHORT_COMMIT = 7
# A lone number this large is a date or a build's number, not a major version.
_LOWEST_SERIAL = 1000
_VERSION_FILE_LIMIT = 4 * MIB
_TOML_KEYS = ("package.version", "workspace.package.version", "project.version", "tool.poetry.version")


@dataclass(frozen=True)
class Revision:
    """The version and the commit that are released."""

    name: str
    version: Version
    tag: str
    commit: str
    timestamp: int
    """The commit's time."""

    @property
    def date(self) -> str:
        """The commit's date in UTC, as YYYY-MM-DD."""
        return _in_utc(self.timestamp, "%Y-%m-%d")

    @property
    def placeholders(self) -> dict[str, str]:
        """The values of the placeholders that do not depend on a target."""
        major, minor, patch = (*self.version.numbers, 0, 0)[:3]
        return {
            "name": self.name,
            "version": str(self.version),
            "major": str(major),
            "minor": str(minor),
            "patch": str(patch),
            "tag": self.tag,
            "commit": self.commit,
            "shortcommit": self.commit[:_SHORT_COMMIT],
            "date": self.date,
            "datetime": _in_utc(self.timestamp, "%Y-%m-%dT%H:%M:%SZ"),
            "timestamp": str(self.timestamp),
        }


def _in_utc(timestamp: int, layout: str) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime(layout)


def current_revision(workspace: Workspace, requested: str | None) -> Revision:
    """Describe HEAD as a release of the requested version, or else of the one that the project states."""
    root, project = workspace.root, workspace.config.project
    commit = git.work_tree(root) and git.resolve_commit("HEAD", root)
    if not commit:
        raise UsageError(
            f"a release is made from a git commit, and {root} has none; commit the project first"
        )
    timestamp = int(git.git("log", "-1", "--no-show-signature", "--format=%ct", commit, "--", cwd=root))
    if requested is None:
        version = _stated_version(workspace)
    else:
        version = Version.parse(_fill_version(requested, workspace, commit, timestamp))
    return Revision(project.name, version, project.tag_for(version), commit, timestamp)


def is_floating(version: Version, others: Sequence[Version]) -> bool:
    """Tell whether a tag only follows releases: v1 does, and so does v1.2 on the commit of v1.2.3."""
    if version.fields or version.build:
        return False
    length = len(version.numbers)
    if length == 1 and version.numbers[0] < _LOWEST_SERIAL:
        return True
    longer = [other for other in others if len(other.numbers) > length and not other.is_prerelease]
    return length < 3 and any(other.numbers[:length] == version.numbers for other in longer)


def _fill_version(template: str, workspace: Workspace, commit: str, timestamp: int) -> str:
    """Fill in a version such as {next}-nightly.{time}. Every run on one commit gets the same."""
    try:
        wanted = set(placeholders_in(require_known(template, VERSION_PLACEHOLDERS)))
    except ValueError as error:
        raise UsageError(f"--version: {error}") from error
    root = workspace.root
    if wanted & {"next", "count"} and git.git("rev-parse", "--is-shallow-repository", cwd=root) == "true":
        raise UsageError(
            f"--version {template} needs the whole history and its tags, but this clone is shallow; "
            "run `git fetch --unshallow --tags`"
        )
    values = {
        "day": _in_utc(timestamp, "%Y%m%d"),
        "time": _in_utc(timestamp, "%Y%m%d%H%M%S"),
        "shortcommit": commit[:_SHORT_COMMIT],
    }
    if "count" in wanted:
        values["count"] = git.git("rev-list", "--count", commit, "--", cwd=root)
    if "next" in wanted:
        values["next"] = ".".join(map(str, _next_numbers(workspace)))
    return fill(template, values)


def _next_numbers(workspace: Workspace) -> tuple[int, ...]:
    """Return the version file's numbers if they are not released yet, else those after the last release."""
    project = workspace.config.project
    tagged = _versions_in(_tags(workspace.root), project)
    released = [version for version in tagged if not (version.is_prerelease or is_floating(version, tagged))]
    last = max(released, default=Version.parse("0.0.0"))
    in_file = _version_in_file(workspace)
    if in_file and Version.parse(".".join(map(str, in_file.numbers))) > last:
        return in_file.numbers
    return (*last.numbers[:-1], last.numbers[-1] + 1)


def _version_in_file(workspace: Workspace) -> Version | None:
    if name := workspace.config.project.version_file:
        return read_version_file(workspace.root / name)
    return None


def _stated_version(workspace: Workspace) -> Version:
    project = workspace.config.project
    in_file = _version_in_file(workspace)
    tagged = _tagged_version(workspace, in_file)
    nightly = workspace.config.ci.nightly
    # A nightly's tag runs ahead of the version file.
    if tagged and nightly and nightly.made(tagged):
        return tagged
    if tagged and in_file and tagged.sort_key != in_file.sort_key:
        raise UsageError(
            f"the tag {project.tag_for(tagged)} and {project.version_file}, which says {in_file}, disagree; "
            "change one of them"
        )
    version = tagged or in_file
    if version is None:
        example = project.tag_for(Version.parse("1.0.0"))
        raise UsageError(
            f"there is no version: pass --version, tag this commit (git tag {example}), "
            "or set project.version-file"
        )
    return version


def _tag_of_ci_run() -> list[str]:
    ref = os.environ.get("GITHUB_REF", "")
    if ref.startswith("refs/tags/"):
        return [ref.removeprefix("refs/tags/")]
    if gitlab_tag := os.environ.get("CI_COMMIT_TAG"):
        return [gitlab_tag]
    return []


def _tags(root: Path, *options: str) -> list[str]:
    return git.git("tag", "--no-column", *options, cwd=root).splitlines()


def _versions_in(tags: Sequence[str], project: Project) -> list[Version]:
    return [version for tag in tags if (version := version_in_tag(tag, project.tag_pattern))]


def _tagged_version(workspace: Workspace, in_file: Version | None) -> Version | None:
    """Return the version of the CI run's tag, or else the best one among the tags at HEAD."""
    project = workspace.config.project
    tags_at_head = _tags(workspace.root, "--points-at", "HEAD")
    at_head = _versions_in(tags_at_head, project)

    def is_release(version: Version) -> bool:
        is_stated = in_file is not None and in_file.text == version.text
        return is_stated or not is_floating(version, at_head)

    for version in _versions_in(_tag_of_ci_run(), project):
        if not is_release(version):
            raise UsageError(
                f"{project.tag_for(version)} is a floating tag, and starts no release; "
                f"if it is meant as one, pass --version {version}"
            )
        return version
    _refuse_unclear_tags(_tag_of_ci_run(), project)
    releases = list(filter(is_release, at_head))
    if not releases:
        _refuse_unclear_tags(tags_at_head, project)
        return None
    return max(releases, key=lambda version: (not version.is_prerelease, version.sort_key, len(version.text)))


def _refuse_unclear_tags(tags: Sequence[str], project: Project) -> None:
    """Refuse a tag that was meant as a version but is none, rather than pass it over in silence."""
    before, _, after = project.tag_pattern.partition("{version}")
    for tag in tags:
        if match := re.fullmatch(f"{re.escape(before)}([0-9].*){re.escape(after)}", tag):
            try:
                Version.parse(match[1])
            except UsageError as error:
                raise UsageError(f"the tag {tag}: {error}") from error


def read_version_file(path: Path) -> Version:
    """Read the version from Cargo.toml, pyproject.toml, package.json, or a file that holds it alone."""
    stated = _stated_in(path)
    if not isinstance(stated, str):
        raise InputError(f"{path} states no version; add one there, or take project.version-file away")
    try:
        return Version.parse(stated)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from error


def _stated_in(path: Path) -> object:
    if path.suffix.lower() == ".json":
        return _value_at(parse_json(read_bytes(path, _VERSION_FILE_LIMIT), str(path)), "version")
    if path.suffix.lower() != ".toml":
        return decode_text(read_bytes(path, _VERSION_FILE_LIMIT), str(path)).strip()[:100] or None
    document = _read_toml(path)
    if _value_at(document, "package.version.workspace"):
        return _value_at(_cargo_workspace_above(path), "workspace.package.version")
    for key in _TOML_KEYS:
        if value := _value_at(document, key):
            return value
    return None


def _cargo_workspace_above(path: Path) -> dict[str, Any] | None:
    for folder in path.parents:
        if (folder / "Cargo.toml").is_file():
            manifest = _read_toml(folder / "Cargo.toml")
            if "workspace" in manifest:
                return manifest
    return None


def _read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_bytes(path, _VERSION_FILE_LIMIT), str(path))


def _value_at(document: object, dotted_key: str) -> object:
    for key in dotted_key.split("."):
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document
