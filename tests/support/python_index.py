"""A Python package index on loopback, with wheels and source archives made on the spot."""

import io
import os
import tarfile
import zipfile

from tests.support.server import Response, Server


def wheel(name, version, *requires):
    folder, buffer = f"{name.replace('-', '_')}-{version}", io.BytesIO()
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{folder}.dist-info/METADATA", "\n".join(["Metadata-Version: 2.1", *headers, ""]))
        archive.writestr(
            f"{folder}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{folder}.dist-info/RECORD", "")
    return {f"{folder}-py3-none-any.whl": buffer.getvalue()}


def telltale_sdist(name, version, mark):
    """Its build backend needs nothing installed, and makes the file `mark` as soon as it is imported."""
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": f"open({str(mark)!r}, 'w').close()\n",
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return {f"{name}-{version}.tar.gz": buffer.getvalue()}


class PythonIndex(Server):
    def __init__(self):
        super().__init__(self.reply)
        # pip-audit upgrades these three first. This pip is too old to take the real one's place.
        self.files = wheel("wheel", "99") | wheel("setuptools", "99")
        self.files |= wheel("pip", "0.1")

    @property
    def env(self):
        """Has pip use this index and no setting of the machine's."""
        cleared = {name: "" for name in os.environ if name.startswith("PIP_")}
        own = {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_RETRIES": "0"}
        return cleared | own | {"PIP_INDEX_URL": f"{self.url}/simple"}

    def reply(self, request):
        folder, _, name = request.path.strip("/").partition("/")
        if folder == "files" and name in self.files:
            return Response(body=self.files[name])
        own = [each for each in self.files if each.startswith(f"{name.replace('-', '_')}-")]
        links = "".join(f'<a href="/files/{each}">{each}</a>' for each in own)
        return Response(200 if own else 404, links.encode(), {"Content-Type": "text/html"})
