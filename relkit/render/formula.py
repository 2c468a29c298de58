"""Moved to packages.py."""

from relkit.render.packages import render_formula

__all__ = ["render_formula"]
