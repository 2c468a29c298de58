"""The files that list dependencies and that relkit has no reader for. None is passed over in silence."""

import re
from pathlib import Path

from relkit.dependencies.dependency import Inventory
from relkit.dependencies.readers import FileFormat, Lookalike
from relkit.git.tree import Tree
from relkit.system.files import label

# For each family: the names of its lockfiles, then those of its manifests.
_NAMES = {
    "python": (r"pipfile\.lock|pdm\.lock", r"pipfile"),
    "node": (
        r"yarn\.lock|pnpm-lock\.yaml|shrinkwrap\.yaml|bun\.lockb?|deno\.lock",
        r"deno\.jsonc?|package\.(json5|yaml)",
    ),
    "go": (r"gopkg\.lock|glide\.lock|godeps\.json", r"gopkg\.toml|glide\.yaml"),
    "conda": (r"(.+[-.])?conda-lock\.ya?ml|conda-.+\.lock|pixi\.lock", r"pixi\.toml"),
    "ruby": (r"(.+\.)?gemfile\.lock|gemfile[._].+\.lock|gems\.locked", r"gemfile|gems\.rb|.+\.gemspec"),
    "php": (r"composer\.lock", r"composer\.json"),
    "jvm": (
        r".*gradle\.lockfile|verification-metadata\.xml|maven_install\.json|build\.sbt\.lock",
        r"pom\.xml|build\.gradle(\.kts)?|.+\.versions\.toml|build\.(sbt|mill)|ivy\.xml|deps\.edn|project\.clj",
    ),
    "dotnet": (
        r"packages\.(.+\.)?lock\.json|paket\.lock|.+\.deps\.json",
        r".+\.(cs|fs|vb)proj|packages\.config|directory\.packages\.props|paket\.dependencies",
    ),
    "erlang": (r"mix\.lock|rebar\.lock", r"mix\.exs|rebar\.config|gleam\.toml"),
    "dart": (r"pubspec\.lock", r"pubspec\.yaml"),
    "swift": (r"package\.resolved|podfile\.lock|cartfile\.resolved", r"package\.swift|podfile|cartfile"),
    "haskell": (r"stack\.yaml\.lock|cabal\.project\.freeze", r".+\.cabal"),
    "c": (r"conan\.lock", r"conanfile\.(txt|py)|vcpkg\.json"),
    "r": (r"renv\.lock|packrat\.lock", ""),
    "crystal": (r"shard\.lock", r"shard\.yml"),
    "perl": (r"cpanfile\.snapshot", r"cpanfile"),
    "ocaml": (r".+\.opam\.locked", r".+\.opam"),
    "nim": (r"nimble\.lock", r".+\.nimble"),
    "d": (r"dub\.selections\.json", r"dub\.(json|sdl)"),
    "lua": (r"luarocks\.lock", r".+\.rockspec"),
    "zig": ("", r"build\.zig\.zon"),
    "elm": ("", r"elm\.json"),
    "bower": ("", r"bower\.json"),
}
# These lock tools and machines. No advisory database covers them, so nothing could turn them into a pass.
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


FORMATS = (
    *(FileFormat(lockfiles, family) for family, (lockfiles, _) in _NAMES.items() if lockfiles),
    *(FileFormat(names, family, is_manifest=True) for family, (_, names) in _NAMES.items() if names),
    FileFormat(r"setup\.py", "python", is_manifest=True, mark=b"setup("),
    FileFormat(r"setup\.cfg", "python", is_manifest=True, mark=b"_require"),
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
    FileFormat(r".+\.spdx(\.(json|ya?ml|rdf|rdf\.xml|xml))?|.+\.cdx\.xml", "sbom", ships=False),
    FileFormat(r"s?bom\.xml", "sbom", ships=False, mark=b"cyclonedx"),
    FileFormat(_TOOL_LOCKS, "tools", _name_as_not_checked, ships=False),
)
