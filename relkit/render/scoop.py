"""Moved to packages.py."""

from relkit.render.packages import render_scoop

__all__ = ["render_scoop"]
