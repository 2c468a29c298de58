"""A loopback host with sample releases under /releases/<tag>/ and channels under /tap/hello/<channel>/."""

import json
import ssl
import threading

from tests.support.commands import run
from tests.support.needs import program
from tests.support.repositories import write_files
from tests.support.sample_release import KEY, sample_release, sha256, signatures
from tests.support.server import Response, Server


class Site(Server):
    """`files` holds what is served, by path. `faults` maps a path's end to an answer of its own."""

    def __init__(self):
        super().__init__(self._answer)
        self.files, self.faults = {}, {}
        self._closing = threading.Event()

    def __exit__(self, *details):
        self._closing.set()
        super().__exit__(*details)

    def use_https(self, folder):
        """Call before `with`. Returns the file that a client must trust."""
        certificate, key = folder / "site.crt", folder / "site.key"
        names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
        run(program("openssl"), "req", "-x509", *new_key, *names, "-out", certificate).exits(0)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")
        return certificate

    def publish(self, version="1.2.0", *, keys=(KEY,), signers=None, **options):
        """Takes the options of `sample_release`. `keys` are trusted, and sign unless `signers` are given."""
        channels = {"url": f"{self.url}/tap", "names": ["beta", "latest"]}
        defaults = {"url": f"{self.url}/releases/{{tag}}", "channels": channels}
        _, files = sample_release(version, keys=keys, **defaults | options)
        release = Folder(self, f"/releases/v{version}")
        release.update(files | signatures(files["SHA256SUMS"], signers or keys))
        return release

    def point(self, channel, release):
        pointer = Folder(self, f"/tap/hello/{channel}")
        pointer.update({name: data for name, data in release.items() if not name.startswith("hello")})
        return pointer

    def withdraw(self, reasons):
        """Serve a channels.json in which each of these versions was withdrawn in favour of 1.1.0."""
        date = "2026-03-02T10:15:00Z"
        state = {"schema": 1, "name": "hello", "channels": {"latest": {"version": "1.1.0"}}}
        state["withdrawn"] = [
            {"version": version, "replacement": "1.1.0", "reason": reason, "date": date}
            for version, reason in reasons.items()
        ]
        state["history"] = [
            {"action": "revert", "version": "1.1.0", "previous": version, "reason": reason, "date": date}
            for version, reason in reasons.items()
        ]
        self.files["/tap/hello"] = {"channels.json": json.dumps(state, indent=2).encode()}

    def stall(self, _request):
        self._closing.wait(60)

    def asked_for(self, ending):
        return sum(request.path.endswith(ending) for request in self.requests)

    def _answer(self, request):
        for ending, fault in self.faults.items():
            if request.path.endswith(ending):
                return fault(request)
        folder, _, name = request.path.rpartition("/")
        data = self.files.get(folder, {}).get(name)
        return Response(404, b"Not Found") if data is None else Response(body=data)


class Folder(dict):
    """The files at one address, by name. Changes are served at once."""

    def __init__(self, site, path):
        super().__init__()
        self.path, self.url = path, site.url + path
        site.files[path] = self

    def set_sums(self, sums, signers=(KEY,)):
        self.update({"SHA256SUMS": sums} | signatures(sums, signers))

    def replace(self, name, data, signers=()):
        """Along with its line in the sums."""
        self.set_sums(self["SHA256SUMS"].replace(sha256(self[name]).encode(), sha256(data).encode()), signers)
        self[name] = data

    def save(self, folder):
        write_files(folder, self)
        return folder
