"""Checks the pins of files on disk, or of a release's workflows at the commit that it was built from."""

import os
import posixpath
import re
import signal
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from relkit import git
from relkit.git.tree import CommitTree, Tree
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.pins.check.judge import CHECK, Exceptions
from relkit.pins.check.scan import scan
from relkit.pins.check.selection import select_files
from relkit.pins.parse.references import WORKFLOWS, RunnerFile, is_yaml
from relkit.system.errors import IncompleteError
from relkit.system.parallel import cores

if TYPE_CHECKING:
    from relkit.config.pins import PinPolicy

# Fewer files than this take less time than a process needs to start.
SMALLEST_BATCH = 250

_ResultsByFile = dict[RunnerFile, list[Result]]

_LOCK = f"{WORKFLOWS}/actions.lock"
_NOT_ASKED_ONLINE = (
    "whether each pinned commit is its repository's own, its version comment is true, "
    "and what it uses in turn is pinned (--online)"
)
_NOT_ASKED_LOCK = f"{_LOCK}, a preview of GitHub's; a tag that it locks still counts as unpinned"
_NOT_ASKED_CALLS = "the local actions and workflows that the named files call (--follow)"


def check_workflows(paths: Sequence[Path], *, online: bool = False, follows_calls: bool = False) -> Report:
    """Check repositories, folders or files, each under its repository's own [pins].

    No path means the repository around the current folder. A file is checked alone, unless `follows_calls`.
    """
    report = Report()
    for selected in select_files(paths):
        report += Report((*selected.empty_folders, *selected.never_run))
        report += _check_tree(
            selected.tree,
            selected.files,
            selected.exceptions,
            online=online,
            follows_calls=follows_calls or selected.follows_calls,
            prefix=selected.prefix,
        )
    return report


def has_workflows() -> bool:
    """Tell whether the repository around the current folder has a workflow or an action."""
    return any(selected.files for selected in select_files([]))


def check_at_commit(
    source: Path | Repository, commit: str, workflow: str | None, policy: "PinPolicy", *, online: bool = False
) -> Report:
    """Check `workflow`, or every workflow, at a commit, with all that it calls locally.

    `source` is a clone or a repository to fetch from. A relkit.toml at the commit has no say.
    """
    try:
        if not re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
            raise IncompleteError("the release names no full commit SHA")
        if isinstance(source, Repository):
            from relkit.pins.remote import ActionRepository, scratch_folder

            read_from = source.url
            with scratch_folder() as scratch:
                tree = ActionRepository(source, scratch).tree(commit)
                report = _check_commit(tree, workflow, policy.ignore, online)
        else:
            read_from = str(source)
            report = _check_commit(_tree_in_clone(source, commit, online), workflow, policy.ignore, online)
    except IncompleteError as error:
        return Report((Result(CHECK, Status.UNCHECKED, workflow or WORKFLOWS, str(error)),))
    return report + Report(facts={"attested_workflows": {"commit": commit, "read_from": read_from}})


def _tree_in_clone(clone: Path, commit: str, online: bool) -> CommitTree:
    if not clone.is_dir():
        raise IncompleteError(f"{clone} is not a folder; name a clone of the project")
    env = {}
    if not online:
        env["GIT_ALLOW_PROTOCOL"] = "none"  # A partial clone would fetch what it lacks.
    found = git.run_git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", cwd=clone, env=env)
    if found.code != 0:
        cause = found.output and f" ({found.output})"
        raise IncompleteError(f"{clone} lacks commit {commit}{cause}; run `git fetch origin {commit}` there")
    return CommitTree(clone, commit, env)


def _check_commit(tree: CommitTree, workflow: str | None, exceptions: Exceptions, online: bool) -> Report:
    if workflow is None:
        names = sorted(name for name in tree.names if posixpath.dirname(name) == WORKFLOWS and is_yaml(name))
        if not names:
            raise IncompleteError(f"commit {tree.commit} has no workflow")
    elif workflow in tree.names:
        names = [workflow]
    else:
        raise IncompleteError(f"commit {tree.commit} has no such workflow")
    report = _check_tree(tree, [RunnerFile(name) for name in names], exceptions, online=online)
    at_commit = f"at commit {tree.commit[:12]}"
    results = (replace(result, detail=f"{at_commit}: {result.detail}") for result in report.results)
    return replace(report, results=tuple(results))


def _check_tree(
    tree: Tree,
    files: Sequence[RunnerFile],
    exceptions: Exceptions,
    *,
    online: bool,
    follows_calls: bool = True,
    prefix: str = "",
) -> Report:
    not_asked = []
    if online:
        from relkit.pins.check.online import check_online

        scanned = list(scan(tree, files, exceptions, follows_calls=follows_calls))
        results = list(check_online(scanned, exceptions, prefix))
    else:
        not_asked.append(_NOT_ASKED_ONLINE)
        results = _in_batches(partial(_check_offline, tree, exceptions, follows_calls, prefix), files)
    if not follows_calls:
        not_asked.append(_NOT_ASKED_CALLS)
    elif _LOCK in tree.names:
        not_asked.append(_NOT_ASKED_LOCK)
    return Report(tuple(results), tuple(not_asked))


def _check_offline(
    tree: Tree, exceptions: Exceptions, follows_calls: bool, prefix: str, files: Sequence[RunnerFile]
) -> _ResultsByFile:
    scanned_files = scan(tree, files, exceptions, follows_calls=follows_calls)
    return {scanned.file: scanned.results(prefix) for scanned in scanned_files}


def _in_batches(
    check: Callable[[Sequence[RunnerFile]], _ResultsByFile], files: Sequence[RunnerFile]
) -> list[Result]:
    """Return the results of `files` in their order, then those of the files that they lead to.

    Many files are shared among processes, since parsing YAML holds the interpreter's lock.
    """
    count = min(cores(), len(files) // SMALLEST_BATCH)
    by_file: _ResultsByFile = {}
    if count < 2:
        by_file = check(files)
    else:
        from concurrent.futures import ProcessPoolExecutor

        here = Path.cwd()
        # A new Python imports from the folder that it starts in, which may be a stranger's checkout.
        standard_library = Path(os.__file__).parent
        with chdir(standard_library), ProcessPoolExecutor(count, None, _start_worker, (here,)) as pool:
            for batch in pool.map(check, (files[start::count] for start in range(count))):
                by_file |= batch
    return [result for file in (*files, *sorted(by_file.keys() - files)) for result in by_file[file]]


def _start_worker(folder: Path) -> None:
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
