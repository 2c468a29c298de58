"""`relkit verify --workflows`: the pins of repositories and files on disk."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from relkit import git
from relkit.git.tree import CommitTree, Tree
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.pins.batches import ByFile, in_batches
from relkit.pins.judge import CHECK, Exceptions
from relkit.pins.selection import Selection, select
from relkit.pins.survey import survey
from relkit.pins.trees import WORKFLOWS, is_yaml
from relkit.system.errors import IncompleteError

if TYPE_CHECKING:
    from relkit.config.pins import PinPolicy

_ONLINE = (
    "whether each pinned commit is its repository's own, its version comment is true, "
    "and what it uses in turn is pinned (--online)"
)
_LOCK = f"{WORKFLOWS}/actions.lock"
_LOCK_NOTE = f"{_LOCK}, a preview of GitHub's; a tag that it locks still counts as unpinned"
_LOCAL_CALLS = "the local actions and workflows that the named files call (name the repository instead)"


def check_workflows(paths: Sequence[Path], *, online: bool = False) -> Report:
    """No path means the repository around the current folder. Each repository's own [pins] applies."""
    return sum((_check(selection, online) for selection in select(paths)), Report())


def check_tree(
    tree: Tree,
    files: Sequence[str],
    exceptions: Exceptions,
    *,
    online: bool,
    follow: bool = True,
    prefix: str = "",
) -> Report:
    not_asked = (_LOCAL_CALLS,) if not follow else (_LOCK_NOTE,) if _LOCK in tree.names else ()
    if not online:
        work = partial(_check_offline, tree, exceptions=exceptions, follow=follow, prefix=prefix)
        return Report(tuple(in_batches(work, files)), (_ONLINE, *not_asked))
    from relkit.pins.online import check_online

    findings = list(survey(tree, files, exceptions, follow=follow, with_comments=True))
    return Report(tuple(check_online(findings, exceptions, prefix)), not_asked)


def nothing_found(place: str) -> Result:
    return Result(CHECK, Status.UNCHECKED, place, f"found no workflow in {WORKFLOWS}, and no action.yml")


def _check(selection: Selection, online: bool) -> Report:
    empty = Report(tuple(nothing_found(str(folder)) for folder in selection.empty_folders))
    return empty + check_tree(
        selection.tree,
        selection.files,
        selection.exceptions,
        online=online,
        follow=not selection.only_named_files,
        prefix=selection.prefix,
    )


def _check_offline(
    tree: Tree, files: Sequence[str], *, exceptions: Exceptions, follow: bool, prefix: str
) -> ByFile:
    by_file: ByFile = {}
    for finding in survey(tree, files, exceptions, follow=follow):
        by_file.setdefault(finding.file, []).append(finding.as_result(prefix))
    return by_file


def has_workflows() -> bool:
    """Tell whether the repository around the current folder has a workflow or an action."""
    return any(selection.files for selection in select([]))


def check_at_commit(
    source: Path | Repository, commit: str, workflow: str | None, policy: "PinPolicy", *, online: bool = False
) -> Report:
    """Checks `workflow`, or every workflow, with all that it calls locally.

    `source` is a clone or a repository to fetch from. A relkit.toml at the commit has no say.
    """
    place = source.url if isinstance(source, Repository) else str(source)
    try:
        if not re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
            raise IncompleteError("the release names no full commit SHA")
        if isinstance(source, Repository):
            from relkit.pins.remote import Remote, scratch_folder

            with scratch_folder() as scratch:
                report = _check_commit(Remote(source, scratch).tree(commit), workflow, policy, online)
        else:
            report = _check_commit(_in_clone(source, commit, online), workflow, policy, online)
    except IncompleteError as error:
        return Report((Result(CHECK, Status.UNCHECKED, workflow or WORKFLOWS, str(error)),))
    return report + Report(facts={"attested_workflows": {"commit": commit, "read_from": place}})


def _in_clone(clone: Path, commit: str, online: bool) -> CommitTree:
    if not clone.is_dir():
        raise IncompleteError(f"{clone} is not a folder; name a clone of the project")
    # A partial clone would fetch what it lacks.
    env = {} if online else {"GIT_ALLOW_PROTOCOL": "none"}
    found = git.run_git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", cwd=clone, env=env)
    if found.code != 0:
        said = f" ({found.output})" if found.output else ""
        raise IncompleteError(f"{clone} lacks commit {commit}{said}; run `git fetch origin {commit}` there")
    return CommitTree(clone, commit, env)


def _check_commit(tree: CommitTree, workflow: str | None, policy: "PinPolicy", online: bool) -> Report:
    if workflow is None:
        files = sorted(file for file in tree.names if posixpath.dirname(file) == WORKFLOWS and is_yaml(file))
    else:
        files = [workflow] if workflow in tree.names else []
    if not files:
        raise IncompleteError(f"commit {tree.commit} has no {'such ' if workflow else ''}workflow")
    report = check_tree(tree, files, policy.ignore, online=online)
    return Report(tuple(_dated(result, tree.commit) for result in report.results), report.not_asked)


def _dated(result: Result, commit: str) -> Result:
    return replace(result, detail=f"at commit {commit[:12]}: {result.detail}")
