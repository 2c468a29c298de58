"""Which git commit this relkit was installed from, so that workflows can install the same."""

import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relkit import git
from relkit.config.ci import is_git_source
from relkit.system.parsing import parse_json
from relkit.system.urls import GITHUB

_GIT_ADDRESS = re.compile(
    r"(git\+)?(?P<scheme>https?)://([^/]*@)?(?P<web>[^@#?]+)"
    r"|((git\+)?ssh|git)://([^/]*@)?(?P<host>[\w-]+(\.[\w-]+)+)(:[0-9]+)?[:/](?P<path>[^@#?]+)"
    r"|[\w.-]+@(?P<short_host>[\w-]+(\.[\w-]+)+):/?(?P<short_path>[^@#?]+)"
)
# `github.com-work` is how ssh configs usually name a second account.
_GITHUB_ALIAS = re.compile(r"(ssh\.|www\.)?github\.com([-_.]\w+)?", re.IGNORECASE)


def installed_source() -> str | None:
    """Return URL@COMMIT, or None unless this relkit came from a commit that was pushed.

    pip, pipx and uv record that for an install from git or from a clone (PEP 610).
    """
    record = parse_json(distribution("relkit").read_text("direct_url.json") or "{}", "direct_url.json")
    address, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if address.startswith("file://"):
        clone = Path(url2pathname(urlsplit(address).path))
        commit = _pushed_commit(clone, commit or "HEAD")
        address = commit and origin_address(clone)
    url = web_address(address or "")
    if url and is_git_source(url) and commit:
        return f"{url}@{commit}"
    return None


def web_address(address: str) -> str | None:
    """Turn any spelling of a git URL into a web address with no login in it."""
    match = _GIT_ADDRESS.fullmatch(re.sub(r"(\.git)?/?(#.*)?$", "", address.strip()))
    if not match:
        return None
    if match["web"]:
        return f"{match['scheme']}://{match['web']}"
    host, path = match["host"] or match["short_host"], match["path"] or match["short_path"]
    if _GITHUB_ALIAS.fullmatch(host):
        return f"{GITHUB}/{path}"
    return f"https://{host}/{path}"


def origin_address(folder: Path) -> str:
    """Return the address of git's remote `origin`, or nothing if there is none."""
    if git.work_tree(folder) is None:
        return ""
    return git.run_git("remote", "get-url", "origin", cwd=folder).stdout.decode(errors="replace")


def _pushed_commit(clone: Path, revision: str) -> str | None:
    if not (clone / ".git").exists():
        return None
    commit = git.resolve_commit(revision, clone)
    if commit and git.git("for-each-ref", "--contains", commit, "refs/remotes/origin", cwd=clone):
        return commit
    return None
