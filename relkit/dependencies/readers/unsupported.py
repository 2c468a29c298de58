"""The files that list dependencies and that relkit has no reader for. None is passed over in silence."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.readers import FileFormat, Lookalike
from relkit.git.tree import Tree
from relkit.system.files import label

# For each family: the names of its lockfiles, then those of its manifests.
_NAMES = {
    "node": (r"shrinkwrap\.yaml|bun\.lockb|deno\.lock", r"deno\.jsonc?|package\.(json5|yaml)"),
    "go": (r"gopkg\.lock|glide\.lock|godeps\.json", r"gopkg\.toml|glide\.yaml"),
    "conda": (r"(.+[-.])?conda-lock\.ya?ml|conda-.+\.lock|pixi\.lock", r"pixi\.toml"),
    "ruby": ("", r".+\.gemspec"),
    "jvm": (
        r"maven_install\.json|build\.sbt\.lock",
        r"pom\.xml|build\.(sbt|mill)|ivy\.xml|deps\.edn|project\.clj",
    ),
    "dotnet": (r"paket\.lock|.+\.deps\.json", r"packages\.config|paket\.dependencies"),
    "erlang": (r"mix\.lock|rebar\.lock", r"mix\.exs|rebar\.config|gleam\.toml"),
    "dart": (r"pubspec\.lock", r"pubspec\.yaml"),
    "swift": (r"package\.resolved|podfile\.lock|cartfile\.resolved", r"package\.swift|podfile|cartfile"),
    "haskell": (r"stack\.yaml\.lock|cabal\.project\.freeze", r".+\.cabal"),
    "c": (r"conan\.lock", r"conanfile\.(txt|py)|vcpkg\.json"),
    "r": (r"renv\.lock|packrat\.lock", ""),
    "ocaml": (r".+\.opam\.locked", r".+\.opam"),
    "bower": ("", r"bower\.json"),
}
# OSV has no advisories for these, so nothing that a user could do would turn them into a pass.
_WITHOUT_DATABASE = {
    "zig": ("", r"build\.zig\.zon"),
    "elm": ("", r"elm\.json"),
    "crystal": (r"shard\.lock", r"shard\.yml"),
    "perl": (r"cpanfile\.snapshot", r"cpanfile"),
    "nim": (r"nimble\.lock", r".+\.nimble"),
    "d": (r"dub\.selections\.json", r"dub\.(json|sdl)"),
    "lua": (r"luarocks\.lock", r".+\.rockspec"),
}
# These lock tools and machines, which no database covers either, and which do not ship.
_TOOL_LOCKS = (
    r"flake\.lock|devbox\.lock|devenv\.lock|mise\.lock|chart\.lock|\.terraform\.lock\.hcl"
    r"|brewfile(\.lock\.json)?|module\.bazel(\.lock)?|buf\.lock"
)
_CONDA_KEY = re.compile(rb"^(channels|dependencies):\s*+(?:#.*+\s*+)*+[-\[]", re.MULTILINE)


def _is_conda_environment(content: bytes) -> bool:
    return len(set(_CONDA_KEY.findall(content))) == 2


def _is_conda_export(content: bytes) -> bool:
    return b"@EXPLICIT" in content.splitlines()


def _name_as_not_checked(path: Path, _tree: Tree) -> Inventory:
    file = label(path)
    return Inventory(file, caveats=(f"what {file} lists: no advisory database covers it",))


def _without_database(path: Path, _tree: Tree) -> Inventory:
    file = label(path)
    reason = "no advisory database covers what it lists, so that is not audited"
    return Inventory(file, skipped=(Skipped(reason, file, has_database=False),))


def _formats(
    names: dict[str, tuple[str, str]], read: Callable[[Path, Tree], Inventory] | None
) -> Iterator[FileFormat]:
    for family, (lockfiles, manifests) in names.items():
        if lockfiles:
            yield FileFormat(lockfiles, family, read)
        if manifests:
            yield FileFormat(manifests, family, read, is_manifest=True)


FORMATS = (
    *_formats(_NAMES, None),
    *_formats(_WITHOUT_DATABASE, _without_database),
    FileFormat(
        r"environment\.ya?ml",
        "conda",
        is_manifest=True,
        mark=b"dependencies",
        lookalike=Lookalike((".yml", ".yaml"), b"channels:", _is_conda_environment),
    ),
    FileFormat(
        r"conda\.lock", "conda", lookalike=Lookalike((".txt", ".lock"), b"@EXPLICIT", _is_conda_export)
    ),
    FileFormat(r"(julia)?manifest(-v[\d.]+)?\.toml", "julia", ships=False, mark=b"[[deps."),
    FileFormat(r"(julia)?project\.toml", "julia", is_manifest=True, mark=b"[deps]"),
    FileFormat(r"description", "r", is_manifest=True, mark=b"\nImports:"),
    FileFormat(r".+\.spdx(\.(ya?ml|rdf|rdf\.xml|xml))?|.+\.cdx\.xml", "sbom", ships=False),
    FileFormat(r"s?bom\.xml", "sbom", ships=False, mark=b"cyclonedx"),
    FileFormat(_TOOL_LOCKS, "tools", _name_as_not_checked, ships=False),
)
