"""Channel repositories on loopback, served as GitHub serves a public one.

/NAME is the repository folder/NAME, and /raw/NAME/PATH a file of its default branch. A push needs the token.
"""

import subprocess
from base64 import b64encode

from tests.support.git_server import GitServer
from tests.support.repositories import git
from tests.support.server import Response

CHANNELS_TOKEN = "planted-channels-token-9876543210"
CHANNELS_CREDENTIALS = b64encode(f"x-access-token:{CHANNELS_TOKEN}".encode()).decode()


def make_bare(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "--template=")
    git(folder, "config", "http.receivepack", "true")
    return folder


def file_in(bare, path):
    """Its bytes on the default branch, or None."""
    shown = subprocess.run(
        ["git", "cat-file", "blob", f"HEAD:{path}"], cwd=bare, capture_output=True, check=False
    )
    return shown.stdout if shown.returncode == 0 else None


class GitHost(GitServer):
    """Use in `with`. Given a LoopbackGitHub, its `fail` and `watch` reach these requests too."""

    def __init__(self, folder, github=None):
        super().__init__(folder)
        self.answer = github.with_faults(self.answer) if github else self.answer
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
        return super()._answer(request)
