"""What was verified, by relkit or by the sigstore package, must be what relkit read."""

import json
from dataclasses import replace

import pytest

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate
from relkit.provenance.keyless import KeylessVerifier
from relkit.provenance.keyless_signing import signing_root
from relkit.system.errors import CheckError
from tests.support.sigstore import Sigstore
from tests.support.verifying import attest


@pytest.fixture(scope="module")
def sigstore(request, tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("sigstore"), rekor=request.param) as running:
        yield running


def parsed(data):
    return Bundle.parse(json.loads(data), "a bundle")


def verify(sigstore, bundle):
    return KeylessVerifier(sigstore.trusted_root, offline=True).verify(
        bundle, Certificate.parse(bundle.certificate)
    )


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize(
    ("sigstore", "cause"),
    [(1, "is for another certificate"), (2, "two different certificates")],
    indirect=["sigstore"],
)
def test_the_certificate_that_was_judged_is_the_one_that_was_verified(sigstore, cause, is_plain):
    fork = sigstore.job("fork/hello")
    genuine = parsed(sigstore.sign_file(b"a", fork) if is_plain else attest(sigstore, {"a": b"a"}, fork))
    assert verify(sigstore, genuine) == str(sigstore.trusted_root)
    trusted = parsed(attest(sigstore, {"a": b"a"}))
    with pytest.raises(CheckError, match=cause):
        verify(sigstore, replace(genuine, certificate=trusted.certificate))


@pytest.mark.parametrize(
    ("sigstore", "cause"),
    [(1, "is for other content"), (2, "two different statements")],
    indirect=["sigstore"],
)
def test_the_statement_that_was_read_is_the_one_that_was_verified(sigstore, cause):
    genuine, other = parsed(attest(sigstore, {"a": b"a"})), parsed(attest(sigstore, {"b": b"b"}))
    with pytest.raises(CheckError, match=cause):
        verify(sigstore, replace(genuine, statement=other.statement, payload=other.payload))


def test_the_signing_root_is_one_line_that_verifies(tmp_path, monkeypatch):
    with Sigstore(tmp_path) as sigstore:
        bundle = Bundle.parse(json.loads(attest(sigstore, {"a": b"a"})), "bundle")
    monkeypatch.setenv("RELKIT_SIGSTORE_CONFIG", str(sigstore.config))
    (tmp_path / "root").write_bytes(signing_root())
    assert (tmp_path / "root").read_text().count("\n") == 1
    assert KeylessVerifier(tmp_path / "root", offline=True).verify(
        bundle, Certificate.parse(bundle.certificate)
    )
