"""Licences from the deps.dev API."""

from collections.abc import Sequence
from urllib.parse import quote

from relkit.audit.licenses.source import Declared, Licenses
from relkit.audit.registries.pages import fetch_pages
from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.shape import MalformedError, as_table, texts
from relkit.dependencies.source import Origin
from relkit.system import console, http

_ELSEWHERE = Unknown("deps.dev knows only the public registries; install it, or add an override")


def from_deps_dev(base_url: str, dependencies: Sequence[Dependency]) -> Licenses:
    urls = {each: _address(base_url, each) for each in dependencies if _is_listed(each)}
    if urls:
        console.say(f"Asking {base_url} for {len(set(urls.values()))} licences")
    answers = fetch_pages(urls.values(), _declared)
    return {each: answers[urls[each]] if each in urls else _ELSEWHERE for each in dependencies}


def _is_listed(dependency: Dependency) -> bool:
    """A fork in git may have another licence than the published package of its name."""
    is_published = dependency.source.origin in (Origin.REGISTRY, Origin.UNSTATED)
    return is_published and dependency.ecosystem.deps_dev_system is not None


def _address(base_url: str, dependency: Dependency) -> str:
    name, version = (quote(each, safe="") for each in (dependency.name, dependency.version))
    system = dependency.ecosystem.deps_dev_system
    return f"{base_url.rstrip('/')}/v3/systems/{system}/packages/{name}/versions/{version}"


def _declared(reply: http.Reply) -> Declared:
    version = as_table(reply.json(), "the reply")
    if "versionKey" not in version:
        raise MalformedError("the reply describes no version")
    # deps.dev does not say how several licences relate, so all must be allowed.
    licenses = texts(version, "licenses")
    joined = " AND ".join(f"({each})" for each in licenses) if len(licenses) > 1 else "".join(licenses)
    return Declared(joined, "deps.dev")
