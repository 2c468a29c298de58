"""Where the workflows get relkit: one commit, and never the name on PyPI, which is another project's."""

import re
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relkit import git
from relkit.config.ci import is_git_source
from relkit.pins.remote import Refs
from relkit.system.errors import UsageError
from relkit.system.parsing import parse_json
from relkit.workflows.source import installed_source, origin_address, web_address

_SOURCE = re.compile(r"(?P<address>(\w[\w+]*://[^/]*|[\w.-]+@[\w.-]+:)?[^@]+)(@(?P<ref>[^@]+))?")
_SET_IT = "set relkit-source under [ci] to its URL@COMMIT, and run:\nrelkit generate"


@dataclass(frozen=True)
class RelkitSource:
    """The value of ci.relkit-source."""

    address: str | None
    """As URL@COMMIT. Without one, no workflow is written."""
    step: str | None = None
    """What a person must do before a hosted runner can fetch it."""


def find_relkit_source(given: str | None) -> RelkitSource:
    """Resolve the source that was given, or else find the commit that this relkit was installed from."""
    if given is None:
        if address := installed_source():
            return RelkitSource(address)
        return _unpushed_source()
    address = _resolve_source(given)
    if address.startswith("file:"):
        return _on_this_machine(address)
    return RelkitSource(address)


def _unpushed_source() -> RelkitSource:
    record = parse_json(distribution("relkit").read_text("direct_url.json") or "{}", "direct_url.json")
    url = urlsplit(record.get("url", ""))
    clone = Path(url2pathname(url.path))
    commit = None
    if url.scheme == "file" and (clone / ".git").exists():
        commit = git.resolve_commit(record.get("vcs_info", {}).get("commit_id", "HEAD"), clone)
    if commit is None:
        step = (
            f"No workflow is written, as this relkit came from no git commit. Find its repository, {_SET_IT}"
        )
        return RelkitSource(None, step)
    origin = web_address(origin_address(clone))
    if origin and is_git_source(origin):
        step = (
            f"The workflows install relkit's commit {commit[:12]} from {origin}; push it there from {clone}."
        )
        return RelkitSource(f"{origin}@{commit}", step)
    return _on_this_machine(f"{clone.as_uri()}@{commit}")


def _on_this_machine(address: str) -> RelkitSource:
    problem = (
        "The workflows install relkit from a folder of this machine, which a hosted runner cannot reach."
    )
    return RelkitSource(address, f"{problem} Push that clone, {_SET_IT}")


def _resolve_source(given: str) -> str:
    parts = _SOURCE.fullmatch(given)
    if parts is None or not is_git_source(url := _source_url(parts["address"])):
        raise UsageError("--relkit-source should be an HTTPS git URL, as URL or URL@REF")
    ref = parts["ref"] or "HEAD"
    if re.fullmatch("[0-9a-fA-F]{40}", ref):
        return f"{url}@{ref.lower()}"
    listed = git.git("ls-remote", "--", url)
    if ref == "HEAD":
        commits = {line.split()[0] for line in listed.splitlines() if line.endswith("\tHEAD")}
    else:
        commits = Refs.parse(listed).meanings(ref)
    if len(commits) != 1:
        raise UsageError(f"--relkit-source: {ref} is not one branch or tag of {url}; give a full commit")
    return f"{url}@{commits.pop()}"


def _source_url(address: str) -> str:
    if Path(address, ".git").exists():
        return Path(address).resolve().as_uri()
    return web_address(address) or address.removeprefix("git+")
