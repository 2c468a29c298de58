"""Packagers make a release's files from staged files. A new one takes a module and a line in PACKAGERS."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from relkit.model import names
from relkit.model.manifest import Asset
from relkit.release.packagers.archives import BinaryPackager, TarGzPackager, TarXzPackager, ZipPackager
from relkit.release.packagers.deb import DebPackager
from relkit.release.packagers.image import ImagePackager
from relkit.release.packagers.npm import NpmPackager
from relkit.release.packagers.rpm import RpmPackager
from relkit.release.packagers.wheel import WheelPackager
from relkit.release.plan import Plan, PlannedFile
from relkit.release.staged import Pack
from relkit.system.errors import UsageError


class Packager(Protocol):
    """One format of release file."""

    @property
    def libraries(self) -> Sequence[str]:
        """The Python distributions whose versions can change the bytes. release.json records those."""

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name the files that the config asks of this packager, and refuse a config that cannot work."""

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one planned file from the packs of its jobs. The same input must give the same bytes."""


PACKAGERS: tuple[Packager, ...] = (
    TarGzPackager(),
    TarXzPackager(),
    ZipPackager(),
    BinaryPackager(),
    DebPackager(),
    RpmPackager(),
    NpmPackager(),
    WheelPackager(),
    ImagePackager(),
)


def planned_files(plan: Plan) -> list[tuple[Packager, PlannedFile]]:
    """List every packager's files, and refuse two of one name."""
    planned = [(packager, file) for packager in PACKAGERS for file in packager.plan(plan)]
    first_by_name: dict[str, PlannedFile] = {}
    own_names = {name.lower() for name in plan.own_names}
    for _, file in planned:
        if file.name.lower() in own_names or names.is_signature(file.name):
            raise UsageError(f"relkit.toml gives the name {file.name}, which a file of relkit's own has")
        first = first_by_name.setdefault(file.name.lower(), file)
        if first is not file:
            targets = " and ".join(job.name for job in (*first.jobs, *file.jobs))
            raise UsageError(
                f"relkit.toml gives the name {file.name} for both {targets}; put {{target}} in it"
            )
    return planned
