"""Small lockfiles, and a way to read one."""

import json
import os
from pathlib import Path

from pip._internal.models.index import PyPI

from relkit.dependencies.formats import format_of_named, read_inventory
from relkit.git.tree import DiskTree
from tests.support.needs import CHECKOUT, program
from tests.support.repositories import write_files

CRATES = "registry+https://github.com/rust-lang/crates.io-index"
SHA = "0123456789abcdef0123456789abcdef01234567"
DIGEST = "ab" * 32
_RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))


def read(folder, files):
    """Write the files, and read the first."""
    write_files(folder, files)
    path = folder / next(iter(files))
    tree = DiskTree()
    return read_inventory(path, format_of_named(path, tree), tree)


def versions(inventory, *, development=None):
    chosen = (each for each in inventory.dependencies if development in (None, each.development))
    return sorted(f"{each.name} {each.version}" for each in chosen)


def crate(name, version="1.0.0", needs=(), source=CRATES):
    """A `source` of None makes it a member of the workspace."""
    origin = f'source = "{source}"\nchecksum = "{DIGEST}"\n' if source else ""
    edges = f"dependencies = {json.dumps(list(needs))}\n"
    return f'\n[[package]]\nname = "{name}"\nversion = "{version}"\n{origin}{edges}'


def cargo_lock(*crates):
    return "version = 4\n" + "".join(crates)


def npm_lock(packages, root=None):
    """`packages` maps names to entries. With no `root`, each is a direct dependency."""
    entries = {f"node_modules/{name}": {"version": "1.0.0", **entry} for name, entry in packages.items()}
    root = root or {
        "dependencies": {name: "*" for name, entry in packages.items() if not entry.get("dev")},
        "devDependencies": {name: "*" for name, entry in packages.items() if entry.get("dev")},
    }
    return json.dumps({"lockfileVersion": 3, "packages": {"": root, **entries}}, indent=2)


def cyclonedx(*components, **fields):
    return json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components, **fields})


def install(site_packages, name, version, *headers, **files):
    """The metadata of an installed distribution."""
    metadata = "\n".join(["Metadata-Version: 2.4", f"Name: {name}", f"Version: {version}", *headers, ""])
    extra = {f"{key}.json": json.dumps(content) for key, content in files.items()}
    write_files(
        site_packages / f"{name.replace('-', '_')}-{version}.dist-info", {"METADATA": metadata, **extra}
    )


def use_real_cargo(monkeypatch, tmp_path):
    """rustup finds its toolchains through the home folder, which tests replace."""
    program("cargo")
    monkeypatch.setenv("RUSTUP_HOME", _RUSTUP_HOME)
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo-home"))


def python_entry(name, *lines):
    """An entry of a uv.lock or a poetry.lock."""
    return "\n".join(["[[package]]", f'name = "{name}"', 'version = "1.0.0"', *lines, ""])


def uv_lock(needs, *entries):
    """Its project is `app`, which needs these names."""
    edges = ", ".join(f'{{ name = "{name}" }}' for name in needs)
    project = python_entry("app", 'source = { editable = "." }', f"dependencies = [{edges}]")
    return "".join(["version = 1\n", project, *entries])


def poetry_lock(*entries):
    return "".join([*entries, '[metadata]\npython-versions = "^3.10"\n'])


def pylock(url=None, **packages):
    """Each package's value is more lines for its entry."""
    lock = 'lock-version = "1.0"\ncreated-by = "test"\n'
    for name, lines in packages.items():
        address = url or public_python_file(f"{name}-1.0.0-py3-none-any.whl")
        wheels = f'wheels = [{{ url = "{address}", hashes.sha256 = "{DIGEST}" }}]'
        lock += f'[[packages]]\nname = "{name}"\nversion = "1.0.0"\n{wheels}\n{lines}\n'
    return lock


def public_python_file(name):
    return f"https://{PyPI.file_storage_domain}/packages/ab/{name}"


def sample_project(tool):
    """The files of a small project, with the lockfile that the real tool wrote for it."""
    folder = CHECKOUT / "tests/samples/locks" / tool
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def edited(files, name, old, new):
    """The files with one replacement, which must apply."""
    assert old in files[name]
    return files | {name: files[name].replace(old, new)}
