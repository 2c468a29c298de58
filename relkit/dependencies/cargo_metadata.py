"""The licences of crates, from `cargo metadata`, which builds nothing."""

import tempfile
from pathlib import Path

from relkit.dependencies.ecosystems import CARGO
from relkit.dependencies.shape import as_table, reading, tables, text
from relkit.system import process
from relkit.system.errors import IncompleteError
from relkit.system.parsing import parse_json

TIME_LIMIT = 600


def crate_licenses(lockfile: Path, *, trusted: bool) -> dict[str, str]:
    """What each crate declares, by purl.

    Unless the project is `trusted`, cargo stays offline and starts in an empty folder: in the project's own,
    .cargo/config.toml or rust-toolchain.toml could make it run any program as the compiler.
    """
    manifest = lockfile.with_name("Cargo.toml")
    command = ["cargo", "metadata", "--format-version=1", "--all-features", f"--manifest-path={manifest}"]
    with tempfile.TemporaryDirectory() as empty:
        finished = process.run(
            [*command, "--locked" if trusted else "--frozen"],
            cwd=lockfile.parent if trusted else Path(empty),
            timeout=TIME_LIMIT,
        )
    if finished.code != 0:
        raise IncompleteError(f"cargo metadata failed for {manifest}: {finished.output}")
    with reading("the output of cargo metadata"):
        crates = tables(as_table(parse_json(finished.stdout, "the output of cargo metadata")), "packages")
        return {
            CARGO.purl(text(crate, "name"), text(crate, "version")): text(crate, "license")
            for crate in crates
            if text(crate, "source")
        }
