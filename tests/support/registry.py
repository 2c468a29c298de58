"""An OCI registry on loopback that, like Docker Hub, hands out an anonymous token first."""

import hashlib
import json
import re

from tests.support.server import Response, Server

_INDEX = "application/vnd.oci.image.index.v1+json"


class Registry(Server):
    def __init__(self):
        super().__init__(self._answer)
        self.manifests = {}
        self.sends_digest = True

    @property
    def host(self):
        return self.url.removeprefix("http://")

    def push(self, name, tag):
        """Returns the digest."""
        index = {"schemaVersion": 2, "mediaType": _INDEX, "manifests": [], "annotations": {name: tag}}
        self.manifests[name, tag] = json.dumps(index).encode()
        return _digest(self.manifests[name, tag])

    def _answer(self, request):
        if request.path == "/token":
            return Response(body={"token": f"{request.query['service']}-{request.query['scope']}"})
        name, tag = re.fullmatch("/v2/(.+)/manifests/(.+)", request.path).groups()
        scope = f"repository:{name}:pull"
        if request.headers.get("Authorization") != f"Bearer stand-in-{scope}":
            challenge = f'Bearer realm="{self.url}/token",service="stand-in",scope="{scope}"'
            return Response(401, headers={"WWW-Authenticate": challenge})
        manifest = self.manifests.get((name, tag))
        if manifest is None or _INDEX not in request.headers["Accept"]:
            return Response(404)
        return Response(
            200, manifest, {"Docker-Content-Digest": _digest(manifest)} if self.sends_digest else {}
        )


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
