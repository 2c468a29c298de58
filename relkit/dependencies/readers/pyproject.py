"""What a pyproject.toml asks for, and a script's inline metadata. Nothing is built or run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.dependencies.addresses import LOCAL_PATH, PUBLIC_REGISTRY, UNSTATED, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Skipped, Wanted
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.readers import FileFormat, Lookalike, folders_upwards, is_for_development, read_toml
from relkit.dependencies.readers.python import (
    PythonIndexes,
    can_apply,
    repository_indexes,
    supported_pythons,
    unpinned,
)
from relkit.dependencies.shape import (
    MalformedError,
    Table,
    as_table,
    items,
    one_or_many,
    reading,
    table,
    text,
    texts,
)
from relkit.dependencies.version_ranges import admits, from_poetry
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_toml

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_SCRIPT_START, _SCRIPT_END = b"# /// script", b"# ///"
# A build takes the newest of these, as it takes whatever compiler is there. Nearly every project names some,
# and the makers of the second group advise an upper bound.
_BACKENDS = re.compile(
    r"setuptools(-scm|-rust)?|wheel|hatchling|hatch-(vcs|fancy-pypi-readme)|pdm-backend|cython|meson-python"
    r"|(uv|poetry)-dynamic-versioning"
)
_CAPPED_BACKENDS = re.compile(r"uv-build|poetry-core|flit-core|maturin|scikit-build-core")


def read_pyproject(path: Path, tree: Tree) -> Inventory:
    """Read the requirements of a project, of its development and of its build."""
    document, file = read_toml(path, tree), label(path)
    project, poetry = table(document, "project"), table(document, "tool", "poetry")
    own_name = PYPI.canonical(text(project, "name") or text(poetry, "name"))
    indexes = repository_indexes(path.parent, tree)
    pythons = text(project, "requires-python")
    if isinstance(constraint := table(poetry, "dependencies").get("python"), str):
        pythons = pythons or from_poetry(constraint)

    from_tables = list(_poetry_requirements(poetry, file, indexes, pythons))
    in_tables = {requirement.name for requirement in from_tables}
    uv_settings = _uv_settings(path, tree)
    requirements = []
    for line, development in _standard_lines(document):
        requirement = parse_requirement(line, file, indexes, pythons, development=development)
        # Poetry's own table may add a source to a standard requirement.
        if requirement.name in in_tables and requirement.wanted.source == PUBLIC_REGISTRY:
            requirement = replace(requirement, wanted=replace(requirement.wanted, source=None))
        requirements += _under_uv_settings(requirement, uv_settings, indexes)

    skipped = [requirement for requirement in (*requirements, *from_tables) if requirement.name != own_name]
    is_computed = {"dependencies", "optional-dependencies"} & set(texts(project, "dynamic"))
    if is_computed and not table(poetry, "dependencies"):
        skipped.append(
            Skipped("its build computes its requirements; commit a lockfile, as from `uv lock`", file)
        )
    build = build_requirements(texts(table(document, "build-system"), "requires"), file, indexes, pythons)
    return replace(build, skipped=(*skipped, *build.skipped), members=frozenset({own_name} - {""}))


def project_beside(lockfile: Path, tree: Tree) -> Inventory | None:
    """Read the pyproject.toml beside a lockfile, if there is one."""
    manifest = lockfile.with_name("pyproject.toml")
    if not tree.is_file(manifest):
        return None
    with reading(label(manifest)):
        return read_pyproject(manifest, tree)


def read_script(path: Path, tree: Tree) -> Inventory:
    """Read the `# /// script` block of a script, as PEP 723 defines it."""
    file = label(path)
    document = parse_toml(_script_block(tree.read(path)) or b"", file)
    uv = table(document, "tool", "uv")
    inherited, indexes = repository_indexes(path.parent, tree), PythonIndexes()
    indexes.add_uv(uv)
    indexes.defaults += inherited.defaults
    indexes.extras += inherited.extras
    indexes.require_within_limit()
    pythons, development = text(document, "requires-python"), is_for_development(path)
    settings = _uv_choices(uv, uv)
    requirements = []
    for line in texts(document, "dependencies"):
        requirement = parse_requirement(line, file, indexes, pythons, development=development)
        requirements += _under_uv_settings(requirement, settings, indexes)
    return Inventory(file, skipped=tuple(requirements))


def uv_overrides(path: Path, tree: Tree) -> Iterator[Skipped]:
    """Yield the overrides and constraints of a workspace, which hold for indirect dependencies too."""
    document, file = read_toml(path, tree), label(path)
    uv, indexes = table(document, "tool", "uv"), repository_indexes(path.parent, tree)
    pythons = text(table(document, "project"), "requires-python")
    sources, overridden = _uv_choices(uv, uv)
    for key in ("override-dependencies", "constraint-dependencies"):
        for line in _lines(uv, key):
            requirement = parse_requirement(line, file, indexes, pythons, development=False)
            if key == "override-dependencies":
                yield from _under_uv_settings(requirement, (sources, set()), indexes)
            # A constraint with a marker may rightly apply to no copy.
            elif ";" not in line and requirement.name not in overridden:
                yield replace(requirement, wanted=Wanted(requirement.wanted.versions))


def _standard_lines(document: Table) -> Iterator[tuple[str, bool]]:
    """Yield each requirement in the standard syntax, and whether it is for development."""
    project, tool = table(document, "project"), table(document, "tool")
    extras = table(project, "optional-dependencies")
    for line in (*texts(project, "dependencies"), *(line for name in extras for line in texts(extras, name))):
        yield line, False

    lists = [_lines(table(tool, name), "dev-dependencies") for name in ("uv", "rye")]
    for groups in (table(document, "dependency-groups"), table(tool, "pdm", "dev-dependencies")):
        lists += [_lines(groups, group) for group in groups]
    for lines in lists:
        # PDM lists the project's own folders with -e.
        yield from ((line, True) for line in lines if not line.startswith(("-e file:", "-e .")))


def _lines(parent: Table, key: str) -> list[str]:
    """A list may also hold tables, such as one that includes another group."""
    return [line for line in items(parent, key) if isinstance(line, str)]


def _parse(line: str) -> "Requirement":
    from packaging.requirements import Requirement

    try:
        # Twice, since escapes can make a marker that cannot be written back.
        return Requirement(str(Requirement(line)))
    except (ValueError, RecursionError) as error:
        raise MalformedError(f"{line[:100]!r} is not a requirement") from error


def parse_requirement(
    line: str, file: str, indexes: PythonIndexes, pythons: str, *, development: bool
) -> Skipped:
    """Describe a requirement in the standard syntax."""
    parsed = _parse(line)
    index = indexes.source_of(PYPI.canonical(parsed.name))
    return unpinned(parsed, file, development=development, index=index, pythons=pythons)


UvChoices = tuple[Table, set[str]]
"""The entries of `tool.uv.sources` by package, and the packages that are overridden."""


def _uv_settings(path: Path, tree: Tree) -> UvChoices:
    """A member of a workspace takes the root's overrides, and its sources where it has none."""
    own = table(read_toml(path, tree), "tool", "uv")
    for manifest in filter(tree.is_file, (folder / path.name for folder in folders_upwards(path.parent))):
        root = table(read_toml(manifest, tree), "tool", "uv")
        if "workspace" in root:
            return _uv_choices(own, root)
    return _uv_choices(own, own)


def _uv_choices(own: Table, root: Table) -> UvChoices:
    stated = (*table(root, "sources").items(), *table(own, "sources").items())
    overridden = {PYPI.canonical(_parse(line).name) for line in _lines(root, "override-dependencies")}
    return {PYPI.canonical(name): sources for name, sources in stated}, overridden


def _under_uv_settings(requirement: Skipped, choices: UvChoices, indexes: PythonIndexes) -> list[Skipped]:
    """Return the requirement once for each source that uv has for it."""
    sources, overridden = choices
    if requirement.name in overridden:
        return [replace(requirement, wanted=replace(requirement.wanted, versions="", source=None))]
    stated = [
        as_table(source, "each of 'sources'") for source in one_or_many(sources.get(requirement.name or ""))
    ]
    if not stated or requirement.wanted.may_be_absent:
        return [requirement]

    # The public package of that name is not the one meant, so pip must not resolve it.
    elsewhere = replace(
        requirement, reason="no uv.lock holds it; run `uv lock`", source=UNSTATED, requirement=None
    )
    found = []
    for details in stated:
        source = _stated_source(details, indexes.by_name.get(text(details, "index")))
        wanted = replace(requirement.wanted, source=source)
        if "index" not in details:
            wanted = replace(wanted, versions="")
        # A source for one extra, group or platform leaves the others free to take another version.
        if {"extra", "group", "marker"} & details.keys():
            wanted = replace(wanted, versions="")
            found.append(replace(elsewhere, wanted=replace(requirement.wanted, source=None)))
        found.append(replace(elsewhere, wanted=wanted))
    return list(dict.fromkeys(found))


def _stated_source(details: Table, index: str | None) -> PackageSource:
    """Read a source from the keys that uv and Poetry share."""
    if address := text(details, "git"):
        revision = text(details, "rev") or text(details, "tag") or text(details, "branch")
        return PackageSource.repository(address, locked="", requested=revision)
    if "url" in details:
        return PackageSource.file(text(details, "url"))
    if "path" in details or "file" in details or details.get("workspace"):
        return LOCAL_PATH
    return PackageSource.registry(PYPI, index or "")


def _poetry_requirements(poetry: Table, file: str, indexes: PythonIndexes, pythons: str) -> Iterator[Skipped]:
    groups = table(poetry, "group")
    lists = [(table(poetry, "dependencies"), False), (table(poetry, "dev-dependencies"), True)]
    lists += [(table(groups, group, "dependencies"), group != "main") for group in groups]
    reason = "no poetry.lock holds it; run `poetry lock`"
    for listed, development in lists:
        for name in sorted(listed.keys() - {"python"}):
            for constraint in one_or_many(listed[name]):
                wanted = _poetry_wanted(constraint, indexes, pythons)
                yield Skipped(
                    reason, file, None, PYPI, PYPI.canonical(name), development=development, wanted=wanted
                )


def _poetry_wanted(constraint: object, indexes: PythonIndexes, pythons: str) -> Wanted:
    details: Table = {"version": constraint}
    if isinstance(constraint, dict):
        details = constraint
    own_pythons = from_poetry(text(details, "python"))
    is_for_a_python = not own_pythons or any(
        admits(PYPI, own_pythons, python) for python in supported_pythons(pythons, own_pythons)
    )
    if not (is_for_a_python and can_apply(text(details, "markers"), pythons)):
        return Wanted(may_be_absent=True)
    source = _stated_source(details, indexes.by_name.get(text(details, "source")))
    return Wanted(from_poetry(text(details, "version")), source, tuple(texts(details, "extras")))


def build_requirements(lines: list[str], file: str, indexes: PythonIndexes, pythons: str) -> Inventory:
    """Read the requirements that a build installs afresh whatever the lockfile holds."""
    pinned, skipped, backends = [], [], []
    for line in lines:
        parsed = _parse(line)
        name = PYPI.canonical(parsed.name)
        pins = [term.version for term in parsed.specifier if term.operator in ("==", "===")]
        is_capped = any(term.operator not in (">", ">=", "!=") for term in parsed.specifier)
        is_backend = _CAPPED_BACKENDS.fullmatch(name) or (_BACKENDS.fullmatch(name) and not is_capped)
        if len(pins) == 1 and not pins[0].endswith("*"):
            pinned.append(
                Dependency(PYPI, name, pins[0], file, None, indexes.source_of(name), development=True)
            )
        elif is_backend and not parsed.url:
            backends.append(name)
        else:
            requirement = parse_requirement(line, file, indexes, pythons, development=True)
            skipped.append(replace(requirement, wanted=replace(requirement.wanted, for_build=True)))

    caveats = []
    if backends:
        caveats.append(f"the build backend of {file} ({', '.join(backends)}): pin its version with ==")
    if pinned:
        caveats.append(f"what the pinned build requirements of {file} need in turn")
    return Inventory(file, tuple(pinned), tuple(skipped), caveats=tuple(caveats))


def _script_block(content: bytes) -> bytes | None:
    """Return the TOML of the block, which ends at the last `# ///` in its run of comments."""
    lines = [line.rstrip() for line in content.removeprefix(b"\xef\xbb\xbf").splitlines()]
    if _SCRIPT_START not in lines:
        return None
    comments: list[bytes] = []
    end = None
    for line in lines[lines.index(_SCRIPT_START) + 1 :]:
        if not line.startswith(b"#"):
            break
        if line == _SCRIPT_END:
            end = len(comments)
        comments.append(line[2:])
    if end is None:
        return None
    return b"\n".join(comments[:end])


def _is_script(content: bytes) -> bool:
    return _script_block(content) is not None


FORMATS = (
    FileFormat(r"pyproject\.toml", "python", read_pyproject, is_manifest=True),
    # No name tells a script, so the pattern matches none.
    FileFormat(
        r"(?!)",
        "python-script",
        read_script,
        is_manifest=True,
        lookalike=Lookalike((".py", ".pyw", ""), _SCRIPT_START, _is_script),
        lockfile="{name}.lock",
    ),
)
