"""An SPDX expression, in the terms of Homebrew and of Scoop."""

from typing import Any

from license_expression import (  # type: ignore[import-untyped]
    AND,
    OR,
    ExpressionError,
    LicenseWithExceptionSymbol,
    Licensing,
)

from relkit.render.quoting import ruby
from relkit.system.errors import InputError


def homebrew_licence(expression: str) -> str:
    """The arguments of a formula's `license`."""
    if "licenseref-" in expression.lower():
        return ":cannot_represent"
    return _ruby(_parse(expression)).removeprefix("{ ").removesuffix(" }")


def scoop_licence(expression: str) -> str:
    """Scoop has `|` for a choice and `,` for all, but no brackets: a mixture stays as SPDX spells it."""
    tree = _parse(expression)
    if not tree.args or any(part.args for part in tree.args):
        return str(tree)
    return ("|" if isinstance(tree, OR) else ",").join(map(str, tree.args))


def _parse(expression: str) -> Any:
    try:
        tree = Licensing().parse(expression, simple=True)
    except (ExpressionError, AssertionError, IndexError):
        tree = None
    if tree is None:
        raise InputError(f"the licence {expression!r} is not an SPDX expression, such as MIT OR Apache-2.0")
    return tree


def _ruby(tree: Any) -> str:
    if isinstance(tree, AND | OR):
        return f"{{ {'any_of' if isinstance(tree, OR) else 'all_of'}: [{', '.join(map(_ruby, tree.args))}] }}"
    if isinstance(tree, LicenseWithExceptionSymbol):
        return f"{{ {ruby(tree.license_symbol.key)} => {{ with: {ruby(tree.exception_symbol.key)} }} }}"
    return ruby(tree.key)
