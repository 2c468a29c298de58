"""Where relkit.toml is. Apart from reading it, which takes the slow import of pydantic."""

from pathlib import Path

from relkit import git

CONFIG_NAME = "relkit.toml"


def find_config(folder: Path) -> Path | None:
    """Find the nearest relkit.toml, from `folder` up to the top of its work tree."""
    start = folder.resolve()
    top = git.work_tree(start) or start
    candidates = (parent / CONFIG_NAME for parent in (start, *start.parents) if parent.is_relative_to(top))
    return next((path for path in candidates if path.exists() or path.is_symlink()), None)
