import re
import stat
from pathlib import Path

import pytest

from relkit.provenance.keys import PrivateKey, PublicKey
from tests.support.commands import relkit
from tests.support.github import LoopbackGitHub
from tests.support.repositories import commit, git, write_files
from tests.support.scaffolds import (
    SOURCE,
    assert_linters_find_nothing,
    config_of,
    init,
    new_project,
    workflow,
)

PROGRAM = {"dist/linux-x64/hello": "#!/bin/sh\necho hello\n"}


def snapshot(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts
    }


def private_key(outcome):
    return Path(outcome.stdout.partition("Back up ")[2].splitlines()[0])


def test_a_public_project_gets_both_kinds_of_trust_and_its_steps(tmp_path):
    root = new_project(tmp_path, PROGRAM)
    outcome = init(root).exits(0)
    assert config_of(root)["trust"] == {"workflow": ".github/workflows/release.yml", "keys": ["relkit.pub"]}
    key = private_key(outcome)
    assert PrivateKey.read(key).public == PublicKey.read(root / "relkit.pub")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert not any(b"PRIVATE KEY" in data for data in snapshot(root).values())
    assert "PRIVATE KEY" not in outcome.output
    steps = re.split(r"\n +[0-9]\. ", outcome.stdout.partition("Left for you:")[2])[1:]
    for step, words in zip(
        steps, ("commit the new files", "relkit doctor --fix", "git tag v0.1.0"), strict=True
    ):
        assert words in step
    relkit("generate", "--check", cwd=root).exits(0)
    assert_linters_find_nothing(root)


def test_a_private_project_gets_the_key_alone_and_can_sign_with_it(tmp_path):
    root = new_project(tmp_path, PROGRAM)
    outcome = init(root, "--private").exits(0)
    assert config_of(root)["trust"] == {"keys": ["relkit.pub"]}
    assert "id-token" not in (root / ".github/workflows/release.yml").read_text()
    commit(root, tag="v1.0.0")
    relkit("build", "--key", private_key(outcome), cwd=root).exits(0)
    relkit("verify", cwd=root).exits(0)


@pytest.mark.parametrize(
    ("private", "token", "keyless"), [(False, False, True), (True, True, False), (True, False, False)]
)
def test_it_asks_github_whether_the_repository_is_public(tmp_path, private, token, keyless):
    with LoopbackGitHub(private=private) as github:
        root = new_project(tmp_path, PROGRAM, origin=f"{github.repository}.git")
        env = github.env | ({} if token else {"GH_TOKEN": ""})
        outcome = relkit("init", "--relkit-source", SOURCE, cwd=root, env=env).exits(0)
    assert ("workflow" in config_of(root)["trust"]) == keyless
    assert ("taken to be private" in outcome.stdout) != keyless


def test_where_github_does_not_answer_it_does_not_guess(tmp_path):
    with LoopbackGitHub() as github:
        root = new_project(tmp_path, PROGRAM, origin=github.repository)
        before = snapshot(root)
        github.fail(1, lasting=True)
        outcome = relkit("init", "--relkit-source", SOURCE, cwd=root, env=github.env).exits(3)
    assert "--public or --private" in outcome.stderr
    assert snapshot(root) == before


@pytest.mark.parametrize(
    "files",
    [
        {"relkit.toml": "# ours\n"},
        {".github/workflows/gate.yml": "ours", ".github/workflows/relkit-gate.yml": "ours too"},
        {"pyproject.toml": '[project]\nname = "hello"', "relkit-build.py": "ours"},
        {"relkit.pub": "not a key"},
        {".gitignore": "*.o".encode("utf-16")},
    ],
)
def test_it_overwrites_nothing_and_then_writes_nothing(tmp_path, home, files):
    root = new_project(tmp_path, PROGRAM | files)
    before = snapshot(root)
    init(root).exits(2)
    assert (snapshot(root), snapshot(home)) == (before, {})


def test_a_release_workflow_of_the_projects_own_is_kept_beside_the_new_one(tmp_path):
    ours = "on: push\njobs: {a: {steps: [{uses: actions/checkout@v4}]}}\n"
    root = new_project(tmp_path, PROGRAM | {".github/workflows/release.yml": ours})
    said = init(root).exits(0).stdout
    assert (root / ".github/workflows/release.yml").read_text() == ours
    assert config_of(root)["trust"]["workflow"] == ".github/workflows/relkit-release.yml"
    assert "turn it off" in said
    assert "relkit pin" in said
    relkit("generate", "--check", cwd=root).exits(0)


@pytest.mark.parametrize(
    "lost", [["relkit.toml"], ["relkit.toml", "relkit.pub", ".github/workflows/gate.yml"]]
)
def test_a_run_that_was_cut_short_can_be_run_again_with_the_same_key(tmp_path, home, lost):
    root = new_project(tmp_path, PROGRAM)
    first = init(root).exits(0)
    whole = snapshot(root), snapshot(home)
    for name in lost:
        (root / name).unlink()
    assert private_key(init(root).exits(0)) == private_key(first)
    assert (snapshot(root), snapshot(home)) == whole


def test_a_public_key_that_is_there_already_is_used(tmp_path, home):
    pem = PrivateKey.generate().public.pem
    root = new_project(tmp_path, PROGRAM | {"relkit.pub": pem})
    assert "private half of your relkit.pub" in init(root).exits(0).stdout
    assert ((root / "relkit.pub").read_bytes(), snapshot(home)) == (pem, {})


def test_the_private_key_is_never_put_in_the_repository(tmp_path):
    root = new_project(tmp_path, PROGRAM)
    before = snapshot(root)
    assert "RELKIT_CONFIG_DIR" in init(root, env={"RELKIT_CONFIG_DIR": root / "config"}).exits(2).stderr
    assert snapshot(root) == before


def test_a_member_of_a_monorepo_gets_its_own_tags_and_workflows(tmp_path):
    files = {f"tools/cli/{name}": text for name, text in PROGRAM.items()} | {
        "LICENSE": "Ours",
        ".gitmodules": "",
    }
    top = new_project(tmp_path, files)
    assert "git tag hello/v0.1.0" in init(top / "tools/cli").exits(0).stdout
    config = config_of(top / "tools/cli")
    assert (config["project"]["tag"], config["build"]["include"]) == ("{name}/v{version}", ["../../LICENSE"])
    assert config["trust"]["workflow"] == ".github/workflows/hello-release.yml"
    assert config["release"] == {"latest": False}
    assert (
        "submodule update" in workflow(top, "hello-release.yml")["jobs"]["pack-linux-x64"]["steps"][3]["run"]
    )


@pytest.mark.parametrize(
    "origin",
    [
        "https://github.com/acme/hello.git",
        "https://someone:planted-word@github.com/acme/hello/",
        "git@github.com:acme/hello.git",
        "git@github.com-work:acme/hello",
        "ssh://git@ssh.github.com:443/acme/hello.git",
    ],
)
def test_any_spelling_of_the_remote_gives_its_web_address(tmp_path, origin):
    root = new_project(tmp_path, PROGRAM, origin=origin)
    assert "planted-word" not in init(root).exits(0).output
    assert config_of(root)["project"]["repository"] == "https://github.com/acme/hello"


def test_what_the_project_does_not_say_is_asked_for(tmp_path):
    root = new_project(tmp_path, {"dist/linux-x64/7zip": "#!/bin/sh\n"}, origin=None)
    assert "--repository" in init(root).exits(2).stderr
    place = ("--repository", "https://github.com/acme/zip")
    assert "--name" in init(root, *place).exits(2).stderr
    init(root, *place, "--name", "zip7").exits(0)
    assert config_of(root)["project"] == {"name": "zip7", "repository": place[1]}


def test_it_works_before_git_init(tmp_path):
    write_files(tmp_path, PROGRAM)
    init(tmp_path, "--repository", "https://github.com/acme/hello").exits(0)
    relkit("generate", "--check", cwd=tmp_path).exits(0)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, b"/release/\n/release.pack/\n"),
        ({".gitignore": b"/release/\n"}, b"/release/\n/release.pack/\n"),
        ({".gitignore": b"release*\n"}, b"release*\n"),
        ({".gitignore": b"# \xe9\r\n*.o"}, b"# \xe9\r\n*.o\r\n/release/\r\n/release.pack/\r\n"),
        ({"release/notes.py": "the project's own"}, b"/release.pack/\n"),
    ],
)
def test_gitignore_gains_only_what_is_missing(tmp_path, home, files, expected):
    write_files(home, {".gitconfig": "[core]\nexcludesFile = ~/ignore\n", "ignore": "release.pack\n"})
    root = new_project(tmp_path, PROGRAM | files)
    init(root).exits(0)
    assert (root / ".gitignore").read_bytes() == expected


@pytest.mark.parametrize("link", [".gitignore", ".github", "relkit.pub", "relkit.toml"])
def test_nothing_is_written_through_a_link(tmp_path, link):
    root, outside = new_project(tmp_path, PROGRAM), tmp_path / "outside"
    outside.mkdir()
    (root / link).symlink_to(outside / "target")
    before = snapshot(root)
    init(root).exits(2)
    assert (snapshot(root), list(outside.iterdir())) == (before, [])


@pytest.mark.parametrize(
    ("folder", "tags", "stated", "spelling", "step"),
    [
        (".", ["v0.7.1", "v0.10.0", "v1", "20240101"], None, None, "git tag v0.10.1 "),
        (".", ["15.1.0", "other-16.0.0"], "15.2.0", "{version}", "not out yet:\n       git tag 15.2.0 "),
        (".", ["0.6"], "0.6", "{version}", "Commit the version 0.7 in VERSION"),
        (".", ["v2.0.0-rc.1"], None, None, "git tag v2.0.0 "),
        (".", ["1.6rc2", "hello-1.6", "hello-1.8.2"], None, "{name}-{version}", "git tag hello-1.8.3 "),
        (".", ["v1.0.0", "v1.1.0", "1.1.0", "2.0.0-rc.1"], None, None, "git tag v1.1.1 "),
        (".", ["0.8.0", "0.9.0", "v1.0.0"], None, None, "git tag v1.0.1 "),
        ("cli", ["v3.0.0", "hello-v1.2.0"], None, "{name}-v{version}", "git tag hello-v1.2.1 "),
    ],
)
def test_a_project_goes_on_from_the_tags_that_it_has(tmp_path, folder, tags, stated, spelling, step):
    files = PROGRAM | ({"VERSION": stated} if stated else {})
    top = new_project(tmp_path, {f"{folder}/{name}": text for name, text in files.items()})
    for tag in tags:
        git(top, "tag", tag)
    said = init(top / folder).exits(0).stdout
    assert step in said
    assert config_of(top / folder)["project"].get("tag") == spelling
