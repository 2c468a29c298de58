"""How GitHub answers each request. tests/support/github.py holds the state, and puts it on a port."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from tests.support.server import Response

TOKEN = "planted-token-0123456789"


@dataclass
class StoredAsset:
    id: int
    name: str
    data: bytes
    state: str = "uploaded"


@dataclass
class StoredRelease:
    id: int
    tag_name: str
    target_commitish: str = "main"
    name: str = ""
    body: str = ""
    draft: bool = False
    prerelease: bool = False
    assets: list = field(default_factory=list)

    @property
    def files(self):
        return {asset.name: asset.data for asset in self.assets}


def refusal(status, message):
    return Response(status, {"message": message})


NOT_FOUND = refusal(404, "Not Found")


class GitHubRoutes:
    def published(self, tag):
        return next((each for each in self.releases if each.tag_name == tag and not each.draft), None)

    @property
    def latest(self):
        """The chosen release, else the newest that can be."""
        full = [each for each in self.releases if not (each.draft or each.prerelease)]
        return self._chosen_latest if self._chosen_latest in full else next(reversed(full), None)

    def _route(self, request):
        sent = request.headers.get("Authorization")
        if sent and sent not in (f"Bearer {TOKEN}", f"token {TOKEN}"):
            return refusal(401, "Bad credentials")
        is_api = request.path.startswith("/api/")
        if self.private and not (sent and is_api):
            return NOT_FOUND
        if request.method not in ("GET", "HEAD") and not sent:
            return refusal(401, "Requires authentication")
        if moved := self._redirect_from_former_name(request):
            return moved
        web, api = f"/(?i:{self.path})", f"/api/v3/(?:repos/(?i:{self.path})|repositories/1)"
        routes = {
            f"GET {api}/git/ref/tags/(.+)": self._tag_ref,
            f"GET {api}/git/tags/(.+)": self._tag_object,
            f"GET {api}/attestations/sha256:(.+)": self._list_attestations,
            f"GET {api}/releases": self._list_releases,
            f"GET {api}/releases/latest": lambda _request: self._show(self.latest),
            f"GET {api}/releases/tags/(.+)": lambda _request, tag: self._show(self.published(tag)),
            rf"GET {api}/releases/(\d+)": self._get_release,
            rf"GET {api}/releases/(\d+)/assets": self._list_assets,
            rf"GET {api}/releases/assets/(\d+)": self._get_asset,
            f"POST {api}/git/refs": self._create_tag,
            f"POST {api}/releases": self._create,
            f"POST {api}/releases/generate-notes": self._generate_notes,
            rf"PATCH {api}/releases/(\d+)": self._update,
            rf"DELETE {api}/releases/assets/(\d+)": self._delete_asset,
            rf"POST /api/uploads/repos/{self.path}/releases/(\d+)/assets": self._upload,
            f"GET {web}/releases/download/(.+)/([^/]+)": self._download,
            f"GET {web}/releases/latest/download/([^/]+)": self._download_latest,
            **self.settings_routes(api),
        }
        line = f"{request.method.replace('HEAD', 'GET')} {request.path}"
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, line):
                return handler(request, *match.groups())
        return NOT_FOUND

    def _redirect_from_former_name(self, request):
        """The API sends a read on with 301 and a write with 307, both to the repository's number."""
        for former in self.former_paths:
            moves = {f"/api/v3/repos/{former}": "/api/v3/repositories/1", f"/{former}": f"/{self.path}"}
            for old, new in moves.items():
                if f"{request.path}/".startswith(f"{old}/"):
                    path = quote(new + request.path.removeprefix(old))
                    location = f"{self.url}{path}?{urlencode(request.query)}".rstrip("?")
                    status = 301 if request.method in ("GET", "HEAD") else 307
                    return Response(status, {"message": "Moved Permanently"}, {"Location": location})
        return None

    def _get_release(self, request, number):
        release = self._release(number)
        return self._show(release) if self._may_see(request, release) else NOT_FOUND

    def _generate_notes(self, request):
        tag, previous = request.json["tag_name"], request.json.get("previous_tag_name")
        if previous and previous not in self.tags:
            return refusal(400, "Invalid previous_tag parameter")
        if tag not in self.tags and not request.json.get("target_commitish"):
            return NOT_FOUND
        link = (
            f"{self.repository}/compare/{previous}...{tag}"
            if previous
            else f"{self.repository}/commits/{tag}"
        )
        body = f"## What's Changed\n* Greet twice in {self.repository}/pull/1\n\n**Full Changelog**: {link}"
        return Response(body={"name": tag, "body": body})

    def _tag_ref(self, _request, tag):
        if tag not in self.tags:
            return NOT_FOUND
        kind, sha = ("tag", self._annotated[tag]) if tag in self._annotated else ("commit", self.tags[tag])
        return Response(body={"ref": f"refs/tags/{tag}", "object": {"type": kind, "sha": sha}})

    def _create_tag(self, request):
        tag, commit = request.json["ref"].removeprefix("refs/tags/"), request.json["sha"]
        if tag in self.tags:
            return refusal(422, "Reference already exists")
        if commit in self.other_workflows:
            return refusal(403, "Resource not accessible by integration")
        self.tags[tag] = commit
        return Response(201, self._tag_ref(request, tag).body)

    def _tag_object(self, _request, sha):
        tag = next((tag for tag, own in self._annotated.items() if own == sha), None)
        return Response(body={"object": {"type": "commit", "sha": self.tags[tag]}}) if tag else NOT_FOUND

    def _list_attestations(self, request, sha256):
        if sha256 not in self._attestations:
            return NOT_FOUND
        page = self._page(request, self._attestations[sha256])
        return Response(body={"attestations": page.body}, headers=page.headers)

    def _list_releases(self, request):
        size = min(int(request.query.get("per_page", 30)), self.page_size)
        if (int(request.query.get("page", 1)) - 1) * size >= 1000:
            return refusal(422, "Only the first 1000 results are available.")
        seen = [each for each in reversed(self.releases) if self._may_see(request, each)]
        return self._page(request, [self._describe(each) for each in seen])

    def _list_assets(self, request, number):
        release = self._release(number)
        if not self._may_see(request, release):
            return NOT_FOUND
        return self._page(request, [self._describe_asset(release, asset) for asset in release.assets])

    def _get_asset(self, request, number):
        release, asset = self._asset(number)
        if not self._may_see(request, release):
            return NOT_FOUND
        if request.headers.get("Accept") != "application/octet-stream":
            return Response(body=self._describe_asset(release, asset))
        return self._redirect_to_bytes(asset)

    def _create(self, request):
        release = StoredRelease(next(self._ids), request.json["tag_name"], draft=True)
        response = self._edit(release, {"draft": False} | request.json)
        if response.status != 200:
            return response
        self.releases.append(release)
        return Response(201, response.body)

    def _update(self, request, number):
        release = self._release(number)
        if release is None:
            return NOT_FOUND
        untagged = {"tag_name": f"untagged-{number}"} if release.draft else {}
        return self._edit(release, untagged | request.json)

    def _edit(self, release, fields):
        new = {key: fields.get(key, getattr(release, key)) for key in vars(release)}
        if new["target_commitish"] in self.other_workflows:
            return NOT_FOUND
        is_full = not (new["draft"] or new["prerelease"])
        locked = ("tag_name", "target_commitish", "draft") if self._is_locked(release) else ()
        if any(new[key] != getattr(release, key) for key in locked):
            return refusal(422, "The release is immutable")
        if not new["draft"] and self.published(new["tag_name"]) not in (None, release):
            return refusal(422, "Validation Failed: tag_name already_exists")
        if fields.get("make_latest", "true") not in ("true", "false", "legacy") or len(new["body"]) > 125_000:
            return refusal(422, "Validation Failed")
        if fields.get("make_latest") == "true" and not is_full:
            return refusal(422, "Latest release cannot be draft or prerelease")
        vars(release).update(new)
        if not release.draft:
            self.tags.setdefault(release.tag_name, release.target_commitish)
        if is_full and fields.get("make_latest", "true") == "true":
            self._chosen_latest = release
        return self._show(release)

    def _upload(self, request, number):
        release = self._release(number)
        if release is None:
            return NOT_FOUND
        name = re.sub(r"[^A-Za-z0-9_+@-]+", ".", request.query["name"]).strip(".")
        if self._is_locked(release):
            return refusal(422, "Cannot upload assets to an immutable release")
        if name.lower() in map(str.lower, release.files):
            return refusal(422, "Validation Failed: name already_exists")
        if not (request.body and request.headers.get("Content-Type")):
            return refusal(422, "Validation Failed: size must be greater than or equal to 1")
        release.assets.append(StoredAsset(next(self._ids), name, request.body))
        return Response(201, self._describe_asset(release, release.assets[-1]))

    def _delete_asset(self, _request, number):
        release, asset = self._asset(number)
        if release is None:
            return NOT_FOUND
        if self._is_locked(release):
            return refusal(422, "Cannot delete asset from an immutable release")
        release.assets.remove(asset)
        return Response(204)

    def _download(self, _request, tag, name):
        assets = release.assets if (release := self.published(tag)) else []
        asset = next((asset for asset in assets if asset.name == name), None)
        return self._redirect_to_bytes(asset) if asset else NOT_FOUND

    def _download_latest(self, _request, name):
        if self.latest is None:
            return NOT_FOUND
        return Response(302, headers={"Location": self._web_address(self.latest, name)})

    def _redirect_to_bytes(self, asset):
        whole = asset.state == "uploaded"
        return Response(302, headers={"Location": self._store(asset.data)}) if whole else NOT_FOUND

    def _store(self, data):
        key = hashlib.sha256(data).hexdigest()
        self._blobs[f"/{key}"] = data
        return f"{self.storage.url}/{key}?signature=temporary"

    def _stored(self, request):
        if "Authorization" in request.headers:
            return Response(400, b"Only one auth mechanism allowed")
        return Response(body=self._blobs[request.path]) if request.path in self._blobs else NOT_FOUND

    def _page(self, request, items):
        size = min(int(request.query.get("per_page", 30)), self.page_size)
        number = int(request.query.get("page", 1))
        following = f"{self.url}{quote(request.path)}?{urlencode(request.query | {'page': number + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Response(body=items[(number - 1) * size : number * size], headers=link)

    def _release(self, number):
        return next((each for each in self.releases if each.id == int(number)), None)

    def _asset(self, number):
        pairs = ((release, asset) for release in self.releases for asset in release.assets)
        return next((pair for pair in pairs if pair[1].id == int(number)), (None, None))

    def _may_see(self, request, release):
        return release is not None and (not release.draft or "Authorization" in request.headers)

    def _is_locked(self, release):
        return self.immutable and not release.draft

    def _show(self, release):
        return Response(body=self._describe(release)) if release else NOT_FOUND

    def _describe(self, release):
        return vars(release) | {
            "immutable": self._is_locked(release),
            "html_url": f"{self.repository}/releases/tag/{self._web_tag(release)}",
            "upload_url": f"{self.upload_root}/repos/{self.path}/releases/{release.id}/assets{{?name,label}}",
            "assets": [self._describe_asset(release, asset) for asset in release.assets],
        }

    def _describe_asset(self, release, asset):
        has_digest = self.digests and asset.state == "uploaded"
        return {
            "id": asset.id,
            "name": asset.name,
            "state": asset.state,
            "size": len(asset.data),
            "digest": f"sha256:{hashlib.sha256(asset.data).hexdigest()}" if has_digest else None,
            "url": f"{self.url}/api/v3/repos/{self.path}/releases/assets/{asset.id}",
            "browser_download_url": self._web_address(release, asset.name),
        }

    def _web_tag(self, release):
        return f"untagged-{release.id}" if release.draft else quote(release.tag_name)

    def _web_address(self, release, name):
        return f"{self.repository}/releases/download/{self._web_tag(release)}/{quote(name)}"
