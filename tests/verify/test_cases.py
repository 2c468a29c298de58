"""Real bundles, each with the verdict that gh or cosign gives."""

import json

import pytest

from tests.support.commands import RELKIT, run
from tests.support.needs import shared_data
from tests.support.repositories import write_files
from tests.support.verifying import verify

FLAGS = {"ref": "--source-ref", "commit": "--source-digest"}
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
            built_by = verify(*given, exits=0).facts["built_by"]
            assert built_by.get("commit") == case["policy"].get("commit")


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
