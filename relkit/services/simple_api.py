"""A project's page on a Python index, in JSON (PEP 691) or HTML (PEP 503)."""

from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from relkit.system.errors import IncompleteError
from relkit.system.http import Reply

ACCEPT_SIMPLE_API = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}


@dataclass(frozen=True)
class IndexFile:
    """A file that the page lists."""

    name: str
    url: str
    hashes: dict[str, str]
    is_yanked: bool
    provenance_url: str | None

    @property
    def release(self) -> tuple[str, Version] | None:
        """The project and the version in its name, or None if it is neither a wheel nor an sdist."""
        with suppress(ValueError):
            if self.name.endswith(".whl"):
                return parse_wheel_filename(self.name)[:2]
            return parse_sdist_filename(self.name)
        return None


def listed_files(page: Reply) -> list[IndexFile]:
    """Read the files on a page. Raises IncompleteError if it is no such page."""
    try:
        if "json" in page.headers.get("content-type", ""):
            return [_from_json(file, page.url) for file in page.json()["files"]]
        links = _FileLinks(page.url)
        links.feed(page.body.decode(errors="replace"))
    # The HTML parser refuses a malformed declaration with an AssertionError.
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise IncompleteError(f"{page.url} is not a project's page on a Python index") from error
    return links.files


def _from_json(file: dict[str, object], page_url: str) -> IndexFile:
    hashes, provenance = file.get("hashes") or {}, file.get("provenance")
    if not isinstance(hashes, dict):
        raise TypeError("hashes")
    return IndexFile(
        name=str(file["filename"]),
        url=urljoin(page_url, str(file.get("url", ""))).partition("#")[0],
        hashes={algorithm: str(digest) for algorithm, digest in hashes.items()},
        is_yanked=file.get("yanked", False) is not False,
        provenance_url=_resolved(provenance, page_url),
    )


def _resolved(address: object, page_url: str) -> str | None:
    if not address:
        return None
    return urljoin(page_url, str(address))


class _FileLinks(HTMLParser):
    def __init__(self, page_url: str) -> None:
        super().__init__()
        self.files: list[IndexFile] = []
        self._page_url = page_url

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        link = attributes.get("href")
        if tag != "a" or not link:
            return
        address, _, fragment = link.partition("#")
        algorithm, _, digest = fragment.partition("=")
        file = IndexFile(
            name=unquote(address.partition("?")[0].rpartition("/")[2]),
            url=urljoin(self._page_url, address),
            hashes={algorithm: digest},
            is_yanked="data-yanked" in attributes,
            provenance_url=_resolved(attributes.get("data-provenance"), self._page_url),
        )
        self.files.append(file)
