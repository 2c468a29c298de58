"""A Sigstore on loopback, with the Actions token endpoint. sigstore-python, gh and cosign take its bundles.

with Sigstore(tmp_path / "sigstore") as sigstore:
    job = sigstore.job(repository="acme/hello", ref="refs/tags/v1.2.0", commit=head)
    relkit("seal", cwd=project, env=job)
    relkit("verify", "--trusted-root", sigstore.trusted_root, cwd=project)
    bundle = sigstore.sign_statement(sigstore.provenance({"a.txt": digest}, job), job)
"""

import json
import secrets
import time
from base64 import b64decode, urlsafe_b64encode
from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from relkit.model.repository import GITHUB_ISSUER
from relkit.system.urls import GITHUB
from tests.support.server import Response, Server
from tests.support.sigstore_encoding import (
    P256,
    VALID_FOR,
    authority,
    b64,
    certificate_der,
    certificate_pem,
    log_instance,
    new_key,
    public_der,
    sha256,
    sign,
)
from tests.support.sigstore_fulcio import Fulcio
from tests.support.sigstore_predicate import github_statement
from tests.support.sigstore_rekor import RekorV1, RekorV2, intoto_request
from tests.support.sigstore_timestamps import TimestampAuthority

IN_TOTO = "application/vnd.in-toto+json"
_BEARER = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"


class Sigstore:
    """Use in `with`. `rekor` is 1 or 2; None acts as GitHub's own instance, with no log, for `sign_*` only.

    `trusted_root` and `config` are files: the one for --trusted-root, the other for RELKIT_SIGSTORE_CONFIG.
    `log_algorithm` is that of the certificate log and of Rekor v1.
    """

    def __init__(self, folder, *, rekor=1, log_algorithm=P256):
        self._server = Server(self._answer)
        self.url, self.requests = self._server.url, self._server.requests
        self._organisation = "sigstore.dev" if rekor else "GitHub, Inc."
        self._log_algorithm = log_algorithm
        self._fulcio = Fulcio(self._organisation, log_algorithm=rekor and log_algorithm)
        self._timestamps = TimestampAuthority(self._organisation)
        self._rekor = RekorV1(self.url, log_algorithm) if rekor == 1 else rekor and RekorV2(self.url)
        self._jobs, self._tokens, self._faults = {}, {}, {}
        self.certificates = []
        """Those that Fulcio gave out over HTTP, and so wrote to its own log."""
        folder.mkdir(parents=True, exist_ok=True)
        self.trusted_root, self.config = folder / "trusted_root.json", folder / "client_trust_config.json"
        self.trusted_root.write_text(json.dumps(self._root()) + "\n")
        self.config.write_text(json.dumps(self._client_config(rekor or 1)))

    def __enter__(self):
        self._server.__enter__()
        return self

    def __exit__(self, *details):
        self._server.__exit__(*details)

    @property
    def entries(self):
        """What was written to Rekor."""
        return self._rekor.entries

    @property
    def tokens(self):
        """The identity tokens given out, which are secrets."""
        return list(self._tokens)

    def job(
        self,
        repository="acme/hello",
        *,
        workflow=".github/workflows/release.yml",
        ref="refs/tags/v1.2.0",
        commit="1" * 40,
        visibility="public",
        server=GITHUB,
        **claims,
    ):
        """The environment of an Actions job with `id-token: write`.

        Further keywords replace claims (iss, job_workflow_ref, runner_environment, ...); None drops one.
        """
        workflow_ref = f"{repository}/{workflow}@{ref}"
        usual = {
            "iss": GITHUB_ISSUER if server == GITHUB else f"{server}/_services/token",
            "sub": f"repo:{repository}:ref:{ref}",
            "repository": repository,
            "repository_id": "4242",
            "repository_owner": repository.split("/")[0],
            "repository_owner_id": "42",
            "repository_visibility": visibility,
            "ref": ref,
            "sha": commit,
            "event_name": "push",
            "workflow": "Release",
            "workflow_ref": workflow_ref,
            "workflow_sha": commit,
            "job_workflow_ref": workflow_ref,
            "job_workflow_sha": commit,
            "runner_environment": "github-hosted",
            "run_id": "1001",
            "run_attempt": "1",
        }
        bearer = secrets.token_hex(16)
        self._jobs[bearer] = {key: text for key, text in (usual | claims).items() if text is not None}, server
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": server,
            "GITHUB_REPOSITORY": repository,
            "GITHUB_WORKFLOW_REF": workflow_ref,
            "GITHUB_REF": ref,
            "GITHUB_REF_NAME": ref.split("/", 2)[2],
            "GITHUB_REF_TYPE": "tag" if ref.startswith("refs/tags/") else "branch",
            "GITHUB_SHA": commit,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/token?api-version=2.0",
            _BEARER: bearer,
            "RELKIT_SIGSTORE_CONFIG": str(self.config),
        }

    def fail(self, service, *, times=1, status=503):
        """Have `token`, `fulcio`, `rekor` or `timestamp` fail its next requests. Status None hangs up."""
        self._faults[service] = [status] * times

    def provenance(self, subjects, job):
        """The statement that GitHub would make in this job, for names and their SHA-256 digests."""
        return github_statement(subjects, *self._jobs[job[_BEARER]])

    def sign_statement(self, statement, job, *, payload_type=IN_TOTO, algorithm=P256):
        """A bundle around any statement, a dict or bytes, however wrong."""
        payload = statement if isinstance(statement, bytes) else json.dumps(statement).encode()
        signed = b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)
        return self._bundle(signed, job, {"payload": b64(payload), "payloadType": payload_type}, algorithm)

    def sign_file(self, data, job):
        """A bundle with a plain signature on these bytes, as `cosign sign-blob` makes."""
        return self._bundle(data, job, None)

    def sign_for_npm(self, statement, job):
        """A bundle with an entry of the kind intoto/0.0.2, as npm and the SLSA builders make."""
        bundle = json.loads(self.sign_statement(statement, job))
        material = bundle["verificationMaterial"]
        certificate = x509.load_der_x509_certificate(b64decode(material["certificate"]["rawBytes"]))
        entry = self._rekor.add(intoto_request(json.dumps(bundle["dsseEnvelope"]), certificate, "0.0.2"))
        material = {"certificate": material["certificate"], "tlogEntries": [entry]}
        return json.dumps(bundle | {"verificationMaterial": material}).encode()

    def sign_bare(self, statement, job, *, logged_as="intoto"):
        """An envelope with its certificate, as the SLSA generator wrote, in the log as intoto or dsse."""
        bundle = json.loads(self.sign_statement(statement, job))
        der = b64decode(bundle["verificationMaterial"]["certificate"]["rawBytes"])
        certificate, envelope = x509.load_der_x509_certificate(der), bundle["dsseEnvelope"]
        envelope["signatures"][0] |= {"keyid": "", "cert": certificate_pem(certificate).decode()}
        text = json.dumps(envelope, separators=(",", ":"))
        if logged_as == "intoto":
            self._rekor.add(intoto_request(text, certificate, "0.0.1"))
        elif logged_as == "dsse":
            content = {"envelope": text, "verifiers": [b64(certificate_pem(certificate))]}
            self._rekor.add({"apiVersion": "0.0.1", "kind": "dsse", "spec": {"proposedContent": content}})
        return text.encode()

    def attest_release(self, subjects, repository, tag, *, signer="https://dotcom.releases.github.com"):
        """What GitHub signs for an immutable release, for names and their SHA-256 digests."""
        release = {"uri": f"pkg:github/{repository}@{tag}", "digest": {"sha1": "1" * 40}}
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [
                release,
                *({"name": name, "digest": {"sha256": sha}} for name, sha in subjects.items()),
            ],
            "predicateType": "https://in-toto.io/attestation/release/v0.2",
            "predicate": {"repository": repository, "tag": tag},
        }
        bearer = secrets.token_hex(16)
        self._jobs[bearer] = None, signer
        return self.sign_statement(statement, {_BEARER: bearer})

    def token(self, job):
        """The job's identity token, for a program that is given one."""
        request = SimpleNamespace(
            headers={"Authorization": f"Bearer {job[_BEARER]}"}, query={"api-version": "2"}
        )
        return self._give_token(request).body["value"]

    def _bundle(self, signed, job, unsigned_envelope, algorithm=P256):
        key = new_key(algorithm)
        certificate = self._fulcio.certify(key.public_key(), *self._jobs[job[_BEARER]])
        signature = sign(key, signed)
        envelope = unsigned_envelope and unsigned_envelope | {"signatures": [{"sig": b64(signature)}]}
        stamp = {"signedTimestamp": b64(self._timestamps.stamp(sha256(signature)))}
        material = {
            "certificate": {"rawBytes": b64(certificate_der(certificate))},
            "timestampVerificationData": {"rfc3161Timestamps": [stamp]},
        }
        if self._rekor:
            request = self._rekor.request(signed, signature, certificate, envelope)
            material["tlogEntries"] = [self._rekor.add(request)]
        digest = {"algorithm": "SHA2_256", "digest": b64(sha256(signed))}
        plain = {"messageSignature": {"messageDigest": digest, "signature": b64(signature)}}
        bundle = {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": material,
        }
        return json.dumps(bundle | ({"dsseEnvelope": envelope} if envelope else plain)).encode()

    def _answer(self, request):
        routes = {
            "/token": ("token", self._give_token),
            "/api/v2/signingCert": ("fulcio", self._give_certificate),
            "/api/v1/log/entries": ("rekor", self._give_entry),
            "/api/v1/signingCert": ("fulcio", self._give_certificate_to_cosign_2),
            "/api/v1/log/entries/retrieve": ("rekor", self._find_entries),
            "/api/v2/log/entries": ("rekor", self._give_entry),
            "/api/v1/timestamp": ("timestamp", self._give_timestamp),
        }
        if request.path not in routes:
            return Response(404)
        service, give = routes[request.path]
        if self._faults.get(service):
            status = self._faults[service].pop()
            return status and Response(status, {"code": status, "message": f"{service} is failing"})
        return give(request)

    def _give_token(self, request):
        job = self._jobs.get(_bearer(request))
        if not job or "api-version" not in request.query:
            return Response(401, {"message": "Bad credentials"})
        now = int(time.time())
        life = {"aud": request.query.get("audience", "github"), "iat": now, "nbf": now - 5, "exp": now + 300}
        parts = json.dumps({"alg": "RS256"}), json.dumps(life | job[0]), secrets.token_hex(16)
        token = ".".join(urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)
        self._tokens[token] = job
        return Response(body={"value": token})

    def _give_certificate(self, request):
        job = self._tokens.get(_bearer(request))
        if not job:
            return Response(400, {"message": "There was an error processing the identity token"})
        if asked := request.json.get("publicKeyRequest"):
            key = serialization.load_pem_public_key(asked["publicKey"]["content"].encode())
        else:
            key = x509.load_pem_x509_csr(b64decode(request.json["certificateSigningRequest"])).public_key()
        certificate = self._fulcio.certify(key, *job)
        self.certificates.append(certificate)
        chain = [certificate_pem(each).decode() for each in (certificate, *self._fulcio.authority.chain)]
        return Response(body={"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}})

    def _give_certificate_to_cosign_2(self, request):
        key = serialization.load_pem_public_key(b64decode(request.json["publicKey"]["content"]))
        certificate = self._fulcio.certify(key, *self._tokens[_bearer(request)])
        return Response(201, b"".join(map(certificate_pem, (certificate, *self._fulcio.authority.chain))))

    def _find_entries(self, request):
        return Response(body=self._rekor.find(request.json["entries"]))

    def _give_entry(self, request):
        reply = self._rekor.reply(self._rekor.add(request.json))
        return Response(201, reply, {"ETag": next(iter(reply))})  # cosign finds an entry of v1 by this.

    def _give_timestamp(self, request):
        return Response(body=self._timestamps.answer(request.body))

    def _root(self):
        root = {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [authority(self.url, self._organisation, self._fulcio.authority.chain)],
            "timestampAuthorities": [authority(self.url, self._organisation, self._timestamps.chain)],
        }
        if not self._rekor:
            return root
        key = self._fulcio.log_key
        logs = {
            "tlogs": [self._rekor.instance],
            "ctlogs": [log_instance(self.url, key, sha256(public_der(key)), self._log_algorithm)],
        }
        return root | logs

    def _client_config(self, rekor):
        def service(url, version=1):
            return [{"url": url, "majorApiVersion": version, "validFor": VALID_FOR, "operator": "loopback"}]

        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": self._root(),
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": service(self.url),
                "oidcUrls": service(self.url),
                "rekorTlogUrls": service(self.url, rekor),
                "tsaUrls": service(f"{self.url}/api/v1/timestamp"),
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaConfig": {"selector": "ANY"},
            },
        }


def _bearer(request):
    return request.headers.get("Authorization", "").partition(" ")[2]
