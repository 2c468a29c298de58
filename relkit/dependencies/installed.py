"""What package managers have put on this machine: Python distributions and crates. None of it is run."""

import tempfile
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from relkit.dependencies.addresses import UNSTATED, PackageSource, without_tokens
from relkit.dependencies.ecosystems import CARGO, PYPI
from relkit.dependencies.shape import as_table, reading, table, tables, text
from relkit.git.tree import FILE_LIMIT
from relkit.model.spdx import spdx_expression
from relkit.system import process
from relkit.system.errors import IncompleteError
from relkit.system.files import read_bytes
from relkit.system.parsing import parse_json

CARGO_TIME_LIMIT = 600

_LAYOUTS = ("", "[Ll]ib/site-packages/", "lib*/*/site-packages/", "lib*/*/dist-packages/")
_VAGUE_CLASSIFIERS = {"License :: OSI Approved", "License :: DFSG approved"}


class Distribution:
    """An installed Python package, from its metadata files. Raises InputError if those cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        metadata = path
        if path.is_dir() and path.suffix == ".dist-info":
            metadata = path / "METADATA"
        elif path.is_dir():
            metadata = path / "PKG-INFO"
        content = read_bytes(metadata, FILE_LIMIT).decode(errors="replace")
        self._fields: Message = HeaderParser().parsestr(content)
        self.name = PYPI.canonical(self._fields.get("Name", "").strip())
        self.version: str = self._fields.get("Version", "").strip()

    @property
    def license(self) -> str:
        """The licence that it declares, or empty if it declares none."""
        if expression := self._fields.get("License-Expression"):
            return expression.strip()
        stated = self._fields.get("License", "").strip()
        if stated not in ("", "UNKNOWN") and "\n" not in stated:
            return stated
        # Classifiers stand in for a field that is blank or holds the licence's whole text.
        classifiers = {
            line for line in self._fields.get_all("Classifier", ()) if line.startswith("License ::")
        }
        names = [spdx_expression(line) or line for line in sorted(classifiers - _VAGUE_CLASSIFIERS)]
        return " AND ".join(names) or stated.partition("\n")[0]

    @property
    def source(self) -> PackageSource | None:
        """Where it came from, or None for a folder, which makes it the project's own."""
        path = self.path / "direct_url.json"
        if not path.is_file():
            return UNSTATED
        with reading(str(path)):
            record = as_table(parse_json(read_bytes(path, FILE_LIMIT), str(path)))
            if vcs := table(record, "vcs_info"):
                locked, requested = text(vcs, "commit_id"), text(vcs, "requested_revision")
                return PackageSource.repository(text(record, "url"), locked=locked, requested=requested)
            if "dir_info" in record:
                return None
            return PackageSource.file(text(record, "url"))


def metadata_paths(environment: Path) -> list[Path]:
    """List the distributions in a virtual environment, an installation's prefix, or a site-packages."""
    patterns = [f"{layout}*.{kind}-info" for layout in _LAYOUTS for kind in ("dist", "egg")]
    found = [path for pattern in patterns for path in environment.glob(pattern)]
    # lib64 is often a link to lib.
    return sorted({path.parent.resolve() / path.name for path in found})


def crate_licenses(lockfile: Path, *, trusted: bool) -> dict[str, str]:
    """Return what each crate declares, by purl, from `cargo metadata`, which builds nothing.

    Unless the project is `trusted`, cargo stays offline and starts in an empty folder: in the project's own,
    .cargo/config.toml or rust-toolchain.toml could make it run any program as the compiler.
    """
    manifest = lockfile.with_name("Cargo.toml")
    command = ["cargo", "metadata", "--format-version=1", "--all-features", f"--manifest-path={manifest}"]
    if trusted:
        finished = process.run([*command, "--locked"], cwd=lockfile.parent, timeout=CARGO_TIME_LIMIT)
    else:
        with tempfile.TemporaryDirectory() as empty:
            finished = process.run([*command, "--frozen"], cwd=Path(empty), timeout=CARGO_TIME_LIMIT)
    if finished.code != 0:
        raise IncompleteError(f"cargo metadata failed for {manifest}: {without_tokens(finished.output)}")

    source = "the output of cargo metadata"
    with reading(source):
        crates = tables(as_table(parse_json(finished.stdout, source)), "packages")
        return {
            CARGO.purl(text(crate, "name"), text(crate, "version")): text(crate, "license")
            for crate in crates
            if text(crate, "source")
        }
