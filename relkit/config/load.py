"""Reads relkit.toml."""

from dataclasses import dataclass
from pathlib import Path

from relkit.config.document import Config, Settings
from relkit.config.location import CONFIG_NAME, find_config
from relkit.model.validation import validate
from relkit.system.errors import UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_toml

CONFIG_LIMIT = MIB


@dataclass(frozen=True)
class Workspace:
    """A project on disk. The paths of its config are relative to `root`."""

    root: Path
    config: Config


def parse_settings(data: bytes, source: str) -> Settings:
    """Parse the bytes of any relkit.toml."""
    return validate(Settings, parse_toml(data, source), source)


def load_settings(folder: Path) -> Settings:
    """Load the nearest relkit.toml for a command that needs no project. With none, give the defaults."""
    path = find_config(folder)
    return parse_settings(read_bytes(path, CONFIG_LIMIT), str(path)) if path else Settings()


def load_workspace(folder: Path) -> Workspace:
    """Load the nearest relkit.toml, which must describe a project."""
    path = find_config(folder)
    if path is None:
        raise UsageError(f"there is no {CONFIG_NAME} in {folder.resolve()}; `relkit init` writes one")
    return Workspace(
        path.parent, validate(Config, parse_toml(read_bytes(path, CONFIG_LIMIT), str(path)), str(path))
    )
