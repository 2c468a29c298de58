"""Yanked crates, from a sparse index."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from relkit.audit.registries.pages import fetch_pages
from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import CARGO
from relkit.dependencies.shape import MalformedError, as_table, reading, required_text, table, text
from relkit.system import http
from relkit.system.errors import InputError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_json, parse_toml

_SPARSE = "sparse+"


def yanked_crates(dependencies: Sequence[Dependency]) -> Mapping[Dependency, bool | Unknown]:
    usual = _usual_index() if any(not each.source.url for each in dependencies) else ""
    urls = {
        each: f"{index.removeprefix(_SPARSE).rstrip('/')}/{_path(each.name)}"
        for each in dependencies
        if (index := each.source.url or usual).startswith(_SPARSE)
    }
    pages = fetch_pages(urls.values(), _versions)
    in_git = Unknown("its registry has a git index, and relkit reads only sparse ones")
    unlisted = Unknown("its index does not list this version")
    found = {each: pages[urls[each]] if each in urls else in_git for each in dependencies}
    return {
        each: page if isinstance(page, Unknown) else page.get(each.version, unlisted)
        for each, page in found.items()
    }


def _usual_index() -> str:
    """The mirror that the user's own cargo config puts in the public registry's place, if there is one."""
    path = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
    config = parse_toml(read_bytes(path, MIB), str(path)) if path.is_file() else {}
    with reading(str(path)):
        name = text(table(config, "source", "crates-io"), "replace-with")
        mirror = text(table(config, "source", name), "registry") or text(
            table(config, "registries", name), "index"
        )
    return mirror or _SPARSE + CARGO.public_registry.replace("://", "://index.")


def _path(crate: str) -> str:
    name = quote(crate.lower(), safe="")
    folders = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"{folders}/{name}"


def _versions(reply: http.Reply) -> dict[str, bool]:
    try:
        entries = [as_table(parse_json(line, reply.url)) for line in reply.body.splitlines() if line.strip()]
    except InputError as error:
        raise MalformedError(str(error)) from error
    return {required_text(each, "vers"): each.get("yanked") is True for each in entries}
