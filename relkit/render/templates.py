"""Finds the Jinja sources, and renders them with the quoting filters of their language."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import jinja2

_PACKAGE = Path(__file__).resolve().parents[1]


def environment(filters: Mapping[str, Callable[..., str]]) -> jinja2.Environment:
    """Return the Jinja environment with these filters.

    Tags are `<% %>`, `<< >>` and `<# #>`, as shells, Ruby and workflows have their own uses for braces.
    """
    return _environment(tuple(filters.items()))


def _templates_folder() -> Path:
    """A wheel holds the templates inside the package; a checkout holds them beside it."""
    if (_PACKAGE / "templates").is_dir():
        return _PACKAGE / "templates"
    return _PACKAGE.parent / "templates"


@cache
def _environment(filters: tuple[tuple[str, Callable[..., str]], ...]) -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_templates_folder()),
        undefined=jinja2.StrictUndefined,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters.update(filters)
    return jinja
