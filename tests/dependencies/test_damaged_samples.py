"""The real tools' files, damaged, give an inventory or an error that names a file, and never a crash."""

import json
import random
import re
from pathlib import Path

import pytest

from relkit.audit.inputs.discovery import discover
from relkit.system.errors import InputError
from tests.support.locks import read, sample_project, versions

TOOLS = ["yarn1", "yarn4", "pnpm", "pnpm8", "bun", "pipenv", "pdm", "bundler", "composer", "gradle", "nuget"]
LOCKFILES = [
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "Pipfile.lock",
    "pdm.lock",
    "Gemfile.lock",
    "composer.lock",
    "gradle.lockfile",
    "packages.lock.json",
    "a.spdx.json",
]
PIECES = [*"\"'\\()[]{}#@=>/:,*&|\n -\0é", "", "null", "[]", "{}", "0", "patch:", "npm:", "\\ud800", "../"]
ROOT = Path("/project").absolute()


class Files:
    """A tree in memory."""

    root = ROOT

    def __init__(self, files):
        self._files = {ROOT / name: content.encode() for name, content in files.items()}

    def files(self, _folder):
        return list(self._files)

    def is_file(self, path):
        return path in self._files

    def read(self, path):
        if path not in self._files:
            raise InputError(f"{path} is missing")
        return self._files[path]


def damaged(files, chance):
    name = chance.choice([name for name, content in files.items() for _ in range(1 + len(content) // 200)])
    words = re.findall(r'"[^"\n]*"|\w+|.|\n', files[name])
    for _ in range(chance.randint(1, 2)):
        start = chance.randrange(len(words))
        words[start : start + chance.randint(0, 2)] = [
            chance.choice([chance.choice(PIECES), chance.choice(words)])
        ]
    return files | {name: "".join(words)}


@pytest.mark.parametrize("tool", TOOLS)
def test_spliced_text(tool, rounds=60):
    chance, files = random.Random(tool), sample_project(tool)
    for _ in range(rounds):
        inventories = discover(
            [ROOT], Files(damaged(files, chance)), lambda _path: False
        ).inventories.values()
        assert [package.subject for inventory in inventories for package in inventory.packages]


@pytest.mark.parametrize("name", LOCKFILES)
@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00\xfe", b"[" * 100_000, b"<<<<<<< HEAD\n"], ids=lambda data: str(len(data))
)
def test_an_empty_or_foreign_file_is_an_error(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read(tmp_path, {name: content})


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("pnpm-lock.yaml", ALIASES, "aliases expand past the limit"),
        ("pnpm-lock.yaml", "packages: {}\npackages: {}\n", "a key twice"),
        ("pnpm-lock.yaml", "<<: {packages: {}}\n", "merge key"),
        ("pnpm-lock.yaml", "lockfileVersion: '12.0'\n", "only lockfileVersion"),
        ("yarn.lock", f'__metadata: {{}}\n"{"a@patch:" * 50}": {{}}\n', "layers of patches"),
        ("bun.lock", json.dumps({"lockfileVersion": 1, "packages": {"a/" * 99: ["a@1"]}}), "64 levels"),
        ("Gemfile.lock", "GEM\n  specs:\n" + "    a (1)\n" * 101 + "DEPENDENCIES\n", "100 entries"),
        ("Gemfile", "gem 'a',\n" * 1000, "longer than the limit"),
        ("Gemfile", "group :a do\n" * 1000, "deeper than the limit"),
        ("a.csproj", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "DOCTYPE"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_cost_much_or_hide_a_package_is_refused(tmp_path, name, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, {name: content})


@pytest.mark.parametrize(
    ("tool", "name"), [("yarn1", "yarn.lock"), ("yarn4", "yarn.lock"), ("gradle", "gradle.lockfile")]
)
def test_a_comment_ends_at_a_lone_carriage_return(tmp_path, tool, name):
    lock = sample_project(tool)[name]
    assert versions(read(tmp_path, {name: lock.replace("\n", "\r").encode()})) == versions(
        read(tmp_path, {name: lock})
    )


def test_an_indented_comment_in_a_yarn_lock_is_no_field(tmp_path):
    lock = sample_project("yarn1")["yarn.lock"]
    commented = lock.replace("  dependencies:\n", "  dependencies:\n    # why\n  # why\n")
    assert commented != lock
    assert read(tmp_path, {"yarn.lock": commented}).graph == read(tmp_path, {"yarn.lock": lock}).graph


@pytest.mark.parametrize("lines", ['  version "1.0.0"', 'a@1:\n    b "1"', "a@1:\n  dependencies:\n    b:"])
def test_a_field_out_of_place_in_a_yarn_lock_is_named_by_its_line(tmp_path, lines):
    content = f"# yarn lockfile v1\n{lines}"
    with pytest.raises(InputError, match=f"line {len(content.splitlines())} is not as Yarn writes it"):
        read(tmp_path, {"yarn.lock": content})
