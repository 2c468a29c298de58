"""Which files the paths on a command line stand for."""

from relkit.pins.check.selection import select_files as select

__all__ = ["select"]
