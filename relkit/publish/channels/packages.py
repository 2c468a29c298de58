"""Where a channel's formula and Scoop manifest go in a repository, whatever its layout."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from relkit.model.manifest import Manifest
from relkit.publish.channels.clone import Clone
from relkit.render.formula import render_formula
from relkit.render.packages import package_name
from relkit.render.scoop import render_scoop

_PLAIN_PATH = re.compile(r"[\w.+@/-]+", re.ASCII)


@dataclass(frozen=True)
class PackageKind:
    name: str
    suffix: str
    folders: tuple[str, ...]
    """The package manager reads the first of these that exists, and the root only if none does."""
    telltale: bytes
    """A pattern that tells a package from another file with that suffix."""
    render: Callable[[Manifest, str, int], bytes | None]

    def path_in(self, clone: Clone, project: str, channel: str) -> str:
        name = package_name(project, channel) + self.suffix
        for folder in self.folders:
            if inside := [path for path in clone.paths if path.startswith(f"{folder}/")]:
                # A large tap sorts its formulae into subfolders.
                own = (path for path in inside if PurePosixPath(path).name == name)
                return next(filter(_PLAIN_PATH.fullmatch, own), f"{folder}/{name}")
        at_root = (path for path in clone.paths if "/" not in path and path.endswith(self.suffix))
        if any(re.search(self.telltale, clone.read(path) or b"") for path in at_root):
            return name
        return f"{self.folders[0]}/{name}"


FORMULA = PackageKind(
    "homebrew", ".rb", ("Formula", "HomebrewFormula"), rb"(?m)^class \w+ *<", render_formula
)
SCOOP = PackageKind(
    "scoop",
    ".json",
    ("bucket",),
    rb'"(hash|architecture|bin|shortcuts|checkver)"\s*:',
    lambda manifest, channel, _scheme: render_scoop(manifest, channel),
)


def stated_version_scheme(tap: Clone, project: str, channel: str) -> int:
    """That of a formula written before relkit took over; Homebrew offers no upgrade to a lower scheme."""
    formula = tap.read(FORMULA.path_in(tap, project, channel)) or b""
    stated = re.search(rb"(?m)^[ \t]*version_scheme[ (]+([0-9]{1,9})", formula)
    return int(stated[1]) if stated else 0
