"""What the tests of init and generate share."""

import tomllib

import yaml

from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.repositories import commit, git

SOURCE = f"https://example.com/acme/relkit@{'1' * 40}"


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
