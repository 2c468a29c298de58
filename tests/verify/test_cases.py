"""Real bundles, each with the verdict that gh or cosign gives."""

import json

import pytest

from tests.support.commands import RELKIT, run
from tests.support.needs import shared_data
from tests.support.repositories import write_files
from tests.support.verifying import verify

FLAGS = {"ref": "--source-ref", "commit": "--source-digest"}
NO_PROVENANCE = {"custom-predicate": "signed_by", "release-multi-subject": "published_by"}
NO_SOCKETS = """import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
"""
CAUSES = {
    "bcr-other-signer": "found https://github.com/loosebazooka/aa-test",
    "wrong-repo": "malancas/other, found https://github.com/malancas/attest-demo",
    "wrong-signer-workflow": "other.yml, found https://github.com/github/artifact-attestations-workflows/",
    "reusable-signer-not-named": "--signer-workflow github/artifact-attestations-workflows/.github/",
    "wrong-ref": "expected ref refs/tags/v9, found refs/heads/main",
    "wrong-commit": f"expected commit {'0' * 40}, found a6c23b98",
    "default-issuer": "found https://token.actions.githubusercontent.com/hammer-time",
    "wrong-predicate": "found https://schemas.conda.org/attestations-publish-1.schema.json",
    "wrong-artifact": "its digest is not in",
}


@pytest.fixture(scope="module")
def data():
    return shared_data("attestations")


@pytest.fixture(scope="module")
def cases(data):
    return {case["name"]: case for case in json.loads((data / "cases.json").read_text())}


def arguments(case, data):
    policy = (
        case["policy"]
        if "repo" in case["policy"]
        else case["policy"] | {"identity": case["certificate_identity"]}
    )
    flags = [f"{FLAGS.get(key, '--' + key.replace('_', '-'))}={value}" for key, value in policy.items()]
    return [case["digest"], "--bundle", data / case["bundle"], *flags]


@pytest.mark.parametrize("root", [None, "roots/trusted_root.jsonl"])
def test_each_case_gets_its_verdict(cases, data, root):
    assert {name for name, case in cases.items() if case["verdict"] == "fail"} == CAUSES.keys()
    for name, case in cases.items():
        given = [*arguments(case, data), "--offline", "--trusted-root", data / (root or case["trusted_root"])]
        if name in CAUSES:
            verify(*given, exits=1).says("fail", case["digest"], CAUSES[name])
        else:
            run = verify(*given, exits=0).facts[NO_PROVENANCE.get(name, "built_by")]
            assert run.get("commit") == case["policy"].get("commit")


@pytest.mark.parametrize(("name", "root"), [("pypi-slsa", "github"), ("private-repo", "public-good")])
def test_the_other_instances_root_fails(cases, data, name, root):
    given = [*arguments(cases[name], data), "--trusted-root", data / f"roots/{root}.json"]
    verify(*given, exits=1).says("fail", cases[name]["digest"], "trusted root")


def test_a_certificate_with_no_issuer_fails_where_one_is_named(cases, data):
    given = [*arguments(cases["release-multi-subject"], data), "--trusted-root", data / "roots/github.json"]
    assert "found none" in str(verify(*given, "--issuer", "https://issuer.example", exits=1).details("fail"))


def test_an_intoto_entry_from_the_wrong_signer_fails(cases, data):
    given = arguments(cases["npm-jsonl-two-bundles"], data)
    verify(*given, "--repo", "acme/hello", "--offline", exits=1)


def test_a_lone_file_whose_predicate_disagrees_passes_with_a_warning(cases, data):
    _, *flags = arguments(cases["public-basic"], data)
    found = verify(data / "a.txt", *flags, "--offline", exits=0)
    assert "loosebazooka/aa-test" in str(found.details("warn"))
    assert "loosebazooka" not in str(found.facts)


def test_offline_needs_no_root_and_no_home(cases, data, tmp_path):
    # A file as home is read-only even to root. The hook ends the run at its first socket.
    write_files(
        tmp_path,
        {
            "home": "",
            "sitecustomize.py": NO_SOCKETS,
        },
    )
    env = {"HOME": tmp_path / "home", "PYTHONPATH": tmp_path}
    said = run(*RELKIT, "verify", *arguments(cases["pypi-slsa"], data), "--offline", env=env).exits(0).stdout
    for fact in (
        "trailofbits/pypi-attestations",
        ".github/workflows/release.yml",
        "refs/tags/v0.0.19",
        "08802efe",
        "/actions/runs/",
        "2024-",
    ):
        assert fact in said.partition("Built by")[2]


def test_a_slsa_generator_needs_no_flag_but_a_delegator_of_anothers_builder_does(cases, data):
    for name, code in (("slsa-generator-generic", 0), ("slsa-generator-delegator", 1)):
        given = [cases[name]["digest"], "--bundle", data / cases[name]["bundle"], "--offline"]
        verify(*given, "--repo", "slsa-framework/example-package", exits=code)
        verify(*given, "--repo", "acme/hello", exits=1)


def test_githubs_attestation_of_a_release_is_bound_to_its_repository_and_tag(cases, data):
    case = cases["release-multi-subject"]
    given = [case["digest"], "--bundle", data / case["bundle"], "--trusted-root", data / "roots/github.json"]
    found = verify(*given, "--repo", "jdx/communique", "--version", "0.1.9", exits=0)
    assert found.checks_passed == {"publish", "version"} and "built_by" not in found.facts
    assert found.facts["published_by"]["ref"] == "refs/tags/v0.1.9"
    verify(*given, "--repo", "jdx/other", exits=1).says(
        "fail", case["digest"], "found https://github.com/jdx/comm"
    )
    for flag in (
        "--version=0.2.0",
        "--source-ref=refs/tags/v0.2.0",
        "--deny-self-hosted-runners",
        "--signer-workflow=jdx/communique/.github/workflows/release.yml",
        "--predicate-type=https://slsa.dev/provenance/v1",
    ):
        verify(*given, "--repo", "jdx/communique", flag, exits=1)
