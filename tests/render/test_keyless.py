"""Keyless provenance, with the real gh, cosign and relkit as the verifier."""

import json
import shlex

import pytest

from tests.support.commands import RELKIT
from tests.support.projects import make_project
from tests.support.sample_release import KEY, STRANGERS_KEY, WORKFLOW, sha256
from tests.support.sigstore import Sigstore

BUNDLE = "provenance.sigstore.json"
REFUSED = "did not accept the provenance"


@pytest.fixture(scope="module")
def sigstore(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("sigstore")) as running:
        yield running


@pytest.fixture(params=["gh", "cosign", "relkit"])
def verifier(request, machine, sigstore):
    equip(machine, request.param, sigstore)
    return request.param


def equip(machine, verifier, sigstore):
    if verifier == "relkit":
        machine.fake("relkit", f'exec {shlex.join(RELKIT)} "$@"')
    else:
        machine.add(verifier)
    # As people save it: indented, with a BOM and no final line break.
    root = machine.root / "trusted root.json"
    root.write_text(json.dumps(json.loads(sigstore.trusted_root.read_text()), indent=2), "utf-8-sig")
    own_files = dict.fromkeys(("XDG_STATE_HOME", "XDG_CACHE_HOME"), machine.root / "verifier")
    machine.env = own_files | machine.env | {"HELLO_TRUSTED_ROOT": root.name}


def publish(site, sigstore, version="1.2.0", keys=(), **job):
    release = site.publish(version, keys=keys, keyless=True)
    signer = sigstore.job(**{"ref": f"refs/tags/v{version}"} | job)
    subjects = {name: sha256(data) for name, data in release.items()}
    release[BUNDLE] = sigstore.sign_statement(sigstore.provenance(subjects, signer), signer)
    return release


def test_a_keyless_release_installs(machine, verifier, site, sigstore):
    output = machine.install(publish(site, sigstore), "--provenance", "require").exits(0).stdout
    assert f"provenance  verified by {verifier}: {WORKFLOW} on refs/tags/v1.2.0" in output
    assert machine.version == "1.2.0"


@pytest.mark.parametrize("machine", ["sh"], indirect=True)
@pytest.mark.system
def test_a_repository_that_the_config_spells_in_another_case_installs(machine, verifier, sigstore, tmp_path):
    project = make_project(tmp_path, trust={"workflow": WORKFLOW})
    release = project.build(env=sigstore.job("Acme/Hello", ref="refs/tags/v1.0.0", commit=project.commit))
    outcome = machine.run(
        *machine.shell, release / "install.sh", "--from", release, "--provenance", "require"
    )
    assert f"provenance  verified by {verifier}" in outcome.exits(0).stdout


@pytest.mark.parametrize(
    "job",
    [
        {"workflow": ".github/workflows/ci.yml"},
        {"ref": "refs/heads/main"},
        {"repository": "mallory/hello", "job_workflow_ref": f"acme/hello/{WORKFLOW}@refs/tags/v1.2.0"},
        {"ref": "refs/heads/main", "job_workflow_ref": f"acme/hello/{WORKFLOW}@refs/tags/v1.2.0"},
        {"iss": "https://issuer.example"},
    ],
    ids=["workflow", "ref", "called from another repository", "called from a branch", "issuer"],
)
def test_another_signer_is_refused(in_use, verifier, site, sigstore, job):
    in_use.refuses(lambda: in_use.install(publish(site, sigstore, **job)), f"{verifier} {REFUSED}")


def test_another_kind_of_statement_by_the_same_workflow_is_refused(in_use, verifier, site, sigstore):
    release, signer = publish(site, sigstore), sigstore.job(ref="refs/tags/v1.2.0")
    statement = sigstore.provenance({"SHA256SUMS": sha256(release["SHA256SUMS"])}, signer)
    statement["predicate"]["predicateType"] = statement["predicateType"]
    statement["predicateType"] = "https://cyclonedx.org/bom"
    release[BUNDLE] = sigstore.sign_statement(statement, signer)
    in_use.refuses(lambda: in_use.install(release), f"{verifier} {REFUSED}")


def test_a_verifiers_output_cannot_steer_the_terminal(machine, site, sigstore):
    machine.fake("gh", r"printf -- '--source-ref \033[2Jend\n'; [ $3 = --help ]")
    outcome = machine.refuses(lambda: machine.install(publish(site, sigstore)), "--source-ref [2Jend")
    assert "\x1b" not in outcome.output


def test_a_genuine_bundle_for_other_sums_is_refused(in_use, verifier, site, sigstore):
    release = publish(site, sigstore)
    release["SHA256SUMS"] += f"{'0' * 64}  more\n".encode()
    in_use.refuses(lambda: in_use.install(release), REFUSED)


@pytest.mark.parametrize("machine", ["sh"], indirect=True)
@pytest.mark.parametrize("bundle", [b"", b"{}"])
def test_an_empty_bundle_is_refused(in_use, verifier, site, sigstore, bundle):
    release = publish(site, sigstore)
    release[BUNDLE] = bundle
    in_use.refuses(lambda: in_use.install(release), REFUSED)


@pytest.mark.parametrize("machine", ["sh"], indirect=True)
@pytest.mark.system
def test_a_release_in_rekor_v2_installs(machine, verifier, site, tmp_path):
    with Sigstore(tmp_path / "second", rekor=2) as second:
        equip(machine, verifier, second)
        assert f"verified by {verifier}" in machine.install(publish(site, second)).exits(0).stdout


@pytest.mark.parametrize("verifier", ["gh", "cosign"], indirect=True)
def test_the_trusted_root_may_be_a_list_as_gh_writes_it(machine, verifier, site, sigstore, tmp_path):
    with Sigstore(tmp_path / "private", rekor=None) as private:
        roots = sigstore.trusted_root.read_text() + private.trusted_root.read_text()
    (machine.root / machine.env["HELLO_TRUSTED_ROOT"]).write_text(roots)
    assert f"verified by {verifier}" in machine.install(publish(site, sigstore)).exits(0).stdout


def test_a_missing_bundle_is_refused(in_use, site, sigstore):
    equip(in_use, "gh", sigstore)
    release = publish(site, sigstore)
    del release[BUNDLE]
    in_use.refuses(lambda: in_use.install(release), f"{BUNDLE}: HTTP 404")


def test_an_old_gh_or_another_relkit_is_no_verifier(machine, site, sigstore):
    machine.fake("gh", "echo 'unknown command'")
    machine.fake("relkit", "echo 'all is well'")
    release = publish(site, sigstore, keys=(KEY,))
    machine.refuses(
        lambda: machine.install(release, "--provenance", "require"), "cannot check the provenance"
    )
    assert "provenance  not checked: it takes a recent gh" in machine.install(release).exits(0).stdout


@pytest.mark.system
def test_an_update_needs_the_ref_of_the_version_that_it_installs(machine, site, sigstore):
    equip(machine, "gh", sigstore)
    machine.install(publish(site, sigstore)).exits(0)
    site.point("latest", publish(site, sigstore, "1.3.0", ref="refs/tags/v1.2.0"))
    machine.refuses(lambda: machine.update("--provenance", "skip"), REFUSED)
    site.point("latest", publish(site, sigstore, "1.3.0"))
    machine.update().exits(0)
    assert machine.version == "1.3.0"


@pytest.mark.system
def test_one_pass_does_not_outweigh_a_failure(in_use, site, sigstore):
    equip(in_use, "gh", sigstore)
    own = publish(site, sigstore, keys=(KEY,))
    publish(site, sigstore, "1.3.0", keys=(KEY,), ref="refs/heads/main")
    publish(site, sigstore, "1.4.0", keys=(STRANGERS_KEY,))
    in_use.refuses(lambda: in_use.install(own, "--version", "1.3.0"), REFUSED)
    in_use.refuses(lambda: in_use.install(own, "--version", "1.4.0"), "not by a key")
    assert not site.asked_for(in_use.archive)
