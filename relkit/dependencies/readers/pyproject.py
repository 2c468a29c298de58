"""What a pyproject.toml asks for. Nothing is built, so requirements that are computed are skipped."""

from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.readers.python_requirement import unpinned
from relkit.dependencies.readers.toml_lock import read_toml
from relkit.dependencies.shape import MalformedError, Table, items, table, text, texts
from relkit.git.tree import Tree
from relkit.system.files import label

_DEPENDENCY_FIELDS = {"dependencies", "optional-dependencies"}


def read(path: Path, tree: Tree) -> Inventory:
    document, file = read_toml(path, tree), label(path)
    project, poetry = table(document, "project"), table(document, "tool", "poetry")
    name = PYPI.canonical(text(project, "name") or text(poetry, "name"))
    extras, groups = table(project, "optional-dependencies"), table(document, "dependency-groups")
    shipped = [*texts(project, "dependencies"), *(line for extra in extras for line in texts(extras, extra))]
    development = [
        *(line for group in groups for line in items(groups, group) if isinstance(line, str)),
        *texts(table(document, "tool", "uv"), "dev-dependencies"),
    ]
    wanted = [
        *(unpinned(_parse(line), file, development=False) for line in shipped),
        *(unpinned(_parse(line), file, development=True) for line in development),
        *_poetry_requirements(poetry, file),
    ]
    # These come from a workspace, a repository or another index: the public package is not the one meant.
    elsewhere = {PYPI.canonical(key) for key in table(document, "tool", "uv", "sources")}
    overrides = items(table(document, "tool", "uv"), "override-dependencies")
    overridden = {PYPI.canonical(_parse(line).name) for line in overrides if isinstance(line, str)}
    wanted = [replace(each, versions="") if each.name in overridden else each for each in wanted]
    skipped = [
        Skipped(
            "no uv.lock holds it; run `uv lock`", file, None, PYPI, each.name, development=each.development
        )
        if each.name in elsewhere
        else each
        for each in wanted
        if each.name != name
    ]
    if _DEPENDENCY_FIELDS & set(texts(project, "dynamic")) and not table(poetry, "dependencies"):
        skipped.append(Skipped("its build computes its requirements; commit a lockfile", file))
    return Inventory(file, skipped=tuple(skipped), members=frozenset({name} - {""}))


def _parse(line: str) -> Requirement:
    try:
        # Twice, since escapes can make a marker that cannot be written back.
        return Requirement(str(Requirement(line)))
    except (ValueError, RecursionError) as error:
        raise MalformedError(f"{line[:100]!r} is not a requirement") from error


def _poetry_requirements(poetry: Table, file: str) -> list[Skipped]:
    groups = table(poetry, "group")
    lists = [
        (table(poetry, "dependencies"), False),
        (table(poetry, "dev-dependencies"), True),
        *((table(groups, group, "dependencies"), group != "main") for group in groups),
    ]
    reason = "no poetry.lock holds it; run `poetry lock`"
    return [
        Skipped(reason, file, None, PYPI, PYPI.canonical(name), development=development)
        for wanted, development in lists
        for name in wanted
        if name != "python"
    ]
