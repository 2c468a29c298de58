"""Which version and commit the work tree is a release of, from the command line, tags and version files."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relkit import git
from relkit.config.load import Workspace
from relkit.config.project import Project
from relkit.model.version import Version, version_in_tag
from relkit.system.errors import InputError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import decode_text, parse_json, parse_toml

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
        return datetime.fromtimestamp(self.timestamp, UTC).date().isoformat()

    @property
    def placeholders(self) -> dict[str, str]:
        """The values of the placeholders that do not depend on a target."""
        values = {"name": self.name, "tag": self.tag, "commit": self.commit, "date": self.date}
        return values | {"version": str(self.version)}


def current_revision(workspace: Workspace, requested: str | None) -> Revision:
    """Describe HEAD as a release of the requested version, or else of the one that the project states."""
    root, project = workspace.root, workspace.config.project
    commit = git.work_tree(root) and git.resolve_commit("HEAD", root)
    if not commit:
        raise UsageError(
            f"a release is made from a git commit, and {root} has none; commit the project first"
        )
    version = _stated_version(workspace) if requested is None else Version.parse(requested)
    timestamp = git.git("log", "-1", "--no-show-signature", "--format=%ct", commit, "--", cwd=root)
    return Revision(project.name, version, project.tag_for(version), commit, int(timestamp))


def _stated_version(workspace: Workspace) -> Version:
    project = workspace.config.project
    tagged = _best_version(_tag_of_ci_run(), project) or _best_version(_tags_at_head(workspace.root), project)
    in_file = None
    if project.version_file:
        in_file = read_version_file(workspace.root / project.version_file)
    if tagged and in_file and tagged != in_file:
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


def _tags_at_head(root: Path) -> list[str]:
    return git.git("tag", "--no-column", "--points-at", "HEAD", cwd=root).splitlines()


def _best_version(tags: list[str], project: Project) -> Version | None:
    versions = [version for tag in tags if (version := version_in_tag(tag, project.tag_pattern))]
    if versions:
        # The longer spelling wins, so that a floating v1 does not stand for v1.0.0.
        return max(versions, key=lambda version: (not version.is_prerelease, version, len(version.text)))
    # A tag that was meant as a version, but is none, must not be passed over in silence.
    before, _, after = project.tag_pattern.partition("{version}")
    for tag in tags:
        if match := re.fullmatch(f"{re.escape(before)}([0-9].*){re.escape(after)}", tag):
            try:
                Version.parse(match[1])
            except UsageError as error:
                raise UsageError(f"the tag {tag}: {error}") from error
    return None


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
