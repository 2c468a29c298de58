"""Which of a repository's files the Actions runner reads."""

import posixpath

from relkit.git.tree import Tree

WORKFLOWS = ".github/workflows"
# In the order in which the runner looks for them.
ACTION_FILES = ("action.yml", "action.yaml")
_DOCKERFILES = ("Dockerfile", "dockerfile")


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yml", ".yaml"))


def is_action_file(path: str) -> bool:
    return posixpath.basename(path).lower() in ACTION_FILES


def called_file(tree: Tree, path: str, *, is_workflow: bool) -> str | None:
    """The file that the runner reads for a call to `path`."""
    names = ("",) if is_workflow else ACTION_FILES + _DOCKERFILES
    candidates = (posixpath.normpath(posixpath.join(path, name)) for name in names)
    return next((candidate for candidate in candidates if candidate in tree.names), None)


def is_dockerfile(path: str) -> bool:
    return posixpath.basename(path) in _DOCKERFILES
