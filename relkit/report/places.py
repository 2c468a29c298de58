"""File names as GitHub wants them."""

import os
from pathlib import Path

from relkit import git


def from_repository_top(file: str) -> str:
    """A file that the current folder leads to, named from the top of the work tree; any other as it is."""
    path = Path(os.path.abspath(file))  # noqa: PTH100 - `resolve` would name a link's target
    top = git.work_tree(Path.cwd()) or Path.cwd()
    return path.relative_to(top).as_posix() if path.is_relative_to(top) and os.path.lexists(path) else file
