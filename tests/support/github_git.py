"""Bare git repositories over HTTP on loopback, through git's own `http-backend`.

/NAME is the repository folder/NAME, and /raw/NAME/PATH a file of its default branch. A push needs the token.
"""

import os
import subprocess
from base64 import b64encode
from email.parser import BytesParser
from urllib.parse import urlencode

from tests.support.repositories import git
from tests.support.server import Response, Server

CHANNELS_TOKEN = "planted-channels-token-9876543210"
CHANNELS_CREDENTIALS = b64encode(f"x-access-token:{CHANNELS_TOKEN}".encode()).decode()


def make_bare(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "--template=")
    return folder


def file_in(bare, path):
    """Its bytes on the default branch, or None."""
    shown = subprocess.run(
        ["git", "cat-file", "blob", f"HEAD:{path}"], cwd=bare, capture_output=True, check=False
    )
    return shown.stdout if shown.returncode == 0 else None


class GitHost(Server):
    """Use in `with`. Given a LoopbackGitHub, its `fail` and `watch` reach these requests too."""

    def __init__(self, folder, github=None):
        super().__init__(github.with_faults(self._answer) if github else self._answer)
        self.folder = folder
        self.env = {"RELKIT_CHANNELS_TOKEN": CHANNELS_TOKEN}

    def _answer(self, request):
        if request.path.startswith("/raw/"):
            name, _, path = request.path.removeprefix("/raw/").partition("/")
            data = file_in(self.folder / name, path)
            return Response(404, b"404: Not Found") if data is None else Response(body=data)
        pushes = "git-receive-pack" in (request.query.get("service"), request.path.rpartition("/")[2])
        if pushes and request.headers.get("Authorization") != f"Basic {CHANNELS_CREDENTIALS}":
            return Response(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
        return self._backend(request)

    def _backend(self, request):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=variables, capture_output=True, check=False
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(BytesParser().parsebytes(head).items())
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)
