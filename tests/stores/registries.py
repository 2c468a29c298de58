"""Stand-ins for what the real servers here lack: trusted publishing, token services and the referrers API."""

import base64
import hashlib
import json
import re
from email.parser import BytesParser

from tests.support.real_registries import basic
from tests.support.server import Response, Server

NPM_TOKEN, PYPI_TOKEN, REGISTRY_TOKEN = "npm-secret-1", "pypi-secret-2", "registry-secret-3"
SECRETS = {
    "RELKIT_NPM_TOKEN": NPM_TOKEN,
    "RELKIT_PYPI_TOKEN": PYPI_TOKEN,
    "RELKIT_REGISTRY_USER": "acme",
    "RELKIT_REGISTRY_TOKEN": REGISTRY_TOKEN,
}


class StandIn(Server):
    """`intercept` may answer a request in place of the registry."""

    def __init__(self):
        super().__init__(lambda request: self.intercept(request) or self.route(request))
        self.reset()

    def reset(self):
        self.requests.clear()
        self.intercept = lambda _request: None

    def writes(self):
        return [f"{request.method} {request.path}" for request in self.requests if request.method == "PUT"]


class Actions(StandIn):
    """Gives identity tokens, each of which states its audience."""

    @property
    def job(self):
        return {
            "GITHUB_ACTIONS": "true",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
        }

    def route(self, request):
        assert request.headers["Authorization"] == "Bearer request-token"
        return Response(body={"value": f"identity-{len(self.requests)}-for-{request.query['audience']}"})


class Npm(StandIn):
    """As on npm's own registry, an identity can publish to a package that trusts it, and do nothing else."""

    def reset(self):
        super().reset()
        self.packages, self.trusting = {}, set()

    def tags(self):
        return self.packages["@acme/hello"]["dist-tags"]

    def route(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token != NPM_TOKEN and not token.startswith(("identity-", "minted-")):
            return Response(401)
        if request.path == "/-/whoami":
            return Response(body={"username": "acme"})
        if exchange := re.fullmatch("/-/npm/v1/oidc/token/exchange/package/(.+)", request.path):
            if exchange[1] in self.trusting and token.endswith("-for-npm:127.0.0.1"):
                return Response(201, {"token": f"minted-{exchange[1]}"})
            return Response(404)
        if move := re.fullmatch("/-/package/(.+)/dist-tags/(.+)", request.path):
            if token != NPM_TOKEN:
                return Response(401)
            self.packages[move[1]]["dist-tags"][move[2]] = request.json
            return Response(201)
        name = request.path[1:]
        if request.method == "GET":
            return Response(body=self.packages[name]) if name in self.packages else Response(404)
        if token not in (NPM_TOKEN, f"minted-{name}"):
            return Response(404)
        return self._publish(name, request.json)

    def _publish(self, name, document):
        page = self.packages.setdefault(name, {"versions": {}, "dist-tags": {}, "access": "restricted"})
        ((version, listing),) = document["versions"].items()
        (attachment,) = document["_attachments"].values()
        digest = hashlib.sha512(base64.b64decode(attachment["data"], validate=True)).digest()
        assert listing["dist"]["integrity"] == f"sha512-{base64.b64encode(digest).decode()}"
        if version in page["versions"]:
            return Response(403, {"error": "You cannot publish over the previously published versions"})
        page["versions"][version] = listing
        page["dist-tags"] |= document["dist-tags"]
        page["access"] = document["access"] or page["access"]
        return Response(201)


class Pypi(StandIn):
    def reset(self):
        super().reset()
        self.files, self.yanked, self.forms, self.spent = {}, set(), [], set()
        self.trusts_the_job, self.audience, self.states_digests = False, "127.0.0.1", True

    def versions(self):
        return sorted({name.split("-")[1] for name in self.files})

    def route(self, request):
        if request.path == "/_/oidc/mint-token":
            identity = request.json["token"]
            is_valid = identity not in self.spent and identity.endswith(f"-for-{self.audience}")
            if not (self.trusts_the_job and is_valid):
                return Response(422, {"errors": [{"code": "invalid-publisher"}]})
            self.spent.add(identity)
            return Response(body={"token": "minted-for-pypi"})
        if request.path == "/simple/hello-bin/":
            return Response(body={"files": list(map(self._describe, self.files))})
        if request.path.startswith("/files/"):
            return Response(body=self.files[request.path.removeprefix("/files/")])
        assert (request.method, request.path) == ("POST", "/legacy/")
        logins = [basic("__token__", token) for token in (PYPI_TOKEN, "minted-for-pypi")]
        if request.headers["Authorization"] not in logins:
            return Response(403)
        form = BytesParser().parsebytes(
            f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
        )
        fields = []
        for part in form.get_payload():
            if part.get_filename():
                self.files[part.get_filename()] = part.get_payload(decode=True)
            else:
                name = part.get_param("name", header="content-disposition")
                fields.append((name, part.get_payload(decode=True).decode()))
        self.forms.append(fields)
        return Response()

    def _describe(self, name):
        hashes = {"sha256": hashlib.sha256(self.files[name]).hexdigest()} if self.states_digests else {}
        return {"filename": name, "url": f"/files/{name}", "hashes": hashes, "yanked": name in self.yanked}


class Images(StandIn):
    """A registry with a token service, as GHCR and Docker Hub have."""

    def reset(self):
        super().reset()
        self.blobs, self.manifests, self.tags = {}, {}, {}
        self.has_referrers_api, self.may_push, self.upload_url = False, True, "/v2/acme/hello/blobs/uploads/1"

    def route(self, request):
        if request.path == "/token":
            if request.headers["Authorization"] != basic("acme", REGISTRY_TOKEN):
                return Response(403)
            return Response(body={"token": request.query["scope"]})
        scope = request.headers.get("Authorization", "")
        is_read = request.method in ("GET", "HEAD")
        if not scope.startswith("Bearer repository:acme/hello:pull") or not (
            is_read or (self.may_push and scope.endswith(",push"))
        ):
            return Response(401, headers={"WWW-Authenticate": f'Bearer realm="{self.url}/token"'})
        kind, reference = request.path.removeprefix("/v2/acme/hello/").split("/", 1)
        return getattr(self, f"_{kind}")(request, reference)

    def _blobs(self, request, reference):
        if request.method == "POST":
            return Response(202, headers={"Location": self.upload_url})
        if request.method == "PUT":
            return self.take_blob(request)
        return Response(body=self.blobs[reference]) if reference in self.blobs else Response(404)

    def take_blob(self, request):
        if request.method == "PUT":
            assert request.query["digest"] == _digest(request.body)
            self.blobs[_digest(request.body)] = request.body
        return Response(201)

    def _manifests(self, request, reference):
        if request.method == "PUT":
            self.manifests[_digest(request.body)] = request.body
            if ":" not in reference:
                self.tags[reference] = _digest(request.body)
            return Response(201)
        digest = self.tags.get(reference, reference)
        if digest not in self.manifests:
            return Response(404)
        return Response(200, self.manifests[digest], {"Docker-Content-Digest": digest})

    def _referrers(self, _request, subject):
        if not self.has_referrers_api:
            return Response(404)
        found = [
            {"digest": digest}
            for digest, data in self.manifests.items()
            if json.loads(data).get("subject", {}).get("digest") == subject
        ]
        return Response(body={"manifests": found})


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
