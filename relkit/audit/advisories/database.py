"""Advisories from a folder that is laid out as OSV's bulk export is: <Ecosystem>/all.zip."""

import sqlite3
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from relkit.audit.advisories.advisory import advisory_for
from relkit.audit.advisories.index import Index, require_sound
from relkit.audit.advisories.service import Answer
from relkit.audit.advisories.versions import ORDERED
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import Ecosystem
from relkit.dependencies.shape import reading
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import GIB

DOWNLOAD_LIMIT = 4 * GIB
_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class OsvDatabase:
    folder: Path
    max_age_days: int
    """0 for any age."""
    export_url: str | None = None
    """If set, each archive that is needed is first downloaded from here."""

    @property
    def description(self) -> str:
        age = f"at most {self.max_age_days} days old" if self.max_age_days else "of any age"
        return f"{self.folder}, {age}"

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, Answer]:
        answers: dict[str, Answer] = {}
        for ecosystem in dict.fromkeys(each.ecosystem for each in dependencies):
            own = [each for each in dependencies if each.ecosystem is ecosystem]
            archive = self.folder / ecosystem.name / "all.zip"
            failure = self._refresh(archive, ecosystem) if self.export_url else None
            try:
                answers |= self._search(archive, ecosystem, own, failure)
            except InputError as error:
                answers |= {
                    each.purl: Answer(gap=failure or f"{error}; --refresh-db downloads it") for each in own
                }
        return answers

    def _search(
        self, archive: Path, ecosystem: Ecosystem, dependencies: list[Dependency], gap: str | None
    ) -> dict[str, Answer]:
        if not archive.exists():
            raise InputError(f"there is no database for {ecosystem.name} at {archive}")
        try:
            with closing(Index(archive, ecosystem)) as index, reading(str(archive)):
                gap = gap or self._staleness(archive, ecosystem, index.newest)
                return {each.purl: _answer(index, each, gap) for each in dependencies}
        except (OSError, sqlite3.Error) as error:
            advice = "clear the cache, or set RELKIT_CACHE_DIR to a folder with room"
            raise IncompleteError(f"cannot keep an index of {archive}: {error}; {advice}") from error

    def _staleness(self, archive: Path, ecosystem: Ecosystem, newest_record: str) -> str | None:
        made = archive.stat().st_mtime
        # A copy gives an old file a new date, but in the large ecosystems some record changes every day.
        with suppress(ValueError, OverflowError, OSError):
            if ecosystem in ORDERED and (changed := datetime.fromisoformat(newest_record).timestamp()) > 0:
                made = min(made, changed)
        days = (time.time() - made) / _DAY
        if not self.max_age_days or days <= self.max_age_days:
            return None
        return (
            f"{archive} is {days:.0f} days old, past the limit of {self.max_age_days}; "
            "--refresh-db downloads it, and --db-max-age sets the limit"
        )

    def _refresh(self, archive: Path, ecosystem: Ecosystem) -> str | None:
        """What went wrong, if anything. The old archive then stays."""
        from relkit.system import http

        url = f"{str(self.export_url).rstrip('/')}/{ecosystem.name}/all.zip"
        console.say(f"Downloading {url}")
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".relkit-") as staging:
            fresh = Path(staging) / archive.name
            try:
                http.download(url, fresh, limit=DOWNLOAD_LIMIT)
                require_sound(fresh)
            except (http.HttpError, InputError) as error:
                return f"the database was not refreshed: {str(error).replace(str(fresh), url)}"
            fresh.replace(archive)
        return None


def _answer(index: Index, dependency: Dependency, gap: str | None) -> Answer:
    found = (advisory_for(record, dependency) for record in index.records(dependency.name))
    return Answer([replace(each, kin=index.kin(each.ids[0])) for each in found if each], gap)
