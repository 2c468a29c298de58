"""Gradle's lockfiles, and the plain coordinates in its build scripts, which are never run."""

import re
from pathlib import Path

from relkit.dependencies.addresses import PUBLIC_REGISTRY, UNSTATED, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Skipped, Wanted
from relkit.dependencies.ecosystems import MAVEN
from relkit.dependencies.readers import FileFormat, folders_upwards, read_text
from relkit.dependencies.shape import MalformedError
from relkit.git.tree import Tree
from relkit.system.files import label

_SCRIPTS = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_LOCK_IT = "lock its dependencies, and run `gradle dependencies --write-locks`"
_LOCKED = re.compile(r"([^\s:=]++:[^\s:=]++):([^\s=]++)(?:=(\S*+))?")
_DEVELOPMENT_CONFIGURATION = re.compile(
    r"^test|Test|[aA]nnotationProcessor|^classpath$|^(?:checkstyle|pmd|spotbugs|jacoco|detekt|ktlint|lint|kapt|ksp)"
    r"|^kotlin(?:Compiler|BuildTools|Klib)|^developmentOnly"
)
_DECLARED = re.compile(
    r"""^[ \t]*+(implementation|api|runtimeOnly|testImplementation|testRuntimeOnly)[ (]\s*+"""
    r"""["']([\w.-]++:[\w.-]++)(?::([^"':@]*+))?""",
    re.MULTILINE,
)
_CONFIGURES_OTHERS = re.compile(r"\b(?:subprojects|allprojects|configure)\b")
# Any of these may bring in another repository than Maven Central.
_OTHER_REPOSITORY = re.compile(
    r"\b(?:maven|ivy|flatDir)\s*+[{(]|\b(?:mavenLocal|google|jcenter|includeBuild)\b|\bapply\W++from\b"
)


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read a lockfile. A module is for development if every configuration that has it is."""
    file, source = label(path), _source(path.parent, tree)
    lines = read_text(path, tree).split("\n")
    if not any(map(str.strip, lines)):
        raise MalformedError("the file is empty")
    modules = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith(("#", "empty=")):
            continue
        match = _LOCKED.fullmatch(line)
        if match is None:
            raise MalformedError(f"line {number} is not GROUP:NAME:VERSION=CONFIGURATIONS")
        # Before Gradle 7, each configuration had a file of its own.
        configurations = (match[3] or path.stem).split(",")
        development = _is_for_the_build(path) or all(map(_DEVELOPMENT_CONFIGURATION.search, configurations))
        modules.append(Dependency(MAVEN, match[1], match[2], file, number, source, development))
    if _is_for_the_build(path) and modules:
        return Inventory(file, tuple(modules))
    if _is_for_the_build(path):
        return Inventory(file)
    return Inventory(file, tuple(modules), members=frozenset({"."}))


def read_script(path: Path, tree: Tree) -> Inventory:
    """Read the coordinates that a build script spells out. Only Gradle can tell the rest."""
    file, script = label(path), _script(path, tree)
    requirements = [Skipped(f"only Gradle can tell what it needs; {_LOCK_IT}", file)]
    if not tree.is_file(path.with_name("gradle.lockfile")) or _CONFIGURES_OTHERS.search(script):
        return Inventory(file, skipped=tuple(requirements))
    reason = "gradle.lockfile does not hold it; run `gradle dependencies --write-locks`"
    for configuration, name, version in _DECLARED.findall(script):
        development = configuration.startswith("test")
        requirements.append(
            Skipped(reason, file, None, MAVEN, name, development=development, wanted=Wanted(version))
        )
    return Inventory(file, skipped=tuple(requirements))


def read_support_file(path: Path, tree: Tree) -> Inventory:
    """Pass over a list of versions or checksums, if the build script that draws on it has a result."""
    file = label(path)
    if any(tree.is_file(folder / name) for folder in path.parents[:2] for name in _SCRIPTS):
        return Inventory(file)
    return Inventory(file, skipped=(Skipped(f"it does not say what a build uses; {_LOCK_IT}", file),))


def _is_for_the_build(lockfile: Path) -> bool:
    return lockfile.name.startswith(("buildscript-", "settings-"))


def _script(path: Path, tree: Tree) -> str:
    return tree.read(path).decode(errors="replace")


def _source(folder: Path, tree: Tree) -> PackageSource:
    """A lockfile names no repository, so the source is known only if the scripts name just Maven Central."""
    folders = folders_upwards(folder)
    paths = [parent / name for parent in folders for name in _SCRIPTS]
    scripts = "\n".join(_script(path, tree) for path in paths if tree.is_file(path))
    has_own_plugins = any(tree.is_file(parent / "buildSrc" / name) for parent in folders for name in _SCRIPTS)
    if "mavenCentral()" in scripts and not has_own_plugins and not _OTHER_REPOSITORY.search(scripts):
        return PUBLIC_REGISTRY
    return UNSTATED


FORMATS = (
    FileFormat(r".*gradle\.lockfile", "gradle", read_lockfile, folder_names=r"dependency-locks/.+\.lockfile"),
    FileFormat(r"build\.gradle(\.kts)?", "gradle", read_script, is_manifest=True),
    FileFormat(
        r".+\.versions\.toml|verification-metadata\.xml",
        "gradle-support",
        read_support_file,
        is_manifest=True,
    ),
)
