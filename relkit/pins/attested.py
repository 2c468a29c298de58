"""The pins of a release's workflows."""

from relkit.pins.check import check_at_commit

__all__ = ["check_at_commit"]
