"""What one run of the gate is asked to do."""

from dataclasses import dataclass
from pathlib import Path

CHECKS = ("advisory", "license", "source", "ban", "yanked")


@dataclass(frozen=True)
class Request:
    """Addresses come from here and never from relkit.toml, which the change under review can edit."""

    paths: tuple[Path, ...]
    environments: tuple[Path, ...]
    base: str | None
    only: tuple[str, ...]
    offline: bool
    database: Path | None
    database_max_age: int
    export_url: str | None
    """Set to refresh the database."""
    osv_url: str
    deps_dev_url: str

    @property
    def checks(self) -> tuple[str, ...]:
        return self.only or CHECKS
