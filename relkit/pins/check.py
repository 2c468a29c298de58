"""`relkit verify --workflows`: the pins of repositories and files on disk."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relkit.git.tree import Tree
from relkit.model.report import Report, Result, Status
from relkit.pins.batches import ByFile, in_batches
from relkit.pins.judge import CHECK, Exceptions
from relkit.pins.selection import Selection, select
from relkit.pins.survey import survey
from relkit.pins.trees import WORKFLOWS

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
