import json
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.packages.projects import DOCUMENTS
from tests.stores.registries import SECRETS, Actions, Images, Npm, Pypi
from tests.support import binaries
from tests.support.publishing import World, open_world
from tests.support.repositories import git

BUILD = '#!/bin/sh\nmkdir -p "$(dirname "$1")"\ncp program "$1"\n'


@dataclass
class Stores:
    """A project that is packaged for three registries."""

    world: World
    npm: Npm
    pypi: Pypi
    images: Images
    actions: Actions

    @property
    def packages(self):
        index = {"repository": f"{self.pypi.url}/legacy/", "index": f"{self.pypi.url}/simple"}
        return {
            "npm": {"name": "@acme/hello", "registry": self.npm.url},
            "pypi": {"name": "hello-bin", "prereleases": ["beta"], **index},
            "image": {"name": f"{self.images.url.removeprefix('http://')}/acme/hello"},
        }

    def promote(self, version, channel, *options, **env):
        """Keywords replace the secrets. Actions passes one that is unset as empty text."""
        if not self.world.github.published(f"v{version}"):
            self.world.host(version)
        return self.world.relkit("promote", version, "--to", channel, *options, env=SECRETS | env)

    def revert(self, *options, **env):
        return self.world.relkit("revert", "--reason", "bad", *options, env=SECRETS | env)

    def build_under(self, version, **tables):
        """Build a version from a commit whose relkit.toml has these further keys."""
        root = self.world.project.root
        with self.world.configured(**tables):
            git(root, "commit", "--all", "--message", "Change the config")
            try:
                self.world.build(version)
            finally:
                git(root, "reset", "--hard", "HEAD~")

    def digest(self, version):
        assets = json.loads((self.world.build(version) / "release.json").read_text())["assets"]
        return next(asset["package"]["digest"] for asset in assets if asset["kind"] == "image")

    def is_untouched(self):
        return not (self.world.commits() or self.npm.writes() or self.pypi.forms or self.images.writes())


@pytest.fixture(scope="session")
def _stores_once(tmp_path_factory):
    with ExitStack() as stack:
        stores = Stores(None, *(stack.enter_context(kind()) for kind in (Npm, Pypi, Images, Actions)))
        tables = {
            "files": DOCUMENTS | {"build.sh": BUILD, "program": binaries.executable_for("linux-x64")},
            "project": {"maintainer": "Zoë <dev@acme.example>"},
            "build": {"targets": ["linux-x64"]},
            "channels": {"repository": "../git/tap"},
            "packages": stores.packages,
        }
        stores.world = stack.enter_context(
            open_world(tmp_path_factory.mktemp("stores"), lambda _urls: tables)
        )
        yield stores


@pytest.fixture
def stores(_stores_once):
    for part in vars(_stores_once).values():
        part.reset()
    return _stores_once
