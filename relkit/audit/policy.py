"""An [audit] table, with where it was found."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from relkit.config.audit import AuditPolicy, Exclusion
from relkit.config.load import load_settings
from relkit.config.location import CONFIG_NAME, find_config
from relkit.git.tree import CommitTree
from relkit.model.validation import validate
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import label
from relkit.system.parsing import parse_toml


@dataclass(frozen=True)
class Policy:
    rules: AuditPolicy
    path: Path | None = None

    @property
    def description(self) -> str:
        return label(self.path) if self.path else "the default: every advisory fails"

    def exclusion_of(self, file: Path) -> Exclusion | None:
        if self.path is None or not self.rules.exclude or not file.is_relative_to(self.path.parent):
            return None
        relative = PurePosixPath(file.relative_to(self.path.parent).as_posix())
        places = [str(each) for each in (relative, *relative.parents[:-1])]
        for rule in self.rules.exclude:
            pattern = str(PurePosixPath(rule.path))
            # As in .gitignore, **/ may stand for no folder at all.
            if any(
                fnmatchcase(place, each) for place in places for each in (pattern, pattern.replace("**/", ""))
            ):
                return rule
        return None


def policy_here() -> Policy:
    """That of the current folder, never that of a path being audited, which may be someone else's."""
    path = find_config(Path.cwd())
    return Policy(load_settings(Path.cwd()).audit, path) if path else Policy(AuditPolicy())


def policy_at(tree: CommitTree) -> Policy:
    """That of the current folder as a commit has it, even if a change has added or removed a relkit.toml."""
    candidates = (folder / CONFIG_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    path = next((each for each in candidates if tree.is_file(each)), None)
    if path is None:
        return Policy(AuditPolicy())
    source = f"{label(path)} at {tree.commit[:12]}"
    try:
        return Policy(
            validate(AuditPolicy, parse_toml(tree.read(path), source).get("audit", {}), source), path
        )
    except InputError as error:
        raise IncompleteError(f"the base's [audit] cannot be applied: {error}") from error
