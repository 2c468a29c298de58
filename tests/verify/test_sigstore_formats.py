"""Sigstore's other formats: cosign 2's, the SLSA generator's, and GitHub's attestation of a release."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from relkit.provenance.statement import SLSA_V0_2, SLSA_V1
from tests.support.commands import run
from tests.support.github import LoopbackGitHub
from tests.support.needs import program
from tests.support.sigstore import Sigstore
from tests.support.verifying import FILES, as_cosign_2, attest, digests, folder_of, sha256, verify

LINUX, MACOS = FILES
GENERATORS = "slsa-framework/slsa-github-generator/.github/workflows"


@pytest.fixture
def release(tmp_path):
    return folder_of(tmp_path / "release", FILES)


@pytest.fixture
def online(acme):
    return acme[:-1]


@pytest.fixture
def cosign_2(sigstore, tmp_path):
    # With a key for the certificate log, it does not ask public Sigstore for its root.
    env = {"COSIGN_PASSWORD": "", "SIGSTORE_CT_LOG_PUBLIC_KEY_FILE": "unused", "TUF_MIRROR": sigstore.url}

    def cosign(command, *arguments, keyless=True):
        if keyless:
            services = ["--fulcio-url", sigstore.url, "--rekor-url", sigstore.url, "--insecure-skip-verify"]
            arguments = ["--yes", *services, "--identity-token", sigstore.token(sigstore.job()), *arguments]
        run(program("cosign2"), command, *arguments, cwd=tmp_path, env=env).exits(0)

    return cosign


def test_cosign_2s_bundle(cosign_2, release, acme):
    cosign_2("sign-blob", "--bundle", release / f"{LINUX}.bundle", release / LINUX)
    found = verify(release / LINUX, *acme, "--signature-only", exits=0)
    assert found.checks_passed == {"signature"} and found.facts["signed_by"]["ref"] == "refs/tags/v1.2.0"
    verify(release / LINUX, *acme, exits=1).says("fail", LINUX, "--signature-only")
    verify(release / LINUX, *acme, "--signature-only", "--repo=acme/other", exits=1)
    verify(folder_of(release, {LINUX: b"other"}) / LINUX, *acme, "--signature-only", exits=1)


def test_cosign_2s_attestation(cosign_2, release, acme, tmp_path):
    (tmp_path / "predicate.json").write_text("{}")
    predicate = ["--predicate", "predicate.json", "--type", "https://example.com/v1"]
    cosign_2("attest-blob", *predicate, "--bundle", release / f"{LINUX}.bundle", release / LINUX)
    given = [release / LINUX, *acme, "--predicate-type=https://example.com/v1"]
    assert verify(*given, exits=0).checks_passed == {"attestation"}
    folder_of(release, {LINUX: b"other"})
    verify(*given, exits=1)


def test_cosign_2s_signature_and_certificate_need_the_log(cosign_2, sigstore, release, acme, online):
    outputs = [
        "--output-signature",
        release / f"{LINUX}.sig",
        "--output-certificate",
        release / f"{LINUX}.pem",
    ]
    cosign_2("sign-blob", *outputs, release / LINUX)
    given = [release / LINUX, "--signature-only"]
    assert ".pem" not in verify(*given, *online, exits=0).not_asked
    verify(*given, *acme, exits=3).says("unchecked", LINUX, "--offline")
    verify(*given, *online, "--repo=acme/other", exits=1)
    sigstore.fail("rekor", times=1, status=400)
    verify(*given, *online, exits=3)
    folder_of(release, {LINUX: b"other"})
    for flags in (acme, online):
        verify(*given, *flags, exits=1).says("fail", LINUX, "does not match")


def test_cosign_2s_bundle_by_a_key(cosign_2, release, signed, tmp_path):
    cosign_2("generate-key-pair", keyless=False)
    unlogged = ["--key", "cosign.key", "--tlog-upload=false"]
    cosign_2("sign-blob", *unlogged, "--bundle", "saved.json", release / LINUX, keyless=False)
    given = ["--bundle", tmp_path / "saved.json", "--signature-only"]
    verify(release / LINUX, *given, "--key", tmp_path / "cosign.pub", exits=0)
    verify(release / MACOS, *given, "--key", tmp_path / "cosign.pub", exits=1)
    verify(release / LINUX, *given, "--key", signed.public_key, exits=1)


def test_cosign_3s_keyless_bundle(sigstore, release, acme, tmp_path):
    config = json.loads(sigstore.config.read_text())["signingConfig"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    services = ["--signing-config", tmp_path / "config.json", "--trusted-root", sigstore.trusted_root]
    signing = [
        "--identity-token",
        sigstore.token(sigstore.job()),
        "--bundle",
        release / f"{LINUX}.sigstore.json",
    ]
    run(program("cosign"), "sign-blob", "--yes", *services, *signing, release / LINUX).exits(0)
    verify(release / LINUX, *acme, "--signature-only", exits=0)
    verify(release / LINUX, *acme, "--signature-only", "--repo=acme/other", exits=1)
    verify(folder_of(release, {LINUX: b"other"}) / LINUX, *acme, "--signature-only", exits=1)


def test_another_signatures_log_entry_is_no_proof_of_time(sigstore, release, acme):
    job = sigstore.job()
    ours, theirs = (as_cosign_2(sigstore.sign_file(FILES[LINUX], job)) for _ in range(2))
    folder_of(release, {f"{LINUX}.bundle": json.dumps(ours | {"rekorBundle": theirs["rekorBundle"]})})
    verify(release / LINUX, *acme, "--signature-only", exits=1).says("fail", LINUX, "another certificate")


def test_a_later_bundle_may_not_drop_its_proof(sigstore, release, acme):
    job = sigstore.job()
    bundle = json.loads(sigstore.sign_for_npm(sigstore.provenance(digests(FILES), job), job))
    verify(folder_of(release, {"bundle.json": json.dumps(bundle)}), *acme, exits=0)
    del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionProof"]
    verify(folder_of(release, {"bundle.json": json.dumps(bundle)}), *acme, exits=1)


def test_a_timestamp_from_after_the_certificate_expired_fails(sigstore, release, acme, monkeypatch):
    job = sigstore.job()
    bundle = json.loads(sigstore.sign_for_npm(sigstore.provenance(digests(FILES), job), job))
    bundle["verificationMaterial"]["timestampVerificationData"] = {
        "rfc3161Timestamps": [{"signedTimestamp": "AA=="}]
    }
    folder_of(release, {"bundle.json": json.dumps(bundle)})
    for delay, code in ((timedelta(0), 0), (timedelta(days=1), 1)):
        time = datetime.now(UTC) + delay
        monkeypatch.setattr("relkit.provenance.authorities.verify_timestamp", lambda *_, time=time: time)
        verify(release, *acme, exits=code)


@pytest.mark.parametrize("service", ["ctlogs", "tlogs", "certificateAuthorities"])
@pytest.mark.parametrize("sign", [Sigstore.sign_statement, Sigstore.sign_for_npm])
def test_each_authority_of_the_root_must_vouch_for_a_bundle(sigstore, release, acme, tmp_path, service, sign):
    job = sigstore.job()
    folder_of(release, {"bundle.json": sign(sigstore, sigstore.provenance(digests(FILES), job), job)})
    verify(release, *acme, exits=0)
    own = json.loads(sigstore.trusted_root.read_text())
    with Sigstore(tmp_path / "other") as other:
        replaced = json.loads(other.trusted_root.read_text())[service]
    retired = json.loads(
        json.dumps(own[service]).replace('"start"', '"end": "2021-01-01T00:00:00Z", "start"')
    )
    for authorities in (replaced, retired):
        (tmp_path / "root.json").write_text(json.dumps(own | {service: authorities}))
        verify(release, *acme, "--trusted-root", tmp_path / "root.json", exits=1)


@pytest.mark.parametrize("logged_as", ["intoto", "dsse", None])
def test_a_bare_envelope_needs_its_entry_in_the_log(sigstore, release, acme, online, logged_as):
    job = sigstore.job(job_workflow_ref=f"{GENERATORS}/generator_generic_slsa3.yml@refs/tags/v1.9.0")
    statement = sigstore.provenance(digests(FILES), job) | {"predicateType": SLSA_V0_2}
    folder_of(release, {"multiple.intoto.jsonl": sigstore.sign_bare(statement, job, logged_as=logged_as)})
    verify(release, *acme, exits=3).says("unchecked", "multiple.intoto.jsonl", "--offline")
    if logged_as is None:
        verify(release, *online, exits=1).says("fail", "multiple.intoto.jsonl", "no entry")
        return
    assert "slsa-github-generator" in verify(release, *online, exits=0).facts["built_by"]["signer"]
    verify(folder_of(release, {LINUX: b"other"}), *online, exits=1).says("fail", LINUX, "changed")


def test_a_bare_envelope_of_another_sigstore_fails_and_goes_to_no_log(
    sigstore, release, acme, online, tmp_path
):
    with Sigstore(tmp_path / "other") as other:
        job = other.job()
        folder_of(release, {"a.intoto.jsonl": other.sign_bare(other.provenance(digests(FILES), job), job)})
    asked = len(sigstore.requests)
    for flags in (acme, online):
        verify(release, *flags, exits=1).says("fail", "a.intoto.jsonl", "trusted root")
    assert len(sigstore.requests) == asked


@pytest.mark.parametrize(
    ("signer", "builder", "code"),
    [
        (f"{GENERATORS}/builder_go_slsa3.yml@refs/tags/v2.1.0", None, 0),
        (f"{GENERATORS}/builder_go_slsa3.yml@refs/heads/main", None, 1),
        (f"{GENERATORS}/builder_go_slsa3.yml@refs/tags/v2.1.0-rc.1", None, 1),
        (f"{GENERATORS}/e2e.yml@refs/tags/v2.1.0", None, 1),
        ("fork/slsa-github-generator/.github/workflows/builder_go_slsa3.yml@refs/tags/v2.1.0", None, 1),
        (
            f"{GENERATORS}/delegator_generic_slsa3.yml@refs/tags/v2.1.0",
            f"{GENERATORS}/builder_maven_slsa3.yml",
            0,
        ),
        (f"{GENERATORS}/delegator_generic_slsa3.yml@refs/tags/v2.1.0", "any/one/builder_maven_slsa3.yml", 1),
    ],
)
def test_only_official_slsa_builders_at_a_release_are_trusted(sigstore, release, acme, signer, builder, code):
    job = sigstore.job(job_workflow_ref=signer)
    statement = sigstore.provenance(digests(FILES), job)
    if builder:
        statement["predicate"]["runDetails"]["builder"]["id"] = (
            f"https://github.com/{builder}@refs/tags/v2.1.0"
        )
    folder_of(release, {"bundle.json": sigstore.sign_statement(statement, job)})
    verify(release, *acme, exits=code)
    verify(release, *acme, "--signer-workflow=acme/hello/.github/workflows/release.yml", exits=1)
    verify(release, *acme, "--repo=acme/other", exits=1)


@pytest.fixture(scope="module")
def githubs_own(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("github"), rekor=None) as running:
        yield running


@pytest.fixture
def immutable(githubs_own, sigstore, tmp_path, monkeypatch):
    """Publishes FILES as v1.2.0 with a release attestation, and verifies that."""
    roots = folder_of(
        tmp_path, {"roots": githubs_own.trusted_root.read_text() + sigstore.trusted_root.read_text()}
    )
    attester = "relkit.verify.evidence.github_release.attester_of"
    monkeypatch.setattr(attester, lambda _: "https://dotcom.releases.github.com")
    with LoopbackGitHub() as github:
        for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL"):
            monkeypatch.setenv(name, github.env[name])

        def check(bundle, *flags, exits):
            github.tags["v1.2.0"] = "1" * 40
            if not github.releases:
                github.add_release("v1.2.0", FILES)
            for data in FILES.values():
                github.add_attestation(sha256(data), bundle)
            return verify("github:acme/hello@v1.2.0", "--trusted-root", roots / "roots", *flags, exits=exits)

        check.github = github
        yield check


def test_an_immutable_release_passes_as_published_and_no_more(immutable, githubs_own):
    bundle = githubs_own.attest_release(digests(FILES), "Acme/hello", "v1.2.0")
    found = immutable(bundle, exits=0)
    assert found.checks_passed == {"publish", "tag"} and "built_by" not in found.facts
    assert "not how it was built" in found.not_asked
    immutable(bundle, "--predicate-type", SLSA_V1, exits=1)


@pytest.mark.parametrize(
    ("repository", "tag", "signer", "cause"),
    [
        ("acme/other", "v1.2.0", "https://dotcom.releases.github.com", "expected repository"),
        ("acme/hello", "v1.1.0", "https://dotcom.releases.github.com", "from another release"),
        ("acme/hello", "v1.2.0", "https://other.releases.github.com", "do not rely on it"),
    ],
)
def test_the_attestation_of_another_release_fails(immutable, githubs_own, repository, tag, signer, cause):
    bundle = githubs_own.attest_release(digests(FILES), repository, tag, signer=signer)
    assert cause in str(immutable(bundle, exits=1).details("fail"))


def test_a_workflow_cannot_attest_a_release_in_githubs_place(immutable, githubs_own):
    statement = {
        "predicateType": "https://in-toto.io/attestation/release/v0.2",
        "predicate": {"repository": "acme/hello", "tag": "v1.2.0"},
    }
    job = githubs_own.job("fork/hello")
    immutable(
        githubs_own.sign_statement(githubs_own.provenance(digests(FILES), job) | statement, job), exits=1
    )


def test_a_release_attestation_does_not_cover_for_provenance_that_a_file_lacks(
    immutable, githubs_own, sigstore
):
    built = {LINUX: FILES[LINUX]}
    provenance = attest(sigstore, built, sigstore.job(server=immutable.github.url))
    immutable.github.add_attestation(sha256(FILES[LINUX]), provenance)
    bundle = githubs_own.attest_release(digests(FILES), "acme/hello", "v1.2.0")
    immutable(bundle, exits=1).says("fail", MACOS, "not attested")


def test_what_relkit_cannot_judge_is_unchecked_and_named(sigstore, release, acme):
    rsa = b64encode(Random(0).randbytes(256))
    folder_of(release, {f"{LINUX}.sig": rsa})
    verify(release / LINUX, *acme, exits=3).says("unchecked", LINUX, f"{LINUX}.sig", "openssl")
    verify(release / MACOS, *acme, exits=1)
    folder_of(release, {"bundle.json": attest(sigstore, {MACOS: FILES[MACOS]})})
    verify(release, *acme, exits=1).says("fail", LINUX, "not attested")

    later = json.loads(attest(sigstore, FILES)) | {"mediaType": "application/vnd.dev.sigstore.bundle.v9+json"}
    folder_of(release, {"bundle.json": json.dumps(later)})
    verify(release, *acme, exits=3).says("unchecked", "bundle.json", "v9+json", "upgrade relkit")


def test_bundles_roots_and_keys_that_powershell_saved_are_read(sigstore, signed, release, acme, tmp_path):
    def saved(data):
        return data.decode().replace("\n", "\r\n").encode("utf-16")

    folder_of(release, {"bundle.json": saved(attest(sigstore, FILES))})
    folder_of(
        tmp_path,
        {"root": saved(sigstore.trusted_root.read_bytes()), "key": saved(signed.public_key.read_bytes())},
    )
    verify(release, *acme, "--trusted-root", tmp_path / "root", exits=0)
    verify(signed.release, "--key", tmp_path / "key", exits=0)
