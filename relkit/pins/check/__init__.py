"""`relkit verify --workflows`: checks that every action and image is pinned."""

from relkit.pins.check.run import check_at_commit, check_workflows, has_workflows

__all__ = ["check_at_commit", "check_workflows", "has_workflows"]
