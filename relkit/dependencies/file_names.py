"""What a file's name says about it."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Format:
    pattern: str
    """For the file's name in lower case."""
    family: str
    """The language whose manifests and lockfiles go together."""
    reader: str | None = None
    """The module in `readers`; None where relkit cannot read the format."""
    is_manifest: bool = False


REQUIREMENTS = Format(r"(.*[-_.])?requirements.*\.txt", "python", "requirements")
CYCLONEDX = Format(r".*\.cdx\.json|s?bom\.json", "sbom", "cyclonedx")

_FORMATS = (
    REQUIREMENTS,
    CYCLONEDX,
    Format(r"pylock(\.[^.]+)?\.toml", "python", "pylock"),
    Format(r"uv\.lock|.+\.py\.lock", "python", "uv"),
    Format(r"poetry\.lock", "python", "poetry"),
    Format(r"cargo\.lock", "rust", "cargo"),
    Format(r"package-lock\.json|npm-shrinkwrap\.json", "node", "npm"),
    Format(r"go\.mod", "go", "go"),
    Format(r"pyproject\.toml", "python", "pyproject", is_manifest=True),
    Format(r"cargo\.toml", "rust", "cargo_manifest", is_manifest=True),
    Format(r"package\.json", "node", "npm_manifest", is_manifest=True),
    *(
        Format(pattern, family, is_manifest=is_manifest)
        for family, lockfiles, manifests in (
            ("python", r"pipfile\.lock|pdm\.lock", r"pipfile|setup\.py|setup\.cfg|requirements.*\.in"),
            ("node", r"yarn\.lock|pnpm-lock\.yaml|bun\.lockb?|deno\.lock", r"deno\.jsonc?"),
            ("go", r"gopkg\.lock|glide\.lock", r"gopkg\.toml|glide\.yaml"),
            ("conda", r"conda-lock\.ya?ml|pixi\.lock", r"environment\.ya?ml|pixi\.toml"),
            ("ruby", r"gemfile\.lock|gems\.locked", r"gemfile|gems\.rb|.+\.gemspec"),
            ("php", r"composer\.lock", r"composer\.json"),
            ("jvm", r".*gradle\.lockfile", r"pom\.xml|build\.gradle(\.kts)?|build\.sbt|deps\.edn"),
            ("dotnet", r"packages\.lock\.json|paket\.lock", r".+\.(cs|fs|vb)proj|packages\.config"),
            ("erlang", r"mix\.lock|rebar\.lock", r"mix\.exs|rebar\.config"),
            ("dart", r"pubspec\.lock", r"pubspec\.yaml"),
            ("swift", r"package\.resolved|podfile\.lock", r"package\.swift|podfile"),
            ("haskell", r"stack\.yaml\.lock|cabal\.project\.freeze", r".+\.cabal"),
            ("c", r"conan\.lock", r"conanfile\.(txt|py)|vcpkg\.json"),
            ("other", r"renv\.lock|shard\.lock|cpanfile\.snapshot", r"build\.zig\.zon|shard\.yml|cpanfile"),
        )
        for pattern, is_manifest in ((lockfiles, False), (manifests, True))
    ),
)
_ANY_FORMAT = re.compile("|".join(f"(?P<f{index}>{each.pattern})" for index, each in enumerate(_FORMATS)))
_DEVELOPMENT_WORDS = {
    "dev",
    "devel",
    "develop",
    "development",
    "test",
    "tests",
    "testing",
    "lint",
    "doc",
    "docs",
}


def format_of(path: Path) -> Format | None:
    name = path.name.lower()
    if match := _ANY_FORMAT.fullmatch(name):
        return _FORMATS[int(str(match.lastgroup)[1:])]
    return REQUIREMENTS if name.endswith(".txt") and path.parent.name.lower() == "requirements" else None


def format_of_named(path: Path) -> Format | None:
    """For a file that the user pointed at, whose name may be anything."""
    found = format_of(path)
    by_suffix = {".txt": REQUIREMENTS, ".in": REQUIREMENTS, ".json": CYCLONEDX}.get(path.suffix.lower())
    return found if found and (found.reader or path.suffix != ".in") else by_suffix


def is_for_development(path: Path) -> bool:
    """For the formats that have no groups: requirements-dev.txt, requirements/test.txt, pylock.docs.toml."""
    return not _DEVELOPMENT_WORDS.isdisjoint(re.split(r"[-_.]", path.stem.lower()))
