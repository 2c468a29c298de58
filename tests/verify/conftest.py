"""Real releases, built once. A test that changes one takes a copy."""

import pytest

from tests.support.projects import make_project
from tests.support.sigstore import Sigstore

WORKFLOW = ".github/workflows/release.yml"
TARGETS = {"targets": ["linux-x64", "linux-arm64"]}


@pytest.fixture(autouse=True)
def _outside_any_project(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))


@pytest.fixture(scope="session")
def sigstore(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("sigstore")) as running:
        yield running


@pytest.fixture(scope="session")
def signed(tmp_path_factory):
    """hello 1.0.0, signed by a key."""
    project = make_project(tmp_path_factory.mktemp("signed"), build=TARGETS)
    project.build()
    return project


@pytest.fixture(scope="session")
def keyless(tmp_path_factory, sigstore):
    """hello 1.0.0, with keyless provenance alone."""
    trust = {"workflow": WORKFLOW, "keys": None}
    project = make_project(tmp_path_factory.mktemp("keyless"), build=TARGETS, trust=trust)
    project.relkit("build", env=sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit)).exits(0)
    return project


@pytest.fixture(scope="session")
def both(tmp_path_factory, sigstore):
    """hello 1.0.0, with keyless provenance and a key's signature."""
    project = make_project(tmp_path_factory.mktemp("both"), build=TARGETS, trust={"workflow": WORKFLOW})
    project.build(env=sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit))
    return project


@pytest.fixture
def acme(sigstore):
    """The flags that trust acme/hello's workflows."""
    return ["--repo", "acme/hello", "--trusted-root", sigstore.trusted_root, "--offline"]
