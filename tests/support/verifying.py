"""Runs `relkit verify`, reads its report, and makes the releases of projects that do not use relkit."""

import hashlib
import json
import shutil
import ssl
import threading
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from relkit.model.checksums import format_sums
from tests.support.commands import relkit
from tests.support.repositories import write_files
from tests.support.sigstore_encoding import b64

FILES = {"tool-linux.tar.gz": b"linux build", "tool-macos.tar.gz": b"macos build"}
PROXY_LOGIN = "Basic dXNlcjp3b3Jk"
# As minisign and gpg write them, by keys that were thrown away.
MINISIG = (
    b"untrusted comment: signature from minisign secret key\n"
    b"RUTBjrauKEOvkw24kjJT7va3KB6BuyE6NufVuGWzqaT9A5Sx7ZKAkpv1U7DQGaNdN5Cx4Jr+i83jZ+9Un+j91E8MbCO1k519wAc=\n"
    b"trusted comment: timestamp:1798716599\tfile:f\thashed\n"
    b"qRw+vljdvhQpBt3tsSV5D58SDPRSklImWJrmQq39JSLsPpjXLNm/ODWGWyiZv644Q4YQNHFZRyxgwzoKILROCg==\n"
)
OPENPGP = (
    b"-----BEGIN PGP SIGNATURE-----\n"
    b"\n"
    b"iIcEABYIAC8WIQQJqvcRPnCDr7tJ/ZowXDEIbdDc3QUCazY8uBEcdGVzdEBleGFt\n"
    b"cGxlLmNvbQAKCRAwXDEIbdDc3SGSAP9ijY+6bp/y84BXmQUgywyGaG6vtZv0YrYZ\n"
    b"tfHbXYkS+gD8CwcQgI0J5wkqvMfuPch8+B2CPQYxWsNevujTHaT2jgk=\n"
    b"=cVy6\n"
    b"-----END PGP SIGNATURE-----\n"
)


@dataclass
class Verified:
    report: dict

    def details(self, status, check=None):
        """By subject."""
        found = {}
        for result in self.report["results"]:
            if result["status"] == status and check in (None, result["check"]):
                found[result["subject"]] = f"{found.get(result['subject'], '')}{result['detail']}\n"
        return found

    def says(self, status, subject, *words):
        detail = self.details(status).get(subject)
        assert detail and all(word in detail for word in words), self.report["results"]
        return self

    @property
    def checks_passed(self):
        return {result["check"] for result in self.report["results"] if result["status"] == "pass"}

    @property
    def facts(self):
        return self.report["facts"]

    @property
    def not_asked(self):
        return "\n".join(self.report["not_asked"])


def verify(*arguments, exits, cwd=None, env=None):
    report = relkit("verify", *arguments, "--format", "json", cwd=cwd, env=env).exits(exits).json
    assert report["ok"] == (exits == 0)
    return Verified(report)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def digests(files):
    return {name: sha256(data) for name, data in files.items()}


def sums_of(files):
    return format_sums(digests(files))


def attest(sigstore, files, job=None):
    job = job or sigstore.job()
    return sigstore.sign_statement(sigstore.provenance(digests(files), job), job)


def folder_of(folder, files):
    write_files(folder, files)
    return folder


def copy_of(release, folder, *names):
    """The whole release, or only these files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or [path.name for path in release.iterdir()]:
        shutil.copy(release / name, folder)
    return folder


def swap(first, second):
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)


def rewrite_sums(release):
    """As someone would who can write to a release, but not sign."""
    listed = [line.split()[1] for line in (release / "SHA256SUMS").read_text().splitlines()]
    files = {name: (release / name).read_bytes() for name in listed if (release / name).exists()}
    (release / "SHA256SUMS").write_bytes(sums_of(files))


@contextmanager
def refusing_proxy(monkeypatch):
    """Sets HTTPS_PROXY to one that connects nowhere. Yields each address and login that it was asked with."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(403)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://user:word@127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name)
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield asked
        finally:
            proxy.shutdown()


def as_pep740(bundle):
    """A bundle under the names of a Python package's attestation."""
    bundle = json.loads(bundle)
    material, envelope = bundle["verificationMaterial"], bundle["dsseEnvelope"]
    return {
        "version": 1,
        "verification_material": {
            "certificate": material["certificate"]["rawBytes"],
            "transparency_entries": material["tlogEntries"],
        },
        "envelope": {"statement": envelope["payload"], "signature": envelope["signatures"][0]["sig"]},
    }


def as_cosign_2(bundle):
    """A bundle in cosign 2's own format."""
    bundle = json.loads(bundle)
    material = bundle["verificationMaterial"]
    (entry,) = material["tlogEntries"]
    if "dsseEnvelope" in bundle:
        signature = b64(json.dumps(bundle["dsseEnvelope"]).encode())
    else:
        signature = bundle["messageSignature"]["signature"]
    promised = {
        "body": entry["canonicalizedBody"],
        "integratedTime": int(entry["integratedTime"]),
        "logIndex": int(entry["logIndex"]),
        "logID": b64decode(entry["logId"]["keyId"]).hex(),
    }
    return {
        "base64Signature": signature,
        "cert": b64(ssl.DER_cert_to_PEM_cert(b64decode(material["certificate"]["rawBytes"])).encode()),
        "rekorBundle": {
            "SignedEntryTimestamp": entry["inclusionPromise"]["signedEntryTimestamp"],
            "Payload": promised,
        },
    }
