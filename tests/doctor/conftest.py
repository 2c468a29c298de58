import pytest

from relkit.provenance.keys import write_key_pair
from tests.support.commands import relkit
from tests.support.github import LoopbackGitHub
from tests.support.repositories import commit, write_files

CONFIG = """
[project]
name = "hello"
repository = "{repository}"
{project}

[build]
targets = ["linux-x64", "windows-x64"]
binaries = ["dist/{{target}}/hello{{exe}}"]

[trust]
keys = ["relkit.pub"]
{trust}

[ci]
relkit-source = "https://example.com/acme/relkit@{commit}"
audit = {audit}
{ci}
"""


class DoctoredProject:
    """A project with its key where `init` keeps it, and its repository on the loopback GitHub."""

    def __init__(self, folder, github):
        self.root, self.github = folder / "hello", github
        self.env = github.env | {"RELKIT_CONFIG_DIR": folder / "config"}
        host = github.url.removeprefix("http://").replace(":", "-")
        self.key = folder / "config/keys" / host / "acme/hello/hello.key"
        self.root.mkdir()
        write_key_pair(self.key, self.root / "relkit.pub")

    def configure(self, ci="", *, project="", trust="", audit="false", files=None):
        """Write the config, generate the workflows and commit. `ci` may go on with further tables."""
        settings = {"ci": ci, "project": project, "trust": trust, "audit": audit}
        config = CONFIG.format(repository=self.github.repository, commit="1" * 40, **settings)
        write_files(self.root, {"relkit.toml": config, **(files or {})})
        relkit("generate", cwd=self.root).exits(0)
        commit(self.root)
        return self

    def doctor(self, *arguments, env=None):
        return relkit("doctor", "--format", "json", *arguments, cwd=self.root, env=self.env | (env or {}))

    def findings(self, *arguments, env=None):
        """Every result that is no pass, as "STATUS CHECK SUBJECT" with its detail."""
        results = self.doctor(*arguments, env=env).json["results"]
        return {
            f"{result['status']} {result['check']} {result['subject']}": result["detail"]
            for result in results
            if result["status"] != "pass"
        }

    @property
    def writes(self):
        return [request for request in self.github.server.requests if request.method != "GET"]


@pytest.fixture
def github():
    with LoopbackGitHub() as github:
        yield github


@pytest.fixture
def project(tmp_path, github):
    return DoctoredProject(tmp_path, github)
