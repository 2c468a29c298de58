"""Every call of git."""

from relkit.git.commands import git, read_at_commit, resolve_commit, run_git, unignored_files, work_tree

__all__ = ["git", "read_at_commit", "resolve_commit", "run_git", "unignored_files", "work_tree"]
