"""What is installed in a Python environment, from its metadata files. Its interpreter is never started."""

from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.shape import as_table, reading, table, text
from relkit.dependencies.source import UNSTATED, Source
from relkit.git.tree import FILE_LIMIT
from relkit.model.spdx import spdx_expression
from relkit.system.files import read_bytes
from relkit.system.parsing import parse_json

_LAYOUTS = (".", "[Ll]ib/site-packages", "lib*/*/site-packages", "lib*/*/dist-packages")
_VAGUE_CLASSIFIERS = {"License :: OSI Approved", "License :: DFSG approved"}


class Distribution:
    """Raises InputError if its metadata cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        name = "METADATA" if path.suffix == ".dist-info" else "PKG-INFO"
        content = read_bytes(path / name if path.is_dir() else path, FILE_LIMIT)
        self._fields: Message = HeaderParser().parsestr(content.decode(errors="replace"))
        self.name = PYPI.canonical(self._fields.get("Name", "").strip())
        self.version: str = self._fields.get("Version", "").strip()

    @property
    def license(self) -> str:
        """Empty if it declares none."""
        if expression := self._fields.get("License-Expression"):
            return expression.strip()
        stated = self._fields.get("License", "").strip()
        # Classifiers stand in for a field that is blank or holds the licence's whole text.
        if stated not in ("", "UNKNOWN") and "\n" not in stated:
            return stated
        classifiers = {
            each for each in self._fields.get_all("Classifier", ()) if each.startswith("License ::")
        }
        names = (spdx_expression(each) or each for each in sorted(classifiers - _VAGUE_CLASSIFIERS))
        return " AND ".join(names) or stated.partition("\n")[0]

    @property
    def source(self) -> Source | None:
        """None for one that was installed from a folder, which is the project's own."""
        path = self.path / "direct_url.json"
        if not path.is_file():
            return UNSTATED
        with reading(str(path)):
            record = as_table(parse_json(read_bytes(path, FILE_LIMIT), str(path)))
            if vcs := table(record, "vcs_info"):
                locked, requested = text(vcs, "commit_id"), text(vcs, "requested_revision")
                return Source.repository(text(record, "url"), locked=locked, requested=requested)
            return None if "dir_info" in record else Source.file(text(record, "url"))


def metadata_paths(environment: Path) -> list[Path]:
    """In a virtual environment, an installation's prefix, or a site-packages folder itself."""
    patterns = (f"{layout}/*.{kind}-info" for layout in _LAYOUTS for kind in ("dist", "egg"))
    found = (path for pattern in patterns for path in environment.glob(pattern.removeprefix("./")))
    # lib64 is often a link to lib.
    return sorted({path.parent.resolve() / path.name for path in found})
