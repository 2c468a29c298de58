"""What the tests of init and generate share."""

import json
import os
import platform
import shlex
import tarfile
import tomllib
import zipfile
from pathlib import Path

import yaml

from relkit.model.targets import known_target
from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.repositories import commit, git

SOURCE = f"https://example.com/acme/relkit@{'1' * 40}"
HERE = known_target(f"{platform.system()}-{platform.machine()}").name
# Read before the tests get a home of their own.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup"
RUST_MAIN = 'fn main() { println!("hello"); }'
GO_MAIN = "package main\n\nvar version string\n\nfunc main() { println(version) }\n"


def workflow(top, name):
    """A workflow as data. YAML 1.1 reads its key `on` as True."""
    document = yaml.safe_load((top / ".github/workflows" / name).read_bytes())
    return {"on" if key is True else key: value for key, value in document.items()}


def assert_linters_find_nothing(top):
    files = sorted((top / ".github/workflows").iterdir())
    run(program("actionlint"), f"-shellcheck={program('shellcheck')}", *files, cwd=top).exits(0)
    run(program("zizmor"), "--offline", "--strict-collection", *files, cwd=top).exits(0)
    results = relkit("verify", "--workflows", "--format", "json", cwd=top).exits(0).json["results"]
    assert {result["status"] for result in results} == {"pass"}


def new_project(folder, files, *, origin="https://github.com/acme/hello"):
    root = folder / "a project"
    commit(root, files)
    if origin:
        git(root, "remote", "add", "origin", origin)
    return root


def init(root, *arguments, env=None):
    return relkit("init", "--public", "--relkit-source", SOURCE, *arguments, cwd=root, env=env)


def config_of(root):
    return tomllib.loads((root / "relkit.toml").read_text())


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "1.2.0"\nedition = "2021"\n{more}\n'


def drafted(tmp_path, files):
    root = new_project(tmp_path, files)
    init(root).exits(0)
    return config_of(root)


def trial(root, *more, env=None, untracked=""):
    """Run the trial build that init prints, and return the release's manifest."""
    said = init(root).exits(0).stdout
    command = next(shlex.split(line) for line in said.splitlines() if "relkit build --dev" in line)
    assert_linters_find_nothing(root)
    if "cargo generate-lockfile" in said:
        run("cargo", "generate-lockfile", cwd=root, env=env).exits(0)
    commit(root)
    relkit(*command[1:], *more, cwd=root, env=env).exits(0)
    assert git(root, "status", "--porcelain") == untracked, "the next build would be dirty"
    return json.loads((root / "release/release.json").read_text())


def output_of(root, name="hello"):
    with tarfile.open(root / f"release/hello-{HERE}.tar.gz") as archive:
        archive.extractall(root / "unpacked", filter="data")
    return run(root / "unpacked" / name).exits(0).output.strip()


def planned(root, version="1.2.0"):
    """The names of the files that a release would hold."""
    commit(root)
    files = relkit("plan", "--version", version, "--format", "json", cwd=root).exits(0).json["files"]
    return {file["name"] for file in files}


def left_over(root):
    """The settings that relkit.toml lists as not carried over, as one text."""
    return (root / "relkit.toml").read_text().partition("# These were not carried over")[2]


def paths_in(archive):
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return sorted(name for name in zipped.namelist() if not name.endswith("/"))
    with tarfile.open(archive) as tar:
        return sorted(member.name for member in tar if not member.isdir())


def path_with(*programs):
    return os.pathsep.join([os.environ["PATH"], *(str(Path(program(name)).parent) for name in programs)])
