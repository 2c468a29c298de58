"""Git's smart HTTP on loopback, served by git's own backend."""

import base64
import gzip
import os
import subprocess
from email import message_from_bytes
from urllib.parse import urlencode

from tests.support.repositories import commit
from tests.support.server import Response, Server

# As on GitHub: partial clones, and any commit by its SHA.
_SETTINGS = ["-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"]


class GitServer(Server):
    """Serves root/OWNER/REPO in any letter case. With a token, every repository is private."""

    def __init__(self, root, token=None):
        super().__init__(self._answer)
        self.root = root
        self.token = token

    def commit(self, name, files=None, *, tag=None):
        return commit(self.root / name, files, tag=tag)

    def connections(self, name):
        """How many git commands have asked about a repository."""
        return sum(request.path.lower() == f"/{name}/info/refs" for request in self.requests)

    def _answer(self, request):
        login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        if self.token and request.headers.get("Authorization") != f"Basic {login}":
            return Response(401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        variables = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path.lower(),
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        body = gzip.decompress(request.body) if request.headers.get("Content-Encoding") else request.body
        command = ["git", *_SETTINGS, "http-backend"]
        done = subprocess.run(
            command, env=os.environ | variables, input=body, capture_output=True, check=False
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(message_from_bytes(head))
        return Response(int(headers.pop("Status", "200")[:3]), content, headers)
