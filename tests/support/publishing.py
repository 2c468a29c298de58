"""A project with a GitHub, a git host and a static host of its own, all on loopback."""

import json
import shutil
import tomllib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from relkit.system.files import file_digest
from tests.support.github import LoopbackGitHub
from tests.support.github_git import GitHost, file_in, make_bare
from tests.support.projects import Project, make_project, to_toml
from tests.support.repositories import commit, git
from tests.support.server import Server, serve_folder


@dataclass
class World:
    """Builds are kept across `reset`, which empties the hosts."""

    project: Project
    github: LoopbackGitHub
    git_host: GitHost
    static_host: Server
    builds: dict = field(default_factory=dict)

    @property
    def folder(self):
        return self.project.root.parent

    @property
    def tap(self):
        return self.git_host.folder / "tap"

    @property
    def site(self):
        return self.folder / "site"

    def reset(self):
        self.github.reset()
        for name in ("git", "site"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for name in ("tap", "brew", "scoop"):
            shutil.copytree(self.folder / "empty.git", self.git_host.folder / name)
        self.git_host.requests.clear()
        return self

    def relkit(self, *arguments, env=None):
        return self.project.relkit(*arguments, env=self.github.env | self.git_host.env | (env or {}))

    def build(self, version, label=""):
        """Another `label` is the same version sealed again."""
        if (version, label) not in self.builds:
            out = self.folder / "builds" / f"{version}{label}"
            self.builds[version, label] = self.project.build("--version", version, "--out", out)
        return self.builds[version, label]

    def digest(self, version):
        return file_digest(self.build(version) / "SHA256SUMS")

    def publish(self, version, *arguments, env=None):
        return self.relkit("publish", self.build(version), *arguments, env=env)

    def host(self, *versions):
        """Put versions on GitHub as `publish --no-promote` leaves them."""
        for version in versions:
            self.github.add_release(f"v{version}", self.build(version), prerelease=True)
            self.github.tags[f"v{version}"] = self.project.commit

    def promote(self, version, *channels):
        if not self.github.published(f"v{version}"):
            self.host(version)
        for channel in channels:
            self.relkit("promote", version, "--to", channel).exits(0)

    def state(self):
        return json.loads(file_in(self.tap, "hello/channels.json"))

    def pointers(self):
        return {name: pointer["version"] for name, pointer in self.state()["channels"].items()}

    def files(self, bare=None):
        return git(bare or self.tap, "ls-tree", "-r", "--name-only", "HEAD").splitlines()

    def commits(self, bare=None):
        return git(bare or self.tap, "log", "--all", "--format=%s").splitlines()

    def push(self, files, bare=None):
        """Someone else's commit. A value of None deletes the file."""
        clone = self.folder / "by-hand"
        shutil.rmtree(clone, ignore_errors=True)
        git(self.folder, "clone", "--quiet", bare or self.tap, clone)
        for name in [name for name, content in files.items() if content is None]:
            (clone / name).unlink()
        commit(clone, {name: content for name, content in files.items() if content is not None})
        git(clone, "push", "--quiet", "origin", "HEAD:main")

    @contextmanager
    def configured(self, **tables):
        """Add keys to relkit.toml, or with None drop a table, for a while. Build first: the tree is dirty."""
        path = self.project.root / "relkit.toml"
        saved = path.read_text()
        config = tomllib.loads(saved)
        for name, keys in tables.items():
            config[name] = None if keys is None else config.get(name, {}) | keys
        path.write_text(to_toml(config))
        try:
            yield
        finally:
            path.write_text(saved)

    def writes(self):
        return [request for request in self.github.server.requests if request.method != "GET"]


@contextmanager
def open_world(folder, tables=lambda _urls: {}):
    """`tables` takes the addresses (`git`, `site`) and gives the tables of relkit.toml, and `files`."""
    with ExitStack() as stack:
        github = stack.enter_context(LoopbackGitHub())
        git_host = stack.enter_context(GitHost(folder / "git", github))
        static_host = stack.enter_context(Server(serve_folder(folder / "site")))
        own = tables({"git": git_host.url, "site": static_host.url})
        own["project"] = {"repository": github.repository} | own.get("project", {})
        own["build"] = {"targets": ["linux-x64", "windows-x64"]} | own.get("build", {})
        make_bare(folder / "empty.git")
        yield World(make_project(folder, tag=None, **own), github, git_host, static_host).reset()


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read_outputs(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())
