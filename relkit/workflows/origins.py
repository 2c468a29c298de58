"""Where the project lives, whether it is public, and where its workflows get relkit."""

import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel

from relkit import git
from relkit.config.ci import is_git_source
from relkit.model.repository import Repository
from relkit.pins.remote import Refs
from relkit.services.github.api import Api
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.parsing import parse_json
from relkit.system.urls import GITHUB

_GIT_ADDRESS = re.compile(
    r"(git\+)?(?P<scheme>https?)://([^/]*@)?(?P<web>[^@#?]+)"
    r"|((git\+)?ssh|git)://([^/]*@)?(?P<host>[\w-]+(\.[\w-]+)+)(:[0-9]+)?[:/](?P<path>[^@#?]+)"
    r"|[\w.-]+@(?P<short_host>[\w-]+(\.[\w-]+)+):/?(?P<short_path>[^@#?]+)"
)
# `github.com-work` is how ssh configs usually name a second account.
_GITHUB_ALIAS = re.compile(r"(ssh\.|www\.)?github\.com([-_.]\w+)?", re.IGNORECASE)


class _Listing(BaseModel):
    private: bool
    visibility: str = "public"


def web_address(address: str) -> str | None:
    """Any spelling of a git URL as a web address, with no login in it."""
    match = _GIT_ADDRESS.fullmatch(re.sub(r"(\.git)?/?(#.*)?$", "", address.strip()))
    if not match:
        return None
    if match["web"]:
        return f"{match['scheme']}://{match['web']}"
    host = match["host"] or match["short_host"]
    server = GITHUB if _GITHUB_ALIAS.fullmatch(host) else f"https://{host}"
    return f"{server}/{match['path'] or match['short_path']}"


def find_repository(root: Path, given: str | None, in_manifest: str) -> Repository:
    """git's remote comes before the manifest, which a fork or a rename leaves stale."""
    for address in [given] if given is not None else [_origin(root), in_manifest]:
        try:
            return Repository.parse(web_address(address) or "")
        except ValueError:
            continue
    raise UsageError(
        "--repository should be an address such as https://github.com/acme/hello"
        if given is not None
        else "neither git's `origin` nor the project's files say where it lives; "
        "pass --repository https://github.com/OWNER/REPO"
    )


def is_public(repository: Repository) -> bool:
    """False also for a repository that its server does not show, or that is not on GitHub."""
    if repository.server not in (GITHUB, home_server()):
        return False
    try:
        listing = Api.of(repository).find("", _Listing)
    except IncompleteError as error:
        raise IncompleteError(
            f"cannot tell whether {repository.url} is public: {error}\nPass --public or --private."
        ) from error
    return listing is not None and not listing.private and listing.visibility == "public"


def relkit_source(given: str | None) -> str:
    """As URL@COMMIT."""
    return _installed_source() if given is None else _resolved(given)


def _resolved(given: str) -> str:
    parts = re.fullmatch(r"(?P<address>(\w[\w+]*://[^/]*|[\w.-]+@[\w.-]+:)?[^@]+)(@(?P<ref>[^@]+))?", given)
    address, ref = (parts["address"], parts["ref"] or "HEAD") if parts else ("", "")
    is_folder = bool(address) and Path(address, ".git").exists()
    url = (
        Path(address).resolve().as_uri()
        if is_folder
        else web_address(address) or address.removeprefix("git+")
    )
    if not is_git_source(url):
        raise UsageError("--relkit-source should be an HTTPS git URL, as URL or URL@REF")
    if re.fullmatch("[0-9a-fA-F]{40}", ref):
        return f"{url}@{ref.lower()}"
    listed = git.git("ls-remote", "--", url)
    heads = {line.split()[0] for line in listed.splitlines() if line.endswith("\tHEAD")}
    commits = heads if ref == "HEAD" else Refs.parse(listed).meanings(ref)
    if len(commits) != 1:
        raise UsageError(f"--relkit-source: {ref} is not one branch or tag of {url}; give a full commit")
    return f"{url}@{commits.pop()}"


def _installed_source() -> str:
    """From what pip, pipx and uv record of an install from git or from a clone (PEP 610)."""
    record = parse_json(distribution("relkit").read_text("direct_url.json") or "{}", "direct_url.json")
    address, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if address.startswith("file://"):
        clone = Path(url2pathname(urlsplit(address).path))
        address, commit = _pushed_commit(clone, commit or "HEAD")
    url = web_address(address)
    if not (url and is_git_source(url) and commit):
        raise UsageError(
            "this relkit was not installed from a pushed git commit, so CI could not get it; "
            "pass --relkit-source with the git URL of relkit, or of your copy of it, as URL or URL@REF"
        )
    return f"{url}@{commit}"


def _pushed_commit(clone: Path, revision: str) -> tuple[str, str | None]:
    commit = git.resolve_commit(revision, clone) if (clone / ".git").exists() else None
    pushed = commit and git.git("for-each-ref", "--contains", commit, "refs/remotes/origin", cwd=clone)
    return (_origin(clone), commit) if pushed else ("", None)


def _origin(folder: Path) -> str:
    if git.work_tree(folder) is None:
        return ""
    return git.run_git("remote", "get-url", "origin", cwd=folder).stdout.decode(errors="replace")
