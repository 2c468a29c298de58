"""The pins of a release's workflows, as they were at the commit that it was built from."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path

from relkit import git
from relkit.config.pins import PinPolicy
from relkit.git.tree import CommitTree
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.pins.check import check_tree
from relkit.pins.judge import CHECK
from relkit.pins.trees import WORKFLOWS, is_yaml
from relkit.system.errors import IncompleteError


def check_at_commit(
    source: Path | Repository, commit: str, workflow: str | None, policy: PinPolicy, *, online: bool = False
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
                report = _check(Remote(source, scratch).tree(commit), workflow, policy, online)
        else:
            report = _check(_in_clone(source, commit, online), workflow, policy, online)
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


def _check(tree: CommitTree, workflow: str | None, policy: PinPolicy, online: bool) -> Report:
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
