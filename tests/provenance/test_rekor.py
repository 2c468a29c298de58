"""relkit verifies bundles of Rekor v1 itself. Each step must hold, and agree with the sigstore package."""

import copy
import json
import sys
from base64 import b64decode, b64encode
from random import Random

import pytest
from cryptography.hazmat.primitives.asymmetric import utils
from sigstore import models
from sigstore.errors import Error
from sigstore.verify import Verifier

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate
from relkit.provenance.keyless import KeylessVerifier
from relkit.system.errors import CheckError, IncompleteError, InputError
from tests.support.commands import run
from tests.support.documents import at, flipped, paths_in, with_value
from tests.support.needs import shared_data
from tests.support.sigstore import Sigstore
from tests.support.sigstore_encoding import new_key, sha256, sign
from tests.support.verifying import FILES, attest, digests, folder_of

ENTRY = ("verificationMaterial", "tlogEntries", 0)
PROOF = (*ENTRY, "inclusionProof")
CHECKPOINT = (*PROOF, "checkpoint", "envelope")
SIGNATURE = ("dsseEnvelope", "signatures", 0, "sig")
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


@pytest.fixture(scope="module")
def sigstore(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("sigstore")) as running:
        yield running


def verify(document, root):
    bundle = Bundle.parse(document, "a bundle")
    return KeylessVerifier(root, offline=True).verify(bundle, Certificate.parse(bundle.certificate))


def relkit_accepts(document, root):
    try:
        return bool(verify(document, root))
    except (CheckError, IncompleteError, InputError):
        return False


class AnySigner:
    def verify(self, _certificate):
        pass


def package_accepts(document, root):
    verifier = Verifier(trusted_root=models.TrustedRoot.from_file(str(root)))
    try:
        bundle = models.Bundle.from_json(json.dumps(document))
        if "dsseEnvelope" in document:
            verifier.verify_dsse(bundle, AnySigner())
        else:
            verifier.verify_artifact(b"a", bundle, AnySigner())
    except (Error, ValueError):
        return False
    return True


def changed_copies(document, random):
    """Yield the bundle with each part left out, emptied, or changed a little."""
    for path in paths_in(document):
        without = copy.deepcopy(document)
        value = at(without, path[:-1]).pop(path[-1])
        yield path, without
        others = [type(value)()]
        if isinstance(value, list):
            others += [value[1:], value[::-1], value * 2]
        elif isinstance(value, str) and value.isdigit():
            others += [str(int(value) + step) for step in (-1, 1)] + [f"-{value}"]
        elif isinstance(value, str) and len(value) % 4 == 0 and len(value) > 40 and path != CHECKPOINT:
            data = b64decode(value)
            others += [flipped(data, bit) for bit in random.sample(range(len(data) * 8), 8)]
        elif isinstance(value, str):
            others += [f"x{value}"]
        for other in others:
            yield path, with_value(document, path, other)


@pytest.mark.parametrize("kind", ["statement", "plain", "real"])
def test_no_changed_bundle_passes_that_the_sigstore_package_refuses(sigstore, tmp_path, kind):
    root = sigstore.trusted_root
    if kind == "real":
        data = shared_data("attestations")
        cases = {case["name"]: case for case in json.loads((data / "cases.json").read_text())}
        genuine = json.loads((data / cases["pypi-slsa"]["bundle"]).read_text())
        roots = (data / cases["pypi-slsa"]["trusted_root"]).read_text()
        root = tmp_path / "root.json"
        root.write_text(json.dumps(json.JSONDecoder().raw_decode(roots)[0]))
    else:
        signed = attest(sigstore, FILES) if kind == "statement" else sigstore.sign_file(b"a", sigstore.job())
        genuine = json.loads(signed)
    assert relkit_accepts(genuine, root) and package_accepts(genuine, root)

    refused = 0
    for path, changed in changed_copies(genuine, Random(0)):
        if relkit_accepts(changed, root):
            assert package_accepts(changed, root), path
        else:
            refused += 1
    assert refused > 100


def test_a_usual_bundle_is_verified_without_the_sigstore_package(sigstore, tmp_path):
    release = folder_of(tmp_path, FILES | {"bundle.json": attest(sigstore, FILES)})
    trust = ["--repo=acme/hello", "--trusted-root", sigstore.trusted_root]
    done = run(sys.executable, "-X", "importtime", "-m", "relkit", "verify", release, *trust).exits(0)
    assert "sigstore_models" in done.stderr and "sigstore.models" not in done.stderr


def test_the_log_is_not_trusted_to_have_checked_the_signature(sigstore, monkeypatch):
    monkeypatch.setattr("tests.support.sigstore.sign", lambda _key, data: sign(new_key(), data))
    with pytest.raises(CheckError, match="does not match what it signs"):
        verify(json.loads(attest(sigstore, FILES)), sigstore.trusted_root)


def test_a_second_valid_signature_is_not_the_one_in_the_log(sigstore):
    bundle = json.loads(attest(sigstore, FILES))
    r, s = utils.decode_dss_signature(b64decode(at(bundle, SIGNATURE)))
    twin = b64encode(utils.encode_dss_signature(r, P256_ORDER - s)).decode()
    with pytest.raises(CheckError, match="for another signature"):
        verify(with_value(bundle, SIGNATURE, twin), sigstore.trusted_root)


def test_a_proof_must_lead_to_the_tree_that_the_log_signed(sigstore):
    bundle = json.loads(attest(sigstore, FILES))
    leaf = sha256(b"\0" + b64decode(at(bundle, ENTRY)["canonicalizedBody"]))
    at(bundle, PROOF).update(logIndex="0", treeSize="1", hashes=[], rootHash=b64encode(leaf).decode())
    with pytest.raises(CheckError, match="another tree"):
        verify(bundle, sigstore.trusted_root)


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("logIndex", lambda proof: proof["treeSize"], "outside the log"),
        ("hashes", lambda proof: proof["hashes"] * 2, "too long"),
        ("hashes", lambda proof: proof["hashes"][:-1], "does not lead"),
    ],
)
def test_a_proof_of_the_wrong_shape_is_named(sigstore, field, change, cause):
    bundle = json.loads(attest(sigstore, FILES))
    with pytest.raises(CheckError, match=cause):
        verify(with_value(bundle, (*PROOF, field), change(at(bundle, PROOF))), sigstore.trusted_root)


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        ("tlogs", "log that the root does not list"),
        ("certificateAuthorities", "no certificate authority for"),
    ],
)
def test_an_authority_that_was_out_of_service_is_named(sigstore, tmp_path, service, cause):
    root = json.loads(sigstore.trusted_root.read_text())
    root[service] = json.loads(json.dumps(root[service]).replace("2020-", "2099-"))
    (tmp_path / "root.json").write_text(json.dumps(root))
    with pytest.raises(CheckError, match=cause):
        verify(json.loads(attest(sigstore, FILES)), tmp_path / "root.json")


def test_a_checkpoint_must_be_signed_in_the_logs_name(sigstore):
    bundle = json.loads(attest(sigstore, FILES))
    start, _, signature = at(bundle, CHECKPOINT).rpartition(" ")
    with pytest.raises(CheckError, match="did not sign its checkpoint"):
        renamed = f"{start} {flipped(b64decode(signature), 0)}\n"
        verify(with_value(bundle, CHECKPOINT, renamed), sigstore.trusted_root)


def test_a_checkpoint_may_have_a_witness(sigstore):
    bundle = json.loads(attest(sigstore, FILES))
    witnessed = at(bundle, CHECKPOINT).replace(
        "\n\n", f"\n\n\N{EM DASH} witness {b64encode(bytes(68)).decode()}\n"
    )
    assert relkit_accepts(with_value(bundle, CHECKPOINT, witnessed), sigstore.trusted_root)


def test_an_entry_must_be_of_the_kind_that_it_says(sigstore):
    bundle = with_value(json.loads(attest(sigstore, FILES)), (*ENTRY, "kindVersion", "kind"), "intoto")
    with pytest.raises(CheckError, match="another kind"):
        verify(bundle, sigstore.trusted_root)


def test_a_strangers_timestamp_counts_for_nothing(sigstore, tmp_path):
    bundle, stamps = (
        json.loads(attest(sigstore, FILES)),
        ("verificationMaterial", "timestampVerificationData"),
    )
    with Sigstore(tmp_path) as other:
        bundle = with_value(bundle, stamps, at(json.loads(attest(other, FILES)), stamps))
    assert relkit_accepts(bundle, sigstore.trusted_root)
    del at(bundle, ENTRY)["inclusionPromise"]
    assert not relkit_accepts(bundle, sigstore.trusted_root)


def test_a_timestamp_stands_in_for_the_logs_promise(sigstore):
    bundle = json.loads(attest(sigstore, FILES))
    del at(bundle, ENTRY)["inclusionPromise"]
    assert relkit_accepts(bundle, sigstore.trusted_root)
    del bundle["verificationMaterial"]["timestampVerificationData"]
    with pytest.raises(CheckError, match="promise or signed timestamp"):
        verify(bundle, sigstore.trusted_root)


def test_a_signer_may_have_an_ed25519_key(sigstore):
    job = sigstore.job()
    statement = sigstore.provenance(digests(FILES), job)
    bundle = json.loads(sigstore.sign_statement(statement, job, algorithm="PKIX_ED25519"))
    assert relkit_accepts(bundle, sigstore.trusted_root)
    with pytest.raises(CheckError, match="invalid signature"):
        other = b64encode(json.dumps(statement | {"predicate": {}}).encode()).decode()
        verify(with_value(bundle, ("dsseEnvelope", "payload"), other), sigstore.trusted_root)


@pytest.mark.parametrize(
    "algorithm", ["PKIX_ECDSA_P384_SHA_384", "PKIX_RSA_PKCS1V15_2048_SHA256", "PKIX_ED25519"]
)
def test_a_private_sigstores_logs_may_have_other_keys(tmp_path, algorithm):
    with Sigstore(tmp_path, log_algorithm=algorithm) as private:
        bundle = json.loads(attest(private, FILES))
    assert relkit_accepts(bundle, private.trusted_root)
    promise = (*ENTRY, "inclusionPromise", "signedEntryTimestamp")
    with pytest.raises(CheckError, match="did not sign its entry"):
        verify(
            with_value(bundle, promise, flipped(b64decode(at(bundle, promise)), 100)), private.trusted_root
        )


def test_a_log_with_an_unknown_algorithm_leaves_the_bundle_unchecked(tmp_path):
    with Sigstore(tmp_path, log_algorithm="PKIX_RSA_PSS_2048_SHA256") as private:
        bundle = json.loads(attest(private, FILES))
    with pytest.raises(IncompleteError, match="signs with PKIX_RSA_PSS_2048_SHA256"):
        verify(bundle, private.trusted_root)


def test_a_logs_key_needs_no_period(sigstore, tmp_path):
    root = json.loads(sigstore.trusted_root.read_text())
    for log in root["tlogs"] + root["ctlogs"]:
        del log["publicKey"]["validFor"]
    (tmp_path / "root.json").write_text(json.dumps(root))
    assert relkit_accepts(json.loads(attest(sigstore, FILES)), tmp_path / "root.json")
