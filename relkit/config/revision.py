"""Which version and commit the work tree is a release of."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace
from relkit.config.project import Project
from relkit.config.version_file import read_version_file
from relkit.model.version import Version, version_in_tag
from relkit.system.errors import UsageError


@dataclass(frozen=True)
class Revision:
    name: str
    version: Version
    tag: str
    commit: str
    timestamp: int
    dirty: bool
    """Whether a file that git tracks differs from the commit."""

    @property
    def date(self) -> str:
        return datetime.fromtimestamp(self.timestamp, UTC).date().isoformat()

    @property
    def placeholders(self) -> dict[str, str]:
        values = {"name": self.name, "tag": self.tag, "commit": self.commit, "date": self.date}
        return values | {"version": str(self.version)}


def current_revision(workspace: Workspace, requested: str | None) -> Revision:
    root, project = workspace.root, workspace.config.project
    commit = git.resolve_commit("HEAD", root) if git.work_tree(root) else None
    if commit is None:
        raise UsageError(
            f"a release is made from a git commit, and {root} has none; commit the project first"
        )
    version = Version.parse(requested) if requested is not None else _stated_version(workspace)
    timestamp = git.git("log", "-1", "--no-show-signature", "--format=%ct", commit, "--", cwd=root)
    changes = git.git("status", "--porcelain", "--untracked-files=no", cwd=root)
    return Revision(project.name, version, project.tag_for(version), commit, int(timestamp), bool(changes))


def _stated_version(workspace: Workspace) -> Version:
    project = workspace.config.project
    tagged = _best_version(_tag_of_ci_run(), project) or _best_version(_tags_at_head(workspace.root), project)
    in_file = read_version_file(workspace.root / project.version_file) if project.version_file else None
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
    tag = ref.removeprefix("refs/tags/") if ref.startswith("refs/tags/") else os.environ.get("CI_COMMIT_TAG")
    return [tag] if tag else []


def _tags_at_head(root: Path) -> list[str]:
    return git.git("tag", "--no-column", "--points-at", "HEAD", cwd=root).splitlines()


def _best_version(tags: list[str], project: Project) -> Version | None:
    versions = [version for tag in tags if (version := version_in_tag(tag, project.tag_pattern))]
    if versions:
        # The longer spelling wins, so that a floating v1 does not stand for v1.0.0.
        return max(versions, key=lambda version: (not version.is_prerelease, version, len(version.text)))
    before, _, after = project.tag_pattern.partition("{version}")
    for tag in tags:
        if match := re.fullmatch(f"{re.escape(before)}([0-9].*){re.escape(after)}", tag):
            try:
                Version.parse(match[1])
            except UsageError as error:
                raise UsageError(f"the tag {tag}: {error}") from error
    return None
