import hashlib
import json
from base64 import b64decode

import pytest

from relkit.config.document import Config
from relkit.model.version import Version
from relkit.provenance import instance
from relkit.provenance.keyless_signing import attest_keyless, find_identity
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.secrets import scrub
from tests.support.commands import run
from tests.support.needs import program, shared_data
from tests.support.projects import make_project
from tests.support.server import Response, Server, trickling_server
from tests.support.sigstore import Sigstore
from tests.support.verifying import PROXY_LOGIN, refusing_proxy

COMMIT = "1" * 40
SIGNER = "https://github.com/acme/hello/.github/workflows/release.yml@refs/tags/v1.2.0"
SUBJECTS = {"a.txt": hashlib.sha256(b"a").hexdigest()}


@pytest.fixture
def sigstore(request, tmp_path):
    with Sigstore(tmp_path / "sigstore", rekor=getattr(request, "param", 1)) as running:
        yield running


@pytest.fixture
def enter(monkeypatch):
    """Become this job, and find its identity."""

    def enter(job, *, branch=None, **trust):
        for name, value in job.items():
            monkeypatch.setenv(name, value)
        config = {
            "project": {"name": "hello", "repository": "https://github.com/acme/hello"},
            "trust": {"workflow": ".github/workflows/release.yml", **trust},
            "ci": {"branch": branch},
        }
        return find_identity(Config.model_validate(config), version=Version.parse("1.2.0"), commit=COMMIT)

    return enter


def statement_in(bundle):
    return json.loads(b64decode(json.loads(bundle)["dsseEnvelope"]["payload"]))


def gh(file, bundle, sigstore, repository="acme/hello"):
    trust = ["--repo", repository, "--custom-trusted-root", sigstore.trusted_root]
    return run(program("gh"), "attestation", "verify", file, "--bundle", bundle, *trust)


def cosign(command, file, bundle, sigstore, signer=SIGNER):
    return run(
        *(program("cosign"), command, file, "--bundle", bundle, "--trusted-root", sigstore.trusted_root),
        *("--certificate-identity", signer, "--use-signed-timestamps"),
        *("--certificate-oidc-issuer", "https://token.actions.githubusercontent.com"),
    )


@pytest.mark.parametrize("sigstore", [1, 2], indirect=True)
def test_gh_and_cosign_accept_what_the_stand_in_signs_itself(sigstore, tmp_path):
    job = sigstore.job()
    file, attested, signed = tmp_path / "a.txt", tmp_path / "attested.json", tmp_path / "signed.json"
    file.write_bytes(b"a")
    attested.write_bytes(sigstore.sign_statement(sigstore.provenance(SUBJECTS, job), job))
    signed.write_bytes(sigstore.sign_file(b"a", job))
    gh(file, attested, sigstore).exits(0)
    cosign("verify-blob", file, signed, sigstore).exits(0)


@pytest.mark.parametrize("sigstore", [None], indirect=True)
def test_gh_accepts_the_stand_in_for_githubs_own_instance(sigstore, tmp_path):
    job = sigstore.job(visibility="private")
    (tmp_path / "a.txt").write_bytes(b"a")
    (tmp_path / "bundle.json").write_bytes(sigstore.sign_statement(sigstore.provenance(SUBJECTS, job), job))
    gh(tmp_path / "a.txt", tmp_path / "bundle.json", sigstore).exits(0)


@pytest.mark.parametrize("sigstore", [1, 2], indirect=True)
def test_gh_and_cosign_accept_a_sealed_release(sigstore, tmp_path):
    project = make_project(tmp_path, tag="v1.2.0", trust={"workflow": ".github/workflows/release.yml"})
    release = project.build(env=sigstore.job(commit=project.commit))
    archive, bundle = release / "hello-linux-x64.tar.gz", release / "provenance.sigstore.json"
    for file in (archive, release / "SHA256SUMS"):
        gh(file, bundle, sigstore).exits(0)
        cosign("verify-blob-attestation", file, bundle, sigstore).exits(0)
    gh(archive, bundle, sigstore, "acme/other").exits(1)
    archive.write_bytes(b"another")
    gh(archive, bundle, sigstore).exits(1)
    cosign("verify-blob-attestation", archive, bundle, sigstore).exits(1)


def test_the_statement_is_githubs(sigstore, enter):
    job = sigstore.job()
    assert statement_in(attest_keyless(SUBJECTS, enter(job))) == sigstore.provenance(SUBJECTS, job)


def test_the_predicate_has_the_fields_of_one_that_github_made(sigstore, enter):
    def shape(value):
        if isinstance(value, dict):
            return {key: shape(inner) for key, inner in value.items()}
        return [shape(inner) for inner in value] if isinstance(value, list) else type(value)

    real = statement_in(shared_data("attestations/bundles/public-basic.sigstore.json").read_bytes())
    ours = statement_in(attest_keyless(SUBJECTS, enter(sigstore.job())))
    assert shape(ours["predicate"]) == shape(real["predicate"])


@pytest.mark.parametrize(
    ("claims", "said"),
    [
        ({"repository": "other/hello"}, "repository: expected https://github.com/acme/hello"),
        ({"server": "https://ghe.example.com", "iss": "https://token.actions.githubusercontent.com"}, "ghe."),
        ({"workflow": ".github/workflows/ci.yml"}, "has acme/hello/.github/workflows/ci.yml"),
        ({"job_workflow_ref": "acme/shared/.github/workflows/release.yml@refs/heads/main"}, "acme/shared"),
        ({"ref": "refs/heads/main"}, "ref: expected refs/tags/v1.2.0, but this job has refs/heads/main"),
        ({"ref": "refs/tags/v1.1.0"}, "ref: expected refs/tags/v1.2.0"),
        ({"commit": "2" * 40}, f"commit: expected {COMMIT}"),
        ({"iss": "https://issuer.example.com"}, "issuer: expected"),
        ({"visibility": "private"}, "public-log = true"),
        ({"visibility": "internal"}, "public-log = true"),
        ({"visibility": None}, "public-log = true"),
    ],
)
def test_an_identity_that_trust_would_refuse_reaches_no_log(sigstore, enter, claims, said):
    with pytest.raises(UsageError) as refusal:
        enter(sigstore.job(**claims))
    assert said in str(refusal.value)
    assert [request.path for request in sigstore.requests] == ["/token"]


def test_a_private_repository_signs_once_it_allows_the_public_log(sigstore, enter):
    attest_keyless(SUBJECTS, enter(sigstore.job(visibility="private"), **{"public-log": True}))
    assert len(sigstore.entries) == 1


def test_branch_mode_and_letter_case(sigstore, enter):
    identity = enter(sigstore.job("Acme/Hello", ref="refs/heads/main"), branch="main")
    assert (identity.repository, identity.ref) == ("Acme/Hello", "refs/heads/main")
    assert (identity.workflow, identity.commit) == (".github/workflows/release.yml", COMMIT)


@pytest.mark.parametrize("job", [{}, {"GITHUB_ACTIONS": "true"}])
def test_with_no_identity_it_says_what_is_missing(enter, job):
    with pytest.raises(UsageError, match=r"id-token: write.*--dev"):
        enter(job)


@pytest.mark.parametrize("status", [503, None])
@pytest.mark.parametrize("service", ["token", "fulcio", "rekor", "timestamp"])
@pytest.mark.parametrize("sigstore", [2], indirect=True)
def test_a_passing_fault_is_retried(sigstore, enter, service, status):
    sigstore.fail(service, status=status)
    attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert len(sigstore.entries) == 1


@pytest.mark.parametrize("sigstore", [2], indirect=True)
def test_an_entry_whose_reply_was_lost_is_signed_anew(sigstore, enter):
    sigstore.fail("rekor", status=409)
    attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert len(sigstore.certificates) == 2


@pytest.mark.parametrize("service", ["token", "fulcio", "rekor", "timestamp"])
@pytest.mark.parametrize("sigstore", [2], indirect=True)
def test_a_lasting_fault_gives_no_bundle(sigstore, enter, service):
    identity = enter(sigstore.job())
    sigstore.fail(service, times=99, status=400)
    with pytest.raises(IncompleteError):
        attest_keyless(SUBJECTS, identity)


def test_a_bundle_that_does_not_verify_is_never_returned(sigstore, enter, tmp_path):
    with Sigstore(tmp_path / "other") as other:
        config = json.loads(sigstore.config.read_text())
        config["trustedRoot"]["tlogs"] = json.loads(other.trusted_root.read_text())["tlogs"]
    sigstore.config.write_text(json.dumps(config))
    with pytest.raises(IncompleteError, match="invalid log entry"):
        attest_keyless(SUBJECTS, enter(sigstore.job()))


def test_only_the_identity_that_was_checked_signs(sigstore, enter):
    checked = enter(sigstore.job())
    enter(sigstore.job(run_id="7"))
    with pytest.raises(IncompleteError, match="identity changed"):
        attest_keyless(SUBJECTS, checked)
    assert not sigstore.certificates


def test_tokens_are_scrubbed_and_stay_out_of_the_bundle(sigstore, enter):
    bundle = attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert [scrub(token) for token in sigstore.tokens] == ["***", "***"]
    assert not any(token.encode() in bundle for token in sigstore.tokens)


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", [], {}, {"value": 1}, {"value": "token"}, {"value": "a.W10.c"}, {"value": "a.e30.c"}],
)
def test_a_reply_with_no_usable_token(sigstore, enter, body):
    with Server(lambda _: Response(body=body)) as server, pytest.raises(IncompleteError, match="token"):
        enter(sigstore.job() | {"ACTIONS_ID_TOKEN_REQUEST_URL": server.url})


@pytest.mark.parametrize("text", [None, "", "{}", "[1"])
def test_a_bad_client_config_never_falls_back_to_the_public_sigstore(sigstore, enter, text):
    sigstore.config.unlink() if text is None else sigstore.config.write_text(text)
    with pytest.raises(UsageError, match=sigstore.config.name):
        attest_keyless(SUBJECTS, enter(sigstore.job()))


def test_the_token_goes_only_over_https(sigstore, enter):
    config = json.loads(sigstore.config.read_text())
    config["signingConfig"]["caUrls"][0]["url"] = sigstore.url.replace("http:", "ftp:")
    sigstore.config.write_text(json.dumps(config))
    with pytest.raises(UsageError, match="not HTTPS"):
        attest_keyless(SUBJECTS, enter(sigstore.job()))


def change_services(sigstore, change):
    config = json.loads(sigstore.config.read_text())
    change(config["signingConfig"])
    sigstore.config.write_text(json.dumps(config))


@pytest.mark.parametrize(("sigstore", "other_ended"), [(1, False), (2, True)], indirect=["sigstore"])
def test_rekor_v1_is_used_for_as_long_as_it_is_in_service(sigstore, enter, other_ended):
    def add_the_other_version(services):
        (own,) = services["rekorTlogUrls"]
        other = own | {"url": f"{sigstore.url}/other", "majorApiVersion": 3 - own["majorApiVersion"]}
        if other_ended:
            other["validFor"] = {"start": "2020-01-01T00:00:00Z", "end": "2021-01-01T00:00:00Z"}
        services["rekorTlogUrls"].insert(0, other)

    change_services(sigstore, add_the_other_version)
    attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert len(sigstore.entries) == 1


@pytest.mark.parametrize("service", ["caUrls", "rekorTlogUrls", "tsaUrls"])
@pytest.mark.parametrize("sigstore", [2], indirect=True)
def test_each_service_is_reached_through_the_proxy(sigstore, enter, monkeypatch, service):
    address = sigstore.url.removeprefix("http://")
    change_services(sigstore, lambda services: services[service][0].update(url=f"https://{address}"))
    with refusing_proxy(monkeypatch) as asked, pytest.raises(IncompleteError):
        attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert set(asked) == {(address, PROXY_LOGIN)}


@pytest.mark.parametrize("sigstore", [1, 2], indirect=True)
def test_the_client_that_knows_proxies_can_sign(sigstore, enter, monkeypatch):
    monkeypatch.setattr(instance, "proxy_for", lambda _url: "any")
    attest_keyless(SUBJECTS, enter(sigstore.job()))
    assert len(sigstore.entries) == 1


@pytest.mark.parametrize("service", ["caUrls", "rekorTlogUrls", "tsaUrls"])
def test_a_service_that_trickles_is_given_up(sigstore, enter, monkeypatch, service):
    monkeypatch.setattr(instance, "SIGNING_SECONDS", 0.2)
    with trickling_server() as url:
        change_services(sigstore, lambda services: services[service][0].update(url=url))
        with pytest.raises(IncompleteError, match="gave up"):
            attest_keyless(SUBJECTS, enter(sigstore.job()))
