"""A change to any signed part of a bundle is never accepted, and no damage is a crash."""

import json
from base64 import b64decode
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.verify.listing import VerifyOptions
from relkit.verify.run import verify_target
from relkit.verify.targets.local import DigestTarget
from relkit.verify.trust.flags import TrustFlags, resolve_trust
from tests.support.documents import at, flipped, paths_in, with_value
from tests.support.needs import shared_data
from tests.support.sigstore import Sigstore
from tests.support.verifying import as_cosign_2, as_pep740, attest, sha256

ENTRY = ("verificationMaterial", "tlogEntries", 0)
SIGNED_BYTES = [
    ("dsseEnvelope", "payload"),
    ("dsseEnvelope", "signatures", 0, "sig"),
    ("messageSignature", "signature"),
    ("messageSignature", "messageDigest", "digest"),
    ("verificationMaterial", "certificate", "rawBytes"),
    (*ENTRY, "canonicalizedBody"),
    (*ENTRY, "inclusionPromise", "signedEntryTimestamp"),
    (*ENTRY, "inclusionProof", "rootHash"),
    (*ENTRY, "inclusionProof", "hashes", 0),
]
SIGNED_TEXT = [("dsseEnvelope", "payloadType"), (*ENTRY, "inclusionProof", "checkpoint", "envelope")]
JUNK = st.sampled_from([None, True, -1, 1e308, "", "é\ud800", "AAAA", [], [None], {}, {"a": 1}, "x" * 999])


class Specimen:
    def __init__(self, path, bundle, digest, **flags):
        self.path, self.bundle, self.target = path, json.loads(bundle), DigestTarget("sha256", digest)
        self.trust = resolve_trust(TrustFlags(**{"offline": True} | flags), self.target)
        assert self.exit_code(self.bundle) == 0

    def exit_code(self, bundle):
        self.path.write_text(json.dumps(bundle))
        return verify_target(self.target, self.trust, VerifyOptions(bundle=self.path)).exit_code

    def with_value(self, path, value):
        return with_value(self.bundle, path, value)


@pytest.fixture(
    scope="module",
    params=[
        "key",
        "rekor 1",
        "rekor 2",
        "plain",
        "pypi-slsa",
        "private-repo",
        "slsa-generator-delegator",
        "release",
    ],
)
def specimen(request, tmp_path_factory, signed):
    folder = tmp_path_factory.mktemp("specimen")
    path, kind = folder / "bundle.json", request.param
    if kind == "key":
        bundle = (signed.release / "provenance.sigstore.json").read_bytes()
        return Specimen(
            path, bundle, sha256((signed.release / "SHA256SUMS").read_bytes()), key=(signed.public_key,)
        )
    if kind == "release":
        with Sigstore(folder, rekor=None) as github:
            bundle = github.attest_release({"a": sha256(b"a")}, "acme/hello", "v1")
        return Specimen(path, bundle, sha256(b"a"), repo="acme/hello", trusted_root=github.trusted_root)
    if "-" in kind:
        data = shared_data("attestations")
        case = next(case for case in json.loads((data / "cases.json").read_text()) if case["name"] == kind)
        flags = {"repo": case["policy"]["repo"], "trusted_root": data / case["trusted_root"]}
        flags["signer_workflow"] = case["policy"]["signer_workflow"]
        return Specimen(path, (data / case["bundle"]).read_bytes(), case["digest"].partition(":")[2], **flags)
    with Sigstore(folder, rekor=2 if kind == "rekor 2" else 1) as sigstore:
        bundle = (
            sigstore.sign_file(b"a", sigstore.job()) if kind == "plain" else attest(sigstore, {"a": b"a"})
        )
    flags = {"repo": "acme/hello", "trusted_root": sigstore.trusted_root, "signature_only": kind == "plain"}
    return Specimen(path, bundle, sha256(b"a"), **flags)


def test_a_flipped_bit_in_a_signed_part_fails(specimen):
    random = Random(0)
    for path in (path for path in paths_in(specimen.bundle) if path in SIGNED_BYTES):
        data = b64decode(at(specimen.bundle, path))
        for bit in random.sample(range(len(data) * 8), 25):
            assert specimen.exit_code(specimen.with_value(path, flipped(data, bit))) == 1, (path, bit)


def test_changed_signed_text_or_time_fails(specimen):
    present = paths_in(specimen.bundle)
    for path in set(SIGNED_TEXT) & set(present):
        assert specimen.exit_code(specimen.with_value(path, f"x{at(specimen.bundle, path)}")) == 1, path
    if (*ENTRY, "inclusionPromise") in present:
        for path in ((*ENTRY, "integratedTime"), (*ENTRY, "logIndex")):
            assert (
                specimen.exit_code(specimen.with_value(path, str(int(at(specimen.bundle, path)) + 1))) == 1
            ), path


@pytest.mark.parametrize("specimen", ["rekor 2", "private-repo"], indirect=True)
def test_a_changed_timestamp_fails_where_it_is_the_only_proof_of_time(specimen):
    path = ("verificationMaterial", "timestampVerificationData", "rfc3161Timestamps", 0, "signedTimestamp")
    token = b64decode(at(specimen.bundle, path))
    signature = b64decode(specimen.bundle["dsseEnvelope"]["signatures"][0]["sig"])
    imprint = token.index(bytes.fromhex(sha256(signature)))
    second = token.index(b"\x18\x0f20", imprint) + 15
    for offset in (imprint, second, len(token) - 1):
        assert specimen.exit_code(specimen.with_value(path, flipped(token, offset * 8))) == 1
    assert specimen.exit_code(specimen.with_value(path[:-2], [])) == 1


@settings(max_examples=60)
@given(data=st.data())
def test_no_damage_is_a_crash(specimen, data):
    path, junk = data.draw(st.sampled_from(paths_in(specimen.bundle))), data.draw(JUNK)
    code = specimen.exit_code(specimen.with_value(path, junk))
    if path in SIGNED_BYTES + SIGNED_TEXT:
        assert code == 1
    elif "kindVersion" in path or "messageDigest" in path:
        assert code in (1, 3)
    else:
        assert code in (0, 1)


@settings(max_examples=60)
@given(data=st.data())
def test_no_signed_statement_is_a_crash(sigstore, tmp_path_factory, data):
    job = sigstore.job()
    statement = sigstore.provenance({"a": sha256(b"a")}, job)
    specimen = specimen_of(sigstore, tmp_path_factory.getbasetemp())
    path = data.draw(st.sampled_from(paths_in(statement)))
    at(statement, path[:-1])[path[-1]] = data.draw(JUNK)
    code = specimen.exit_code(json.loads(sigstore.sign_statement(statement, job)))
    assert code in (0, 1) if path[0] == "predicate" or path[-1] == "name" else code == 1


def specimen_of(sigstore, folder):
    flags = {"repo": "acme/hello", "trusted_root": sigstore.trusted_root}
    return Specimen(folder / "bundle.json", attest(sigstore, {"a": b"a"}), sha256(b"a"), **flags)


def test_a_trusted_certificate_cannot_be_shown_beside_the_one_that_signed(sigstore, tmp_path):
    genuine = specimen_of(sigstore, tmp_path)
    statement = sigstore.provenance({"a": sha256(b"a")}, sigstore.job())
    bundle = json.loads(sigstore.sign_statement(statement, sigstore.job("fork/hello")))
    bundle["mediaType"] = "application/vnd.dev.sigstore.bundle+json;version=0.2"
    material = bundle["verificationMaterial"]
    material["x509CertificateChain"] = {"certificates": [material["certificate"]]}
    material["certificate"] = genuine.bundle["verificationMaterial"]["certificate"]
    assert genuine.exit_code(bundle) == 1


@pytest.mark.parametrize("spellings", [("dsseEnvelope", "dsse_envelope"), ("dsse_envelope", "dsseEnvelope")])
def test_a_statement_cannot_be_shown_beside_the_one_that_was_signed(sigstore, tmp_path, spellings):
    wanted, other = specimen_of(sigstore, tmp_path), json.loads(attest(sigstore, {"b": b"b"}))
    envelopes = {"dsse_envelope": other.pop("dsseEnvelope"), "dsseEnvelope": wanted.bundle["dsseEnvelope"]}
    assert wanted.exit_code(other | {spelling: envelopes[spelling] for spelling in spellings}) == 1


def test_an_unsupported_log_entry_never_passes(sigstore, tmp_path):
    specimen = specimen_of(sigstore, tmp_path)
    specimen.bundle = specimen.with_value((*ENTRY, "kindVersion"), {"kind": "rekord", "version": "0.0.1"})
    assert specimen.exit_code(specimen.bundle) == 3
    assert specimen.exit_code(specimen.with_value(("dsseEnvelope", "signatures", 0, "sig"), "AAAA")) == 1


def other_formats(sigstore):
    """Evidence for the bytes b"a" in each of Sigstore's other formats, with the paths to its signed bytes."""
    job = sigstore.job()
    statement = sigstore.provenance({"a": sha256(b"a")}, job)
    entry = ("verification_material", "transparency_entries", 0)
    pep740 = [("envelope", "statement"), ("envelope", "signature"), ("verification_material", "certificate")]
    pep740 += [(*entry, *path[3:]) for path in SIGNED_BYTES if path[:3] == ENTRY]
    cosign = [("rekorBundle", "SignedEntryTimestamp"), ("rekorBundle", "Payload", "body")]
    npm = json.loads(sigstore.sign_for_npm(statement, job))
    return {
        "npm": (
            {"attestations": [{"bundle": npm}]},
            [("attestations", 0, "bundle", *path) for path in paths_in(npm) if path in SIGNED_BYTES],
        ),
        "PEP 740": (as_pep740(sigstore.sign_statement(statement, job)), pep740),
        "cosign 2": (as_cosign_2(sigstore.sign_file(b"a", job)), [("base64Signature",), *cosign]),
        "cosign 2's envelope": (as_cosign_2(sigstore.sign_statement(statement, job)), cosign),
        "bare": (json.loads(sigstore.sign_bare(statement, job)), [("payload",), ("signatures", 0, "sig")]),
    }


@pytest.fixture(scope="module", params=["npm", "PEP 740", "cosign 2", "cosign 2's envelope", "bare"])
def other_format(request, sigstore, tmp_path_factory):
    document, signed_paths = other_formats(sigstore)[request.param]
    flags = {
        "repo": "acme/hello",
        "trusted_root": sigstore.trusted_root,
        "signature_only": True,
        "offline": False,
    }
    path = tmp_path_factory.mktemp("specimen") / "bundle.json"
    return Specimen(path, json.dumps(document), sha256(b"a"), **flags), signed_paths


def test_a_flipped_bit_fails_in_every_format(other_format):
    (specimen, signed_paths), random = other_format, Random(0)
    for path in signed_paths:
        data = b64decode(at(specimen.bundle, path))
        for bit in random.sample(range(len(data) * 8), 12):
            assert specimen.exit_code(specimen.with_value(path, flipped(data, bit))) == 1, (path, bit)


def test_a_changed_time_fails_in_every_format(other_format):
    specimen, _ = other_format
    for path in (path for path in paths_in(specimen.bundle) if path[-1] == "integratedTime"):
        time = at(specimen.bundle, path)
        assert specimen.exit_code(specimen.with_value(path, type(time)(int(time) + 1))) == 1


@settings(max_examples=60)
@given(data=st.data())
def test_no_damage_is_a_crash_in_any_format(other_format, data):
    specimen, signed_paths = other_format
    path, junk = data.draw(st.sampled_from(paths_in(specimen.bundle))), data.draw(JUNK)
    code = specimen.exit_code(specimen.with_value(path, junk))
    assert code == 1 if path in signed_paths else code in (0, 1, 3)
