"""Which files the paths on a command line stand for, and which exceptions apply to them."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit import git
from relkit.config.location import find_config
from relkit.git.tree import DiskTree
from relkit.model.report import Result, Status
from relkit.pins.check.judge import CHECK, Exceptions, PinVerdict
from relkit.pins.parse.references import (
    WORKFLOWS,
    RunnerFile,
    is_action_file,
    is_named_like_dockerfile,
    is_yaml,
)
from relkit.system.errors import UsageError
from relkit.system.files import absolute

_NEVER_RUN = PinVerdict(
    Status.IGNORED, "GitHub runs workflows only from the top of a repository; to check this one, name it"
)


@dataclass(frozen=True)
class SelectedFiles:
    """The chosen files of one repository."""

    tree: DiskTree
    exceptions: Exceptions
    files: tuple[RunnerFile, ...]
    empty_folders: tuple[Result, ...]
    """An `unchecked` for each folder that holds nothing to check."""
    never_run: tuple[Result, ...]
    """An `ignored` for each workflow in a .github below the top."""
    follows_calls: bool
    """False where only files were named: those are read without the actions that they call."""
    prefix: str
    """Goes before each file's name, to tell several repositories apart."""


def select_files(paths: Sequence[Path]) -> list[SelectedFiles]:
    """Group the paths by repository. No path means the repository around the current folder."""
    by_root: dict[Path, list[Path]] = {}
    for path in paths or [git.work_tree(Path.cwd()) or Path.cwd()]:
        real = _resolve_folders(path)
        by_root.setdefault(_find_root(real), []).append(real)
    if len(by_root) == 1:
        return [_select_in(root, own_paths, "") for root, own_paths in by_root.items()]
    return [_select_in(root, own_paths, _prefix(root)) for root, own_paths in by_root.items()]


def _resolve_folders(path: Path) -> Path:
    """Follow the links among a path's folders, but refuse one that leaves its repository."""
    if not path.exists():
        raise UsageError(f"{path} does not exist; name a repository, a workflow or an action.yml")
    if not path.is_dir():
        return _resolve_folders(path.parent) / path.name
    DiskTree().require_within_repository(absolute(path))
    return path.resolve()


def _find_root(path: Path) -> Path:
    """Return the folder that a file's `./path` starts from: the one with its .github, or else the top."""
    folder = path if path.is_dir() else path.parent
    if (folder / ".github").is_dir():
        return folder
    top = git.work_tree(folder)
    for parent in (folder, *folder.parents):
        if parent.name == ".github" and (top is None or parent.parent.is_relative_to(top)):
            return parent.parent
    return top or folder


def _prefix(root: Path) -> str:
    if root.is_relative_to(Path.cwd()):
        root = root.relative_to(Path.cwd())
    return _as_prefix(root)


def _as_prefix(folder: Path) -> str:
    if folder == Path(os.curdir):
        return ""
    return f"{folder.as_posix()}/"


def _select_in(root: Path, paths: list[Path], prefix: str) -> SelectedFiles:
    tree = DiskTree(root)
    files: list[RunnerFile] = []
    empty_folders = []
    nested: list[RunnerFile] = []
    for path in paths:
        if not path.is_dir():
            name = path.relative_to(root).as_posix()
            files.append(RunnerFile(name, is_named_like_dockerfile(name) and not is_yaml(name)))
            continue
        found, never_run = _split_off_nested(_files_in(tree, path), root)
        files += found
        nested += never_run
        if not found:
            detail = f"found no workflow in {WORKFLOWS}, and no action.yml"
            empty_folders.append(Result(CHECK, Status.UNCHECKED, str(path), detail))
    return SelectedFiles(
        tree,
        _load_exceptions(root),
        files=tuple(dict.fromkeys(files)),
        empty_folders=tuple(empty_folders),
        never_run=tuple(
            _NEVER_RUN.as_result(prefix + file.name) for file in sorted(set(nested) - set(files))
        ),
        follows_calls=any(path.is_dir() for path in paths),
        prefix=prefix,
    )


def _split_off_nested(files: list[RunnerFile], root: Path) -> tuple[list[RunnerFile], list[RunnerFile]]:
    """Return the files that GitHub may run, and the workflows of a nested .github, such as a vendored one."""
    nested = {file for file in files if posixpath.dirname(file.name).endswith(f"/{WORKFLOWS}")}
    # Outside a repository, each .github may be the top of one.
    if not nested or git.work_tree(root) is None:
        return files, []
    return [file for file in files if file not in nested], list(nested)


def _load_exceptions(root: Path) -> Exceptions:
    folder = root
    if git.work_tree(Path.cwd()) == root:
        folder = Path.cwd()  # In a monorepo, the project that relkit is run in has the config.
    if find_config(folder) is None:
        return ()
    from relkit.config.load import load_settings

    return load_settings(folder).pins.ignore


def _files_in(tree: DiskTree, folder: Path) -> list[RunnerFile]:
    inside = _as_prefix(folder.relative_to(tree.root))
    # A repository that happens to be named so keeps its workflows in .github, like any other.
    holds_loose_workflows = folder.name == "workflows" and not (folder / ".github").is_dir()

    def is_workflow(name: str) -> bool:
        in_this_folder = "/" not in name.removeprefix(inside)
        in_usual_place = f"/{posixpath.dirname(name)}".endswith(f"/{WORKFLOWS}")
        return in_usual_place or (in_this_folder and holds_loose_workflows)

    candidates = sorted(name for name in tree.names if name.startswith(inside) and is_yaml(name))
    return [RunnerFile(name) for name in candidates if is_action_file(name) or is_workflow(name)]
