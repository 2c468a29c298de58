"""Small projects in real git repositories, and real releases of them."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from relkit.provenance.keys import write_key_pair
from tests.support.commands import relkit
from tests.support.repositories import commit, git

BUILD_SCRIPT = """#!/bin/sh
# A stand-in program that says which build it is.
mkdir -p "$(dirname "$1")"
printf '#!/bin/sh\\necho "%s"\\n' "$2" > "$1"
"""


def to_toml(tables):
    """`tables` maps a table's name to its keys. A value of None is left out."""

    def value(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(pairs(item)) + " }"
        if isinstance(item, list | tuple):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(item, ensure_ascii=False)

    def pairs(table):
        return [f"{json.dumps(key)} = {value(item)}" for key, item in table.items() if item is not None]

    return "".join(
        "\n".join([f"[{name}]", *pairs(table), ""]) for name, table in tables.items() if table is not None
    )


@dataclass
class Project:
    root: Path
    key: Path
    """The private key, outside the repository. Its public half is root/relkit.pub."""

    @property
    def release(self):
        return self.root / "release"

    @property
    def packs(self):
        return self.root / "release.pack"

    @property
    def public_key(self):
        return self.root / "relkit.pub"

    @property
    def commit(self):
        return git(self.root, "rev-parse", "HEAD")

    @property
    def manifest(self):
        return json.loads((self.release / "release.json").read_text())

    def archived(self):
        """The bytes of each file in the linux-x64 archive, by name."""
        with tarfile.open(next(self.release.glob("*[lL]inux[-_]x*.tar.gz"))) as archive:
            return {member.name: archive.extractfile(member).read() for member in archive}

    def relkit(self, *arguments, env=None):
        return relkit(*arguments, cwd=self.root, env=env)

    def build(self, *arguments, env=None):
        """Build with the project's key, and return the release's folder."""
        self.relkit("build", "--key", self.key, *arguments, env=env).exits(0)
        return Path(arguments[arguments.index("--out") + 1]) if "--out" in arguments else self.release


def make_project(folder, *, files=None, tag="v1.0.0", **tables):
    """A committed and tagged project in folder/project, whose program prints "NAME VERSION TARGET".

    Each keyword is a table of relkit.toml, merged over the defaults; `trust=None` takes one away.
    """
    defaults = {
        "project": {
            "name": "hello",
            "description": "Print a greeting",
            "license": "MIT",
            "repository": "https://github.com/acme/hello",
        },
        "build": {
            "targets": ["linux-x64", "linux-arm64", "macos-arm64", "windows-x64"],
            "command": ["./build.sh", "out/{target}/{name}{exe}", "{name} {version} {target}"],
            "binaries": ["out/{target}/{name}{exe}"],
        },
        "trust": {"keys": ["relkit.pub"]},
    }
    merged = defaults | {
        name: table if table is None else defaults.get(name, {}) | table for name, table in tables.items()
    }
    project = Project(folder / "project", folder / "relkit.key")
    write_key_pair(project.key, project.public_key)
    own = {
        ".gitignore": "/out/\n/release/\n/release.pack/\n",
        "build.sh": BUILD_SCRIPT,
        "relkit.toml": to_toml(merged),
    }
    commit(project.root, own | (files or {}), tag=tag)
    return project


def one_target(folder, files=None, **build):
    """A project for linux-x64 alone, with these keys of [build]."""
    return make_project(folder, files=files, build={"targets": ["linux-x64"]} | build)
