"""Yanked Python releases, from an index's simple API, in JSON or HTML."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_version, parse_sdist_filename, parse_wheel_filename

from relkit.audit.registries.pages import fetch_pages
from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.shape import MalformedError, as_table, tables, text
from relkit.system import http, process

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}


def yanked_releases(dependencies: Sequence[Dependency]) -> Mapping[Dependency, bool | Unknown]:
    usual = _usual_index() if any(not each.source.url for each in dependencies) else ""
    urls = {each: f"{each.source.url or usual}/{quote(each.name, safe='')}/" for each in dependencies}
    pages = fetch_pages(urls.values(), _releases, _ACCEPT)
    unlisted = Unknown("its index does not list this version")
    return {
        each: page
        if isinstance(page := pages[url], Unknown)
        else page.get(canonicalize_version(each.version), unlisted)
        for each, url in urls.items()
    }


def _usual_index() -> str:
    """The one that pip would use here."""
    ask_pip = [sys.executable, "-P", "-m", "pip", "config", "get", "global.index-url"]
    stated = os.environ.get("PIP_INDEX_URL") or process.run(ask_pip, timeout=60).stdout.decode(
        errors="replace"
    )
    return stated.strip().rstrip("/") or f"{PYPI.public_registry}/simple"


def _releases(reply: http.Reply) -> dict[str, bool]:
    """A release is yanked when all of its files are."""
    if "json" in reply.headers.get("content-type", ""):
        listed = tables(as_table(reply.json(), "the reply"), "files")
        files = [(text(each, "filename"), each.get("yanked", False) is not False) for each in listed]
    else:
        links = _Links()
        try:
            links.feed(reply.body.decode(errors="replace"))
        except AssertionError as error:  # How the parser refuses a malformed declaration.
            raise MalformedError(f"the page is not HTML: {error}") from error
        files = links.files
    releases: dict[str, bool] = {}
    for name, is_yanked in files:
        with suppress(ValueError):
            parts = parse_wheel_filename(name) if name.endswith(".whl") else parse_sdist_filename(name)
            version = canonicalize_version(parts[1])
            releases[version] = releases.get(version, True) and is_yanked
    return releases


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[tuple[str, bool]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and (address := attributes.get("href")):
            name = address.partition("#")[0].partition("?")[0].rpartition("/")[2]
            self.files.append((unquote(name), "data-yanked" in attributes))
