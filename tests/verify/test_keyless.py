"""Releases that relkit sealed keyless."""

import pytest

from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.sigstore import Sigstore
from tests.support.verifying import copy_of, digests, rewrite_sums, swap, verify

ARCHIVE, OTHER = "hello-linux-x64.tar.gz", "hello-linux-arm64.tar.gz"
BUNDLE = "provenance.sigstore.json"
WORKFLOW = ".github/workflows/release.yml"
SIGNER = f"https://github.com/acme/hello/{WORKFLOW}@refs/tags/v1.0.0"
ISSUER = "https://token.actions.githubusercontent.com"


@pytest.fixture
def release(keyless, tmp_path):
    return copy_of(keyless.release, tmp_path / "release")


@pytest.fixture
def by_project(keyless, sigstore):
    def check(*arguments, exits, project=keyless):
        return verify(
            *arguments, cwd=project.root, env={"RELKIT_SIGSTORE_CONFIG": sigstore.config}, exits=exits
        )

    return check


@pytest.fixture
def attest_again(release, keyless, sigstore):
    """Replace the bundle by a genuine one from another run, after any `edit` of its predicate."""

    def attest_again(edit=lambda _definition: None, **run):
        job = sigstore.job(**{"ref": "refs/tags/v1.0.0", "commit": keyless.commit} | run)
        files = {path.name: path.read_bytes() for path in release.iterdir() if path.name != BUNDLE}
        statement = sigstore.provenance(digests(files), job)
        edit(statement["predicate"]["buildDefinition"])
        (release / BUNDLE).write_bytes(sigstore.sign_statement(statement, job))

    return attest_again


@pytest.mark.parametrize("rekor", [1, 2])
def test_gh_cosign_and_relkit_accept_a_sealed_release(tmp_path, rekor):
    project = make_project(
        tmp_path, build={"targets": ["linux-x64"]}, trust={"workflow": WORKFLOW, "keys": None}
    )
    with Sigstore(tmp_path / "sigstore", rekor=rekor) as sigstore:
        project.relkit("build", env=sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit)).exits(0)
    root = sigstore.trusted_root
    gh = [program("gh"), "attestation", "verify", "--repo", "acme/hello", "--custom-trusted-root", root]
    cosign = [program("cosign"), "verify-blob-attestation", "--trusted-root", root, "--use-signed-timestamps"]
    cosign += ["--certificate-identity", SIGNER, "--certificate-oidc-issuer", ISSUER]
    for peer in (gh, cosign):
        run(*peer, "--bundle", BUNDLE, ARCHIVE, cwd=project.release).exits(0)
        run(*peer, "--bundle", BUNDLE, "../relkit.toml", cwd=project.release).exits(1)
    verify(project.release, "--repo", "acme/hello", "--trusted-root", root, exits=0)


def test_success_says_who_built_it(by_project, release, keyless, sigstore):
    facts = by_project(release, exits=0).facts
    assert facts["built_by"].pop("time").endswith("Z")
    assert facts["built_by"] == {
        "repository": "https://github.com/acme/hello",
        "workflow": WORKFLOW,
        "ref": "refs/tags/v1.0.0",
        "commit": keyless.commit,
        "run": "https://github.com/acme/hello/actions/runs/1001/attempts/1",
        "runner": "github-hosted",
    }
    assert facts["trust"]["root"] == [str(sigstore.config)]


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({}, None),
        ({"repository": "Acme/Hello"}, None),
        ({"ref": "refs/heads/main"}, "expected ref refs/tags/v1.0.0, found refs/heads/main"),
        ({"ref": "refs/heads/v1.0.0"}, "expected ref"),
        ({"ref": "refs/tags/v0.9.0"}, "expected ref"),
        ({"workflow": ".github/workflows/ci.yml"}, "expected signer"),
        ({"workflow": ".github/workflows/Release.yml"}, "expected signer"),
        ({"workflow": f"{WORKFLOW}@x.yml"}, "expected signer"),
        ({"repository": "acme/hello2"}, "expected repository"),
        ({"repository": "fork/hello", "job_workflow_ref": SIGNER.split("/", 3)[3]}, "expected repository"),
        ({"iss": "https://issuer.example"}, "expected issuer"),
        ({"commit": "2" * 40}, "release.json names commit"),
    ],
)
def test_the_projects_trust_holds(by_project, release, attest_again, run, cause):
    attest_again(**run)
    assert (cause or "") in str(by_project(release, exits=1 if cause else 0).details("fail"))


def test_without_the_manifest_the_ref_must_still_be_a_release_tag(
    by_project, release, attest_again, tmp_path
):
    one = copy_of(release, tmp_path / "few", ARCHIVE, "SHA256SUMS", BUNDLE) / ARCHIVE
    by_project(one, "--version", "1.0.0", exits=0).says("pass", "1.0.0")
    by_project(one, "--version", "1.1.0", exits=1).says("fail", "1.1.0", "found 1.0.0")
    attest_again(ref="refs/tags/nightly")
    by_project(one, "--bundle", release / BUNDLE, exits=1).says("fail", str(release / BUNDLE), "expected ref")


@pytest.mark.parametrize(
    ("edit", "what"),
    [
        (
            lambda d: d["externalParameters"]["workflow"].update(repository="https://github.com/a/b"),
            "repository",
        ),
        (lambda d: d["externalParameters"]["workflow"].update(ref="refs/tags/v2"), "ref"),
        (lambda d: d["resolvedDependencies"][0].update(uri="git+https://github.com/a/b@x"), "repository"),
        (lambda d: d["resolvedDependencies"][0].update(digest={"gitCommit": "f" * 40}), "commit"),
    ],
)
def test_the_predicate_must_agree_with_the_certificate(release, attest_again, acme, edit, what):
    attest_again(edit)
    for target in (release, release / ARCHIVE):
        verify(target, *acme, exits=1).says("fail", BUNDLE, f"its predicate names {what}")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--signer-workflow", f"ACME/hello/{WORKFLOW}"], None),
        (["--signer-workflow", f"github.com/acme/hello/{WORKFLOW}@refs/tags/v1.0.0"], None),
        (["--signer-workflow", f"acme/hello/{WORKFLOW}@refs/tags/v1"], "expected signer"),
        (["--signer-workflow", "acme/hello/.github/workflows/release"], "expected signer"),
        (["--signer-workflow", "acme/hello/.github/workflows/.*"], "expected signer"),
        (["--identity", SIGNER], None),
        (["--identity", SIGNER[:-1]], "expected identity"),
        (["--source-ref", "v1.0.0"], "expected ref"),
        (["--deny-self-hosted-runners"], "expected runner github-hosted, found self-hosted"),
    ],
)
def test_flags_compare_whole_values(release, attest_again, acme, flags, cause):
    attest_again(runner_environment="self-hosted")
    assert (cause or "") in str(verify(release, *acme, *flags, exits=1 if cause else 0).details("fail"))


def test_flags_narrow_the_projects_trust(by_project, release, keyless):
    by_project(release, "--source-digest", keyless.commit.upper(), "--deny-self-hosted-runners", exits=0)
    by_project(release, "--source-digest", keyless.commit[:12], exits=1).says(
        "fail", BUNDLE, "expected commit"
    )


def test_a_reusable_workflow_must_be_named(release, attest_again, acme):
    attest_again(job_workflow_ref="acme/hello-ci/.github/workflows/sign.yml@refs/heads/main")
    flag = "--signer-workflow acme/hello-ci/.github/workflows/sign.yml"
    verify(release, *acme, exits=1).says("fail", BUNDLE, flag)
    built_by = verify(release, *acme, *flag.split(), exits=0).facts["built_by"]
    assert (built_by["workflow"], "hello-ci" in built_by["signer"]) == (WORKFLOW, True)


def test_swapped_files_fail_with_rewritten_sums(release, acme):
    swap(release / ARCHIVE, release / OTHER)
    rewrite_sums(release)
    verify(release, *acme, exits=1).says("fail", ARCHIVE, "swapped").says("fail", "SHA256SUMS", "changed")


def test_a_file_dropped_from_the_sums_too_fails(release, acme):
    (release / OTHER).unlink()
    rewrite_sums(release)
    verify(release, *acme, exits=1).says("fail", OTHER, "missing")


def test_a_removed_bundle_fails_without_asking_anyone(by_project, release):
    (release / BUNDLE).unlink()
    by_project(release, exits=1).says("fail", BUNDLE, "missing")


def test_a_key_signed_bundle_does_not_stand_in_for_keyless(signed, acme):
    verify(signed.release, *acme, exits=1).says("fail", BUNDLE, "--key")


def test_a_workflow_and_keys_must_both_pass(by_project, both, tmp_path):
    release = copy_of(both.release, tmp_path / "both")
    assert {"signature", "provenance"} <= by_project(release, project=both, exits=0).checks_passed
    for name in ("SHA256SUMS.sig", BUNDLE):
        (release / name).write_bytes(b"{}")
        assert set(by_project(release, project=both, exits=1).details("fail")) == {name}
        copy_of(both.release, release)
    one = copy_of(release, tmp_path / "few", ARCHIVE, BUNDLE) / ARCHIVE
    by_project(one, project=both, exits=1).says("fail", "SHA256SUMS.sig")


def test_one_kind_of_trust_does_not_claim_the_other(both, acme):
    by_key = verify(both.release, "--key", both.public_key, exits=0)
    assert "provenance" not in by_key.checks_passed and "--repo" in by_key.not_asked
    by_workflow = verify(both.release, *acme, exits=0)
    assert "signature" not in by_workflow.checks_passed and "--key" in by_workflow.not_asked


def test_only_a_signed_manifest_excuses_the_provenance(both, signed):
    verify(both.release, "--key", signed.public_key, exits=1).says("fail", BUNDLE, "keyless")


def test_the_manifest_must_name_the_certificates_repository(release, attest_again, acme):
    attest_again(repository="fork/hello")
    verify(release, *acme, "--repo", "fork/hello", exits=1).says("fail", "hello 1.0.0", "names repository")
