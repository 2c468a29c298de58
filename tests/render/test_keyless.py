"""Keyless provenance, with the real gh, cosign and relkit as the verifier."""

import json
import shlex

import pytest

from relkit.render import install_files
from tests.support.commands import RELKIT
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.sample_release import KEY, STRANGERS_KEY, WORKFLOW, sha256
from tests.support.server import Response
from tests.support.sigstore import Sigstore

BUNDLE = "provenance.sigstore.json"
ROOT = "trusted_root.json"
REFUSED = "did not accept the provenance"


@pytest.fixture(scope="module")
def sigstore(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("sigstore")) as running:
        yield running


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A Sigstore with other keys, and Rekor v2."""
    with Sigstore(tmp_path_factory.mktemp("other"), rekor=2) as running:
        yield running


@pytest.fixture(params=["gh", "cosign", "relkit"])
def verifier(request, machine):
    equip(machine, request.param)
    return request.param


def equip(machine, verifier):
    if verifier == "relkit":
        machine.fake("relkit", f'exec {shlex.join(RELKIT)} "$@"')
    else:
        machine.add(verifier)
    own_files = dict.fromkeys(("XDG_STATE_HOME", "XDG_CACHE_HOME"), machine.root / "verifier")
    machine.env = own_files | machine.env


def publish(site, sigstore, version="1.2.0", keys=(), fields=None, **job):
    root = sigstore.trusted_root.read_bytes()
    release = site.publish(version, keys=keys, keyless=True, root=root, **fields or {})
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
    machine.fake("gh", r"printf -- '--source-ref \033[2Jend\n'; [ x$3 = x--help ]")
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
def test_a_release_in_rekor_v2_installs(machine, verifier, site, other):
    assert f"verified by {verifier}" in machine.install(publish(site, other)).exits(0).stdout


@pytest.mark.parametrize("layout", ["indented, with a BOM", "a list, as gh writes it"])
def test_the_users_trusted_root_takes_the_place_of_the_releases(
    machine, verifier, site, sigstore, other, layout
):
    root = machine.root / "trusted root.json"
    root.write_text(sigstore.trusted_root.read_text() + other.trusted_root.read_text())
    if "BOM" in layout:
        root.write_text(json.dumps(json.loads(sigstore.trusted_root.read_text()), indent=2), "utf-8-sig")
    machine.env["HELLO_TRUSTED_ROOT"] = root.name
    release = publish(site, sigstore)
    del release[ROOT]
    assert f"verified by {verifier}" in machine.install(release).exits(0).stdout


def test_a_missing_or_swapped_root_is_refused(in_use, site, sigstore, other):
    equip(in_use, "gh")
    release, forged = publish(site, other), publish(site, sigstore)
    forged.update({name: release[name] for name in (ROOT, BUNDLE)})
    in_use.refuses(lambda: in_use.install(forged), f"checksum mismatch: {ROOT}")
    del forged[ROOT]
    in_use.refuses(lambda: in_use.install(forged), f"{ROOT}: HTTP 404")


@pytest.fixture
def tuf(site, monkeypatch):
    """Where installers look whether Sigstore can be reached. At first it cannot."""
    monkeypatch.setattr(install_files, "PUBLIC_TUF_URL", f"{site.url}/tuf")
    site.files["/tuf"] = {}
    return site.files["/tuf"]


def test_an_update_never_trusts_the_root_that_comes_with_it(machine, site, sigstore, other, tuf):
    equip(machine, "gh")
    machine.install(publish(site, sigstore)).exits(0)
    site.point("latest", publish(site, other, "1.3.0"))
    assert "Sigstore is out of reach" in machine.refuses(machine.update, "so it was not run").stdout

    def give_gh_the_root_of(instance):
        own = f'set -- "$@" --custom-trusted-root {instance.trusted_root}'
        machine.wrap(
            "gh",
            before=f'case "$*" in *" --custom-trusted-root "* | *--help | --version) ;; *) {own} ;; esac',
        )

    tuf["timestamp.json"] = b"{}"
    give_gh_the_root_of(sigstore)
    machine.refuses(machine.update, REFUSED)
    give_gh_the_root_of(other)
    machine.update().exits(0)
    assert machine.version == "1.3.0"


@pytest.mark.system
@pytest.mark.usefixtures("tuf")
def test_the_old_root_or_a_key_vouches_for_a_new_root(machine, site, sigstore, other):
    equip(machine, "gh")
    machine.install(publish(site, sigstore, keys=(KEY,))).exits(0)
    site.point("latest", publish(site, other, "1.3.0", keys=(KEY,)))
    machine.refuses(lambda: machine.update("--provenance", "require"), "cannot check the provenance")
    machine.update().exits(0)
    other.trusted_root.write_text(other.trusted_root.read_text().replace("{", "{ ", 1))
    site.point("latest", publish(site, other, "1.4.0", keys=(KEY,)))
    machine.update("--provenance", "require").exits(0)
    assert machine.version == "1.4.0"


@pytest.mark.system
def test_a_verifier_that_hangs_could_not_check(machine, site, sigstore):
    machine.fake(
        "gh", f'case "$*" in *--bundle*) exec {program("sleep")} 100 ;; *) echo --source-ref ;; esac'
    )
    machine.env["HELLO_TIMEOUT"] = 1
    release = publish(site, sigstore)
    assert "provenance  not checked: gh did not finish" in machine.install(release).exits(0).stdout
    machine.refuses(lambda: machine.install(release, "--provenance", "require"), "gh did not finish")


def test_a_verifier_too_old_for_the_bundle_is_passed_over(machine, site, other):
    equip(machine, "cosign")
    machine.fake("gh", 'case "$*" in *--bundle*) exit 1 ;; esac; echo "gh version 2.70.0 --source-ref"')
    machine.wrap("cosign", before='[ "$1" != version ] || { echo "GitVersion:    v2.5.3"; exit; }')
    release = publish(site, other)
    assert "not checked: this release takes gh 2.83, cosign 2.6" in machine.install(release).exits(0).stdout
    machine.fake("cosign", 'case "$*" in *--bundle*) exit 1 ;; esac; echo "GitVersion: devel --trusted-root"')
    assert "not checked: this release takes" in machine.install(release).exits(0).stdout
    machine.wrap("cosign", before='[ "$1" != version ] || { echo "GitVersion: devel"; exit; }')
    assert "verified by cosign" in machine.install(release).exits(0).stdout


def test_cosign_gets_only_the_options_that_it_lists(machine, site, sigstore):
    equip(machine, "cosign")
    hide = f'exec {program("cosign")} "$@" 2>&1 | grep -v -e "^ *--new-bundle-format"'
    machine.wrap("cosign", before=f'case "$*" in *--help) {hide}; exit ;; *--new-bundle*) exit 1 ;; esac')
    assert "verified by cosign" in machine.install(publish(site, sigstore)).exits(0).stdout


@pytest.mark.system
def test_an_update_follows_a_move_only_once_github_confirms_it(machine, site, sigstore):
    equip(machine, "cosign")
    old, new = f"{site.url}/acme/hello", f"{site.url}/new/hello"
    # The certificates name github.com.
    respell = (
        f'for word; do shift; set -- "$@" "$(echo "$word" | sed "s,^{site.url},https://github.com,")"; done'
    )
    machine.wrap("cosign", before=respell)
    machine.install(publish(site, sigstore, fields={"repository": old})).exits(0)
    moved = {"repository": new, "former_repositories": [old]}
    site.point("latest", publish(site, sigstore, "1.3.0", fields=moved, repository="new/hello"))
    machine.refuses(machine.update, REFUSED)
    site.faults["/acme/hello"] = lambda request: Response(301, headers={"Location": new})
    machine.update().exits(0)
    assert machine.version == "1.3.0"

    # Someone else has taken the old name.
    site.faults.clear()
    site.point("latest", publish(site, sigstore, "1.4.0", fields={"repository": old}))
    machine.refuses(machine.update, REFUSED)
    machine.update("--version", "1.2.0").exits(0)
    assert machine.version == "1.2.0"


def test_a_missing_bundle_is_refused(in_use, site, sigstore):
    equip(in_use, "gh")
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
    equip(machine, "gh")
    machine.install(publish(site, sigstore)).exits(0)
    site.point("latest", publish(site, sigstore, "1.3.0", ref="refs/tags/v1.2.0"))
    machine.refuses(lambda: machine.update("--provenance", "skip"), REFUSED)
    site.point("latest", publish(site, sigstore, "1.3.0"))
    machine.update().exits(0)
    assert machine.version == "1.3.0"


@pytest.mark.system
def test_one_pass_does_not_outweigh_a_failure(in_use, site, sigstore):
    equip(in_use, "gh")
    own = publish(site, sigstore, keys=(KEY,))
    publish(site, sigstore, "1.3.0", keys=(KEY,), ref="refs/heads/main")
    publish(site, sigstore, "1.4.0", keys=(STRANGERS_KEY,))
    in_use.refuses(lambda: in_use.install(own, "--version", "1.3.0"), REFUSED)
    in_use.refuses(lambda: in_use.install(own, "--version", "1.4.0"), "not by a key")
    assert not site.asked_for(in_use.archive)
