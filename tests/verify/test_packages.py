"""pypi: and npm:, against registries on loopback that the user's own settings name."""

import hashlib
import json
import os
from base64 import b64encode

import pytest

from relkit.provenance.statement import SLSA_V1
from relkit.services.package_indexes import npm_registry, python_index
from tests.support.commands import relkit
from tests.support.server import Response, Server
from tests.support.verifying import as_pep740, folder_of, sha256, verify

WHEEL, SDIST = "my_tool-1.2.0-py2.py3-none-any.whl", "my_tool-1.2.0.tar.gz"
DISTRIBUTIONS = {WHEEL: b"wheel", SDIST: b"sdist"}
PUBLISH = "https://docs.pypi.org/attestations/publish/v1"
TARBALL, PACKAGE = b"tarball", "npm:@acme/my-tool@1.2.0"
ATTESTATIONS = "/-/npm/v1/attestations/@acme/my-tool@1.2.0"
PUBLIC = "https://public.example"


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


@pytest.fixture
def registry(monkeypatch):
    pages = {}
    with Server(
        lambda request: Response(body=pages[request.path]) if request.path in pages else Response(404)
    ) as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", server.url)
        server.pages = pages
        yield server


@pytest.fixture
def trusted(acme):
    return acme[:-1]


def attestation(sigstore, name, data, predicate_type=PUBLISH, job=None):
    job = job or sigstore.job()
    statement = sigstore.provenance({name: sha256(data)}, job) | {"predicateType": predicate_type}
    return as_pep740(sigstore.sign_statement(statement, job))


def provenance_object(*attestations):
    publisher = {"kind": "GitHub", "repository": "acme/hello", "workflow": "release.yml"}
    return {
        "version": 1,
        "attestation_bundles": [{"publisher": publisher, "attestations": list(attestations)}],
    }


@pytest.fixture
def pypi(registry, sigstore):
    files = [{"filename": "my_tool-1.1.0.tar.gz", "url": "/old", "hashes": {}}]
    for name, data in DISTRIBUTIONS.items():
        listed = {
            "url": f"../../files/{name}",
            "hashes": {"sha256": sha256(data)},
            "provenance": f"/integrity/{name}",
        }
        files.append({"filename": name} | listed)
        registry.pages[f"/files/{name}"] = data
        registry.pages[f"/integrity/{name}"] = provenance_object(attestation(sigstore, name, data))
    registry.pages["/simple/my-tool/"] = {"files": files}
    return registry.pages


def test_a_publish_attestation_is_not_provenance(pypi, sigstore, trusted, tmp_path):
    found = verify("pypi:My_Tool@1.2", *trusted, "--output", tmp_path / "kept", exits=0)
    assert found.checks_passed == {"checksum", "publish", "version"}
    assert found.facts["published_by"]["repository"].endswith("acme/hello") and "built_by" not in found.facts
    assert {path.name: path.read_bytes() for path in (tmp_path / "kept").iterdir()} == DISTRIBUTIONS
    verify("pypi:my-tool@1.2.0", *trusted, "--predicate-type", SLSA_V1, exits=1)

    both = [attestation(sigstore, SDIST, b"sdist", kind) for kind in (PUBLISH, SLSA_V1)]
    pypi[f"/integrity/{SDIST}"] = provenance_object(*both)
    found = verify("pypi:my-tool@1.2.0", *trusted, "--pattern=*.tar.gz", exits=0)
    assert "provenance" in found.checks_passed and "published_by" not in found.facts


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("My.Tool-1.2.0-py3.py2-none-any.whl", 0),
        ("my_tool-1.1.0-py2.py3-none-any.whl", 1),
        ("other-1.2.0-py2.py3-none-any.whl", 1),
    ],
)
def test_the_attestation_must_name_the_package_and_version(pypi, sigstore, trusted, name, code):
    pypi[f"/integrity/{WHEEL}"] = provenance_object(attestation(sigstore, name, b"wheel"))
    verify("pypi:my-tool@1.2.0", *trusted, exits=code)


def test_the_indexs_word_on_the_publisher_counts_for_nothing(pypi, sigstore, trusted):
    strangers = attestation(sigstore, WHEEL, b"wheel", job=sigstore.job("fork/hello"))
    pypi[f"/integrity/{WHEEL}"] = provenance_object(strangers)
    verify("pypi:my-tool@1.2.0", *trusted, exits=1).says("fail", WHEEL, "fork/hello")
    assert "--repo" in relkit("verify", "pypi:my-tool@1.2.0").exits(2).stderr


def test_a_changed_or_unattested_file_fails_and_a_lost_page_is_unchecked(pypi, trusted):
    verify("pypi:my-tool@1.3.0", *trusted, exits=3)
    verify("pypi:my-tool@1.2.0", *trusted, "--version=1.3.0", exits=1)
    pypi[f"/files/{WHEEL}"] = b"other"
    pypi["/simple/my-tool/"]["files"][1]["hashes"] = {"sha256": sha256(b"other")}
    verify("pypi:my-tool@1.2.0", *trusted, exits=1).says("fail", WHEEL, "changed")
    del pypi[f"/integrity/{WHEEL}"]
    verify("pypi:my-tool@1.2.0", *trusted, exits=3)
    del pypi["/simple/my-tool/"]["files"][1]["provenance"]
    verify("pypi:my-tool@1.2.0", *trusted, exits=1).says("fail", WHEEL, "not attested")


def test_an_index_in_html_with_a_login(pypi, registry, trusted, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", registry.url.replace("//", "//user:secret@") + "/simple/")
    with Server(lambda _: Response(body=b"sdist")) as other_host:
        link = f'<a href="{other_host.url}/{SDIST}#sha256={sha256(b"sdist")}"'
        pypi["/simple/my-tool/"] = f'{link} data-provenance="/integrity/{SDIST}">'.encode()
        assert "secret" not in relkit("verify", "-v", "pypi:my-tool@1.2.0", *trusted).exits(0).output
        pypi["/simple/my-tool/"] = f"{link}>".encode()
        verify("pypi:my-tool@1.2.0", "--checksums-only", exits=0)
    assert all("Authorization" in request.headers for request in registry.requests)
    assert not any("Authorization" in request.headers for request in other_host.requests)


def test_attestations_beside_a_distribution(sigstore, acme, tmp_path):
    single = attestation(sigstore, SDIST, b"sdist")
    for name, document in (
        (f"{SDIST}.publish.attestation", single),
        (f"{SDIST}.provenance", provenance_object(single)),
    ):
        folder = folder_of(tmp_path / name, {SDIST: b"sdist", name: json.dumps(document)})
        verify(folder, *acme, exits=0)
        verify(folder_of(folder, {SDIST: b"other"}), *acme, exits=1).says("fail", SDIST, "changed")


def npm_attestations(sigstore, name="pkg:npm/%40acme/my-tool@1.2.0"):
    job = sigstore.job()
    subject = {"name": name, "digest": {"sha512": hashlib.sha512(TARBALL).hexdigest()}}
    bundle = json.loads(sigstore.sign_for_npm(sigstore.provenance({}, job) | {"subject": [subject]}, job))
    return {"attestations": [{"predicateType": SLSA_V1, "bundle": bundle}]}


@pytest.fixture
def npm(registry, sigstore):
    distribution = {
        "tarball": f"{registry.url}/tarball",
        "integrity": f"sha512-{b64encode(hashlib.sha512(TARBALL).digest()).decode()}",
        "attestations": {"url": f"{PUBLIC}{ATTESTATIONS}"},
    }
    registry.pages["/@acme/my-tool"] = {"versions": {"1.2.0": {"dist": distribution}}}
    registry.pages |= {"/tarball": TARBALL, ATTESTATIONS: npm_attestations(sigstore)}
    return registry.pages


def test_an_npm_package(npm, trusted, acme, tmp_path):
    found = verify(PACKAGE, *trusted, "--output", tmp_path, exits=0)
    assert found.checks_passed == {"checksum", "provenance", "version"}
    saved = folder_of(tmp_path, {"saved.json": json.dumps(npm[ATTESTATIONS])}) / "saved.json"
    assert not verify(tmp_path / "acme-my-tool-1.2.0.tgz", "--bundle", saved, *acme, exits=0).details("warn")
    verify(PACKAGE, *trusted, "--repo=acme/other", exits=1)
    npm["/tarball"] = b"other"
    verify(PACKAGE, *trusted, exits=1)


@pytest.mark.parametrize("name", ["%40acme/my-tool@1.1.0", "%40acme-my/tool@1.2.0", "acme-my-tool@1.2.0"])
def test_npms_attestation_must_name_the_package_and_version(npm, sigstore, trusted, name):
    npm[ATTESTATIONS] = npm_attestations(sigstore, f"pkg:npm/{name}")
    assert "another package or version" in str(verify(PACKAGE, *trusted, exits=1).details("fail"))


def test_npm_attestations_that_are_absent_fail_and_those_out_of_reach_are_unchecked(npm, trusted):
    del npm[ATTESTATIONS]
    verify(PACKAGE, *trusted, exits=3).says("unchecked", PACKAGE, "does not serve them")
    del npm["/@acme/my-tool"]["versions"]["1.2.0"]["dist"]["attestations"]
    assert "no attestation" in str(verify(PACKAGE, *trusted, exits=1).details("fail"))
    verify(PACKAGE, "--checksums-only", exits=0)


def test_addresses_come_from_the_users_settings_and_never_from_a_checkout(home, tmp_path, monkeypatch):
    checkout = {".npmrc": "registry=https://x.example", "uv.toml": 'index-url = "https://x.example"'}
    monkeypatch.chdir(folder_of(tmp_path, checkout))
    assert python_index(PUBLIC).url == npm_registry("tool", PUBLIC).url == PUBLIC

    folder_of(home, {".config/uv/uv.toml": '[[index]]\nurl = "https://uv.example/"\ndefault = true'})
    assert python_index(PUBLIC).url == "https://uv.example"
    folder_of(home, {"pip.conf": "[global]\nindex_url = https://pip.example"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "pip.conf"))
    assert python_index(PUBLIC).url == "https://pip.example"

    monkeypatch.setenv("MY_TOKEN", "a-token")
    lines = ['registry = "https://all.example/"', "@acme:registry=https://own.example/npm/"]
    folder_of(home, {".npmrc": "\n".join([*lines, "//own.example/:_authToken=${MY_TOKEN}"])})
    assert npm_registry("tool", PUBLIC).headers("https://all.example/tool") == {}
    own = npm_registry("@acme/tool", PUBLIC)
    assert own.headers(f"{own.url}/tool") == {"Authorization": "Bearer a-token"}
    assert own.headers("https://all.example/tool") == {}


@pytest.mark.parametrize(
    "argument", ["pypi:tool", "pypi:tool@latest", "npm:tool", "npm:tool@^1.0.0", "npm:../x@1.0.0"]
)
def test_a_package_needs_one_exact_version(argument):
    assert "exact version" in relkit("verify", argument, "--repo=acme/hello").exits(2).stderr
