"""Published releases, and the attestations that GitHub stores."""

import tempfile

import pytest

from relkit.hosts import download
from relkit.provenance.keys import PrivateKey
from tests.support.commands import relkit
from tests.support.github import TOKEN, LoopbackGitHub
from tests.support.projects import make_project
from tests.support.server import Response, Server, serve_folder, trickling_server
from tests.support.verifying import FILES, attest, copy_of, folder_of, sha256, sums_of, verify

LINUX, MACOS = FILES
ARCHIVE, BUNDLE = "hello-linux-x64.tar.gz", "provenance.sigstore.json"
COMMIT = "1" * 40


@pytest.fixture
def github(sigstore, monkeypatch):
    """A public repository, and a user with no token."""
    with LoopbackGitHub(page_size=2) as running:
        for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL"):
            monkeypatch.setenv(name, running.env[name])
        monkeypatch.setenv("RELKIT_SIGSTORE_CONFIG", str(sigstore.config))
        running.tags["v1.2.0"] = COMMIT
        yield running


@pytest.fixture
def bundle(sigstore, github):
    return lambda files=FILES, **run: attest(sigstore, files, sigstore.job(server=github.url, **run))


def lookups(github):
    return [request for request in github.server.requests if "/attestations/" in request.path]


@pytest.mark.parametrize(
    "address",
    ["github:acme/hello@v1.2.0", "/releases/tag/v1.2.0", "/releases/download/v1.2.0/", "/releases/latest"],
)
def test_a_public_release_needs_no_flag_and_no_login(github, bundle, address, tmp_path, monkeypatch):
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle()})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = verify(address if ":" in address else github.repository + address, exits=0).says("pass", "v1.2.0")
    assert found.facts["trust"]["repository"] == github.repository
    assert not lookups(github) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("variable", ["GH_TOKEN", "GITHUB_TOKEN"])
def test_a_private_release_needs_a_token(github, bundle, variable):
    github.private = True
    github.add_release("v1.2.0", FILES)
    for data in FILES.values():
        github.add_attestation(sha256(data), bundle(), inline=False)
    verify("github:acme/hello@v1.2.0", exits=3).says("unchecked", github.repository, "GH_TOKEN")
    assert (
        TOKEN not in relkit("verify", "-v", "github:acme/hello@v1.2.0", env={variable: TOKEN}).exits(0).output
    )
    assert len(lookups(github)) == 1


def test_stored_attestations_stand_in_for_a_bundle(github, bundle, tmp_path):
    folder_of(tmp_path, FILES)
    for each in (bundle(repository="fork/hello"), b"{}", bundle({LINUX: FILES[LINUX]})):
        github.add_attestation(sha256(FILES[LINUX]), each)
    verify(tmp_path / LINUX, f"sha256:{sha256(FILES[LINUX])}", "--repo", "acme/hello", exits=0)
    asked = len(github.server.requests)
    verify(tmp_path / LINUX, "--repo", "acme/hello", "--offline", exits=1).says("fail", LINUX, "--offline")
    assert len(github.server.requests) == asked


def test_a_file_that_github_has_no_attestation_for_fails(github, tmp_path):
    verify(folder_of(tmp_path, FILES) / LINUX, "--repo", "acme/hello", exits=1).says(
        "fail", LINUX, "GitHub has no"
    )


def test_github_cannot_be_asked_about_a_sha512(github):
    digest = f"sha512:{'0' * 128}"
    verify(digest, "--repo", "acme/hello", exits=1).says("fail", digest, "--bundle")


@pytest.mark.parametrize(
    ("run", "code"),
    [
        ({"ref": "refs/heads/main"}, 0),
        ({"ref": "refs/heads/main", "commit": "2" * 40}, 1),
        ({"ref": "refs/tags/v1.1.0", "commit": "2" * 40}, 1),
    ],
)
def test_the_ref_or_the_commit_must_be_the_tags(github, bundle, run, code):
    github.annotate("v1.2.0")
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle(**run)})
    found = verify("github:acme/hello@v1.2.0", exits=code)
    assert ("from another release" in str(found.details("fail"))) == bool(code)


def test_an_identity_that_is_a_workflow_is_bound_to_the_repository(github, bundle):
    shared = "acme/ci/.github/workflows/sign.yml@refs/heads/main"
    github.add_release(
        "v1.2.0", FILES | {"tool.sigstore.json": bundle(repository="fork/hello", job_workflow_ref=shared)}
    )
    found = verify("github:acme/hello@v1.2.0", "--identity", f"{github.url}/{shared}", exits=1)
    found.says("fail", "tool.sigstore.json", "expected repository")


def test_every_fault_is_retried_or_unchecked(github, bundle):
    github.add_release("v1.2.0", {LINUX: FILES[LINUX]})
    github.add_attestation(
        sha256(FILES[LINUX]), bundle({LINUX: FILES[LINUX]}, ref="refs/heads/main"), inline=False
    )
    verify("github:acme/hello@v1.2.0", exits=0)
    for number in range(1, github.served + 1):
        for lasting, code in ((False, 0), (True, 3)):
            github.fail(number, status=None if number % 2 else 502, lasting=lasting)
            verify("github:acme/hello@v1.2.0", exits=code)
            github.mend()


def test_a_relkit_release_cannot_pass_for_another_tag_of_its_commit(github, sigstore, tmp_path):
    trust = {"workflow": ".github/workflows/release.yml"}
    project = make_project(
        tmp_path, project={"repository": github.repository}, build={"targets": ["linux-x64"]}, trust=trust
    )
    project.build(env=sigstore.job(server=github.url, ref="refs/tags/v1.0.0", commit=project.commit))
    for tag in ("v1.0.0", "v1.2.0"):
        github.tags[tag] = project.commit
        github.add_release(tag, project.release)
    for cwd, flags in ((None, []), (project.root, []), (None, ["--key", project.public_key])):
        verify("github:acme/hello@v1.0.0", *flags, cwd=cwd, exits=0)
        verify("github:acme/hello@v1.2.0", *flags, cwd=cwd, exits=1).says("fail", "v1.2.0", "found v1.0.0")
    assert "signature" in verify("github:acme/hello@v1.0.0", cwd=project.root, exits=0).checks_passed

    files = github.published("v1.0.0").files
    github.add_attestation(sha256(files["SHA256SUMS"]), files.pop(BUNDLE))
    github.releases.clear()
    github.add_release("v1.0.0", files)
    verify("github:acme/hello@v1.0.0", exits=0)
    github.releases.clear()
    github.add_release("v1.0.0", files | {"extra.exe": b"extra"})
    verify("github:acme/hello@v1.0.0", exits=1).says("fail", "extra.exe", "extra")


def test_another_projects_trust_is_not_used(github, bundle, signed):
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle()})
    assert "key" not in verify("github:acme/hello@v1.2.0", cwd=signed.root, exits=0).facts["trust"]


def test_in_a_monorepo_the_tag_says_whose_trust_applies(github, bundle, tmp_path):
    project = make_project(tmp_path, project={"repository": github.repository, "tag": "cli/v{version}"})
    for tag, code in (("lib/v1.2.0", 0), ("cli/v1.2.0", 1)):
        github.add_release(tag, FILES | {"tool.sigstore.json": bundle(ref=f"refs/tags/{tag}")})
        verify(f"github:acme/hello@{tag}", cwd=project.root, exits=code)


def test_a_signature_that_names_no_tag_leaves_the_tag_unchecked(github, signed):
    signature = PrivateKey.read(signed.key).sign(sums_of(FILES))
    github.add_release("v1.2.0", FILES | {"checksums.txt": sums_of(FILES), "checksums.txt.sig": signature})
    found = verify("github:acme/hello@v1.2.0", "--key", signed.public_key, "--signature-only", exits=3)
    found.says("unchecked", "v1.2.0", "another release")


def test_assets_cannot_hide_each_other_or_leave_the_folder(github):
    github.add_release("v1", {"tool": b"1", "TOOL": b"2"})
    verify("github:acme/hello@v1", exits=1).says("fail", github.repository, "differ only in case")
    github.add_release("v2", {"../tool": b"1"})
    verify("github:acme/hello@v2", exits=3).says("unchecked", github.repository, "plain file name")


@pytest.fixture
def host(signed, tmp_path):
    copy_of(signed.release, tmp_path / "site" / "v1.0.0")
    with Server(serve_folder(tmp_path / "site")) as running:
        running.folder = tmp_path / "site" / "v1.0.0"
        running.check = lambda exits, path="v1.0.0": verify(
            f"{running.url}/{path}", cwd=signed.root, env={"GH_TOKEN": TOKEN}, exits=exits
        )
        yield running


def test_a_release_on_any_web_server(host):
    host.check(0).says("pass", ARCHIVE).says("pass", "1.0.0")
    assert not any("Authorization" in request.headers for request in host.requests)
    (host.folder / ARCHIVE).unlink()
    host.check(1).says("fail", ARCHIVE, "missing")
    host.check(1, "nowhere").says("fail", f"{host.url}/nowhere", "no SHA256SUMS")


def test_an_old_release_cannot_be_served_at_a_new_address(host):
    copy_of(host.folder, host.folder.with_name("v1.1.0"))
    host.check(1, "v1.1.0").says("fail", "1.1.0", "found 1.0.0")
    copy_of(host.folder, host.folder.with_name("latest"))
    assert "--version" in host.check(0, "latest").not_asked


def test_served_sums_cannot_reach_outside_the_folder(host):
    (host.folder / "SHA256SUMS").write_text(f"{'0' * 64}  ../outside\n")
    host.check(1).says("fail", "SHA256SUMS", "outside the folder")
    assert len(host.requests) == 1


def test_a_failing_server_is_unchecked(host):
    serve = host.answer
    host.answer = lambda request: Response(503) if request.path.endswith(ARCHIVE) else serve(request)
    host.check(3).says("unchecked", f"{host.url}/v1.0.0", "503")


@pytest.mark.parametrize("limit", ["FILE_LIMIT", "RELEASE_LIMIT"])
def test_downloads_have_limits(host, github, signed, monkeypatch, limit):
    monkeypatch.setattr(download, limit, 100)
    host.check(3).says("unchecked", f"{host.url}/v1.0.0", "limit of 100 bytes")
    github.add_release("v1.0.0", signed.release)
    verify("github:acme/hello@v1.0.0", exits=3).says("unchecked", github.repository, "limit of 100 bytes")


def test_a_release_cannot_pass_for_another_tag_of_its_commit(github, bundle):
    github.tags["v9.0.0"] = COMMIT
    github.add_release("v9.0.0", FILES | {"tool.sigstore.json": bundle()})
    found = verify("github:acme/hello@v9.0.0", exits=1)
    found.says("fail", "tool.sigstore.json", "expected ref refs/tags/v9.0.0, found refs/tags/v1.2.0")
    assert "tag" not in found.checks_passed
    verify(f"{github.repository}/releases/latest", exits=1)


def test_a_run_on_a_branch_is_not_said_to_have_signed_the_tag(github, bundle):
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle(ref="refs/heads/main")})
    verify("github:acme/hello@v1.2.0", exits=0).says("pass", "v1.2.0", "points at the commit that was signed")


def test_what_a_host_serves_is_no_desktop_litter(github, bundle):
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle(), "._setup.exe": b"program"})
    verify("github:acme/hello@v1.2.0", exits=1).says("fail", "._setup.exe", "not attested")


def test_a_server_that_trickles_is_unchecked(signed, monkeypatch):
    monkeypatch.setattr("relkit.system.http.PACE_SECONDS", 0.2)
    with trickling_server() as url:
        verify(url, cwd=signed.root, exits=3).says("unchecked", url, "gave up")


def api_calls(github):
    return [request.path for request in github.server.requests if "/repos/" in request.path]


def downloads(github):
    return {request.path.rpartition("/")[2] for request in github.server.requests}


def test_a_repository_alone_stands_for_its_latest_release(github, bundle):
    github.add_release("v1.2.0", FILES | {"tool.sigstore.json": bundle()})
    verify("github:acme/hello", exits=0).says("pass", "v1.2.0", "the tag that was signed")


@pytest.mark.parametrize("tag", ["v1.2.0", "cli/v1.2.0"])
def test_a_download_address_needs_no_api(github, bundle, tag, tmp_path):
    sums = {"SHA256SUMS": sums_of(FILES)}
    github.add_release(tag, FILES | sums | {"SHA256SUMS.sigstore.json": bundle(sums, ref=f"refs/tags/{tag}")})
    folder = f"{github.repository}/releases/download/{tag}"
    verify(f"{folder}/{LINUX}", "--output", tmp_path, exits=0).says("pass", tag)
    assert [path.name for path in tmp_path.iterdir()] == [LINUX] and MACOS not in downloads(github)
    verify(f"{github.repository}/releases/latest/download/{LINUX}", exits=0)
    assert "no checksum file lists" in verify(folder, exits=0).says("pass", MACOS).not_asked
    assert not api_calls(github)


def test_an_asset_is_bound_to_its_tag_and_its_name(github, bundle):
    swapped = {LINUX: FILES[MACOS], "old.zip": b"old"}
    evidence = {"odd.sigstore.json": bundle({MACOS: FILES[MACOS]})}
    evidence["old.zip.sigstore.json"] = bundle({"old.zip": b"old"}, ref="refs/tags/v1.1.0")
    github.add_release("v1.2.0", swapped | evidence)
    folder = f"{github.repository}/releases/download/v1.2.0"
    verify(f"{folder}/{LINUX}", exits=1).says("fail", LINUX, "swapped")
    verify(f"{folder}/old.zip", exits=1).says("fail", "old.zip", "another release")
    verify(f"{folder}/absent.zip", exits=3).says("unchecked", github.repository, "no asset absent.zip")


def test_a_pattern_picks_assets_and_spares_the_others(github, bundle, tmp_path):
    large = {MACOS: bytes(300_000)}
    files = FILES | large
    github.add_release("v1.2.0", files | {"digests": sums_of(files), "tool.sigstore.json": bundle(files)})
    found = verify("github:acme/hello", "--pattern=*linux*", "--output", tmp_path, exits=0)
    found.says("pass", LINUX, "matches digests")
    assert [path.name for path in tmp_path.iterdir()] == [LINUX] and MACOS not in downloads(github)
    said = relkit("verify", "github:acme/hello", "--pattern=*linux*", "--pattern=*.exe").exits(2).stderr
    assert "*.exe matches no file" in said


def test_output_keeps_only_what_passed(github, bundle, tmp_path):
    github.add_release("v1.2.0", FILES | {MACOS: b"other", "extra": b"extra", "tool.sigstore.json": bundle()})
    verify("github:acme/hello@v1.2.0", "--output", tmp_path / "some", exits=1)
    assert [path.name for path in (tmp_path / "some").iterdir()] == [LINUX]
    for flag in ("--version=1.1.0", "--repo=acme/other"):
        verify("github:acme/hello@v1.2.0", flag, "--output", tmp_path / "none", exits=1)
        assert not (tmp_path / "none").exists()


def test_output_is_a_release_that_passes_again_and_replaces_nothing(host, signed, tmp_path):
    given = [f"{host.url}/v1.0.0", "--output", tmp_path / "kept"]
    for _ in range(2):
        verify(*given, cwd=signed.root, exits=0)
    verify(tmp_path / "kept", cwd=signed.root, exits=0)
    (tmp_path / "kept" / ARCHIVE).write_bytes(b"mine")
    assert "move it away" in relkit("verify", *given, cwd=signed.root).exits(2).stderr
    assert (tmp_path / "kept" / ARCHIVE).read_bytes() == b"mine"


def test_nothing_is_kept_of_a_release_whose_manifest_was_changed(host, signed, tmp_path):
    (host.folder / "release.json").write_text("{}")
    verify(f"{host.url}/v1.0.0", "--output", tmp_path / "kept", cwd=signed.root, exits=1)
    assert not (tmp_path / "kept").exists()


def test_one_file_on_any_web_server(host, signed):
    host.check(0, f"v1.0.0/{ARCHIVE}").says("pass", ARCHIVE).says("pass", "1.0.0")
    verify(f"{host.url}/v1.0.0", "--pattern=*x64*", cwd=signed.root, exits=0).says("pass", ARCHIVE)
    assert not any("arm64" in request.path for request in host.requests)
    (host.folder / ARCHIVE).write_bytes(b"other")
    host.check(1, f"v1.0.0/{ARCHIVE}").says("fail", ARCHIVE, "changed")


def test_checksums_only_takes_a_release_on_github(github):
    github.add_release("v1.2.0", FILES | {"tool_checksums.txt": sums_of(FILES)})
    verify("github:acme/hello", exits=1).says("fail", LINUX, "--checksums-only")
    assert verify("github:acme/hello", "--checksums-only", exits=0).checks_passed == {"checksum"}
