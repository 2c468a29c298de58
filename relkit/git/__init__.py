"""Every call of git."""

from relkit.git.commands import (
    git,
    is_ignored,
    resolve_commit,
    run_git,
    token_environment,
    unignored_files,
    work_tree,
)

__all__ = [
    "git",
    "is_ignored",
    "resolve_commit",
    "run_git",
    "token_environment",
    "unignored_files",
    "work_tree",
]
