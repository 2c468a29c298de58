"""Checks a published release, in a folder that is removed afterwards."""

import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.services.github.tags import tag_commit
from relkit.system.errors import CheckError, IncompleteError
from relkit.verify.claims import version_named_by
from relkit.verify.download import download_from_github, download_from_url, no_release
from relkit.verify.release import verify_folder
from relkit.verify.request import Request, Tag
from relkit.verify.targets import OnGitHub, Served
from relkit.verify.trust.policy import Trust


def verify_remote(target: Served | OnGitHub, trust: Trust, request: Request) -> Report:
    place = target.url if isinstance(target, Served) else target.repository.url
    with tempfile.TemporaryDirectory(prefix="relkit-") as name:
        folder = Path(name)
        try:
            if isinstance(target, Served):
                request = _from_server(target.url, folder, trust, request)
            else:
                request = _from_github(target, folder, request)
        except (CheckError, IncompleteError) as error:
            status = Status.FAIL if isinstance(error, CheckError) else Status.UNCHECKED
            return Report((Result("download", status, place, str(error)),))
        return verify_folder(folder, trust, request)


def _from_server(url: str, folder: Path, trust: Trust, request: Request) -> Request:
    """An address that ends in a version asks for it, or an old release could be served in its place."""
    download_from_url(url, folder, trust.keys)
    named = version_named_by(unquote(url.rpartition("/")[2]))
    if request.version or not (named and len(named.order.release) > 1 and (folder / names.MANIFEST).exists()):
        return request
    return replace(request, version=named)


def _from_github(target: OnGitHub, folder: Path, request: Request) -> Request:
    api, tag = Api.of(target.repository), target.tag
    if tag is None:
        latest = Releases(api).latest()
        if latest is None:
            raise no_release(target.repository, "latest release")
        tag = latest.tag_name
    download_from_github(target.repository, tag, folder, only_listed=False)
    return replace(request, tag=Tag(tag, target.repository, cache(partial(tag_commit, api, tag))))
