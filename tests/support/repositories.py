"""Real git repositories whose commits are the same on every run."""

from tests.support.commands import run

_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2026-01-02T03:04:05Z"}.items()
}


def git(folder, *arguments):
    return run("git", *arguments, cwd=folder, env=_AUTHOR).exits(0).stdout.strip()


def write_files(folder, files):
    """Write text or bytes by relative path. A file that starts with #! is made executable."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


def commit(folder, files=None, *, tag=None):
    """Commit these files and every other change, in a new repository if need be. Returns the commit."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    write_files(folder, files or {})
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Change")
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD")
