"""Why the workflows keep other identities out of release.yml: only that file's own jobs can sign."""

import hashlib

import pytest

from tests.support.projects import make_project
from tests.support.sigstore import Sigstore

RELEASE = ".github/workflows/release.yml"
TAG = "refs/tags/v1.0.0"


@pytest.mark.parametrize(
    ("started", "holding", "code"),
    [("release", "release", 0), ("release", "codesign-windows", 1), ("promote", "promote", 1)],
)
def test_the_identity_of_a_signer_or_of_a_store_signs_no_release(tmp_path, started, holding, code):
    project = make_project(
        tmp_path, build={"targets": ["linux-x64"]}, trust={"workflow": RELEASE, "keys": None}
    )
    with Sigstore(tmp_path / "sigstore") as sigstore:
        project.relkit("build", env=sigstore.job(ref=TAG, commit=project.commit)).exits(0)
        job = sigstore.job(
            workflow=f".github/workflows/{started}.yml",
            job_workflow_ref=f"acme/hello/.github/workflows/{holding}.yml@{TAG}",
            ref=TAG,
            commit=project.commit,
        )
        bundle = project.release / "provenance.sigstore.json"
        files = (path for path in project.release.iterdir() if path != bundle)
        digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        bundle.write_bytes(sigstore.sign_statement(sigstore.provenance(digests, job), job))
    outcome = project.relkit("verify", "release", "--trusted-root", sigstore.trusted_root).exits(code)
    assert ("expected signer" in outcome.stdout) == bool(code)
