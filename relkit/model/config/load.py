"""Finds and reads relkit.toml."""

from dataclasses import dataclass
from pathlib import Path

from relkit.model.config.document import Config, Settings
from relkit.model.validation import validate
from relkit.system import git
from relkit.system.errors import UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_toml

CONFIG_NAME = "relkit.toml"
CONFIG_LIMIT = MIB


@dataclass(frozen=True)
class Workspace:
    """A project on disk. The paths of its config are relative to `root`."""

    root: Path
    config: Config


def find_config(folder: Path) -> Path | None:
    """The nearest relkit.toml, from `folder` up to the top of its work tree."""
    start = folder.resolve()
    top = git.work_tree(start) or start
    candidates = (parent / CONFIG_NAME for parent in (start, *start.parents) if parent.is_relative_to(top))
    return next((path for path in candidates if path.exists() or path.is_symlink()), None)


def parse_settings(data: bytes, source: str) -> Settings:
    return validate(Settings, parse_toml(data, source), source)


def load_settings(folder: Path) -> Settings:
    """For the commands that work without a project: with no relkit.toml, the defaults."""
    path = find_config(folder)
    return parse_settings(read_bytes(path, CONFIG_LIMIT), str(path)) if path else Settings()


def load_workspace(folder: Path) -> Workspace:
    path = find_config(folder)
    if path is None:
        raise UsageError(f"there is no {CONFIG_NAME} in {folder.resolve()}; `relkit init` writes one")
    return Workspace(
        path.parent, validate(Config, parse_toml(read_bytes(path, CONFIG_LIMIT), str(path)), str(path))
    )
