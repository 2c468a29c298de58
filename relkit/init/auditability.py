"""What the gate's `relkit audit` will find to read in a project."""

from pathlib import Path

from relkit.audit.inputs.discovery import discover
from relkit.dependencies.dependency import Inventory
from relkit.git.tree import DiskTree


def declares_dependencies(root: Path) -> bool:
    """Where no file does, the audit has nothing to check, and would stop every release."""
    return any(each.packages or each.members for each in _inventories(root))


def unlocked_files(root: Path) -> list[str]:
    """Those with packages that the audit can neither look up nor resolve, and so will stop at."""
    return [each.file for each in _inventories(root) if any(not one.requirement for one in each.skipped)]


def _inventories(root: Path) -> list[Inventory]:
    return list(discover([root], DiskTree(), lambda _path: False).inventories.values())
