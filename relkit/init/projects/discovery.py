"""Chooses among the languages that a folder has manifests for."""

from pathlib import Path

from relkit.dependencies.shape import reading
from relkit.init.projects import go, node, prebuilt, python, rust, setuptools
from relkit.init.projects.draft import Draft

_READERS = {
    rust.MANIFEST: rust.read,
    go.MANIFEST: go.read,
    python.MANIFEST: python.read,
    setuptools.CONFIG: python.read,
    setuptools.SCRIPT: python.read,
    node.MANIFEST: node.read,
}


def discover(root: Path) -> Draft:
    """The first with a program, else the first library, else files that are built already."""
    library = None
    for manifest, read in _READERS.items():
        with reading(str(root / manifest)):
            draft = read(root) if (root / manifest).is_file() else None
        if draft and draft.has_program:
            return draft
        library = library or draft
    return library or prebuilt.read(root)
