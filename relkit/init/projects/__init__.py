"""What a project already says about itself. Each kind has a module whose `read` gives a draft."""

from pathlib import Path

from relkit.dependencies.shape import reading
from relkit.init.projects import go, node, prebuilt, python, rust
from relkit.init.projects.draft import ConfigDraft

_READERS = {
    rust.MANIFEST: rust.read,
    go.MANIFEST: go.read,
    python.MANIFEST: python.read,
    python.SETUP_CONFIG: python.read,
    python.SETUP_SCRIPT: python.read,
    node.MANIFEST: node.read,
}


def detect_project(root: Path) -> ConfigDraft:
    """Draft a config from the first manifest with a program, else the first library, else built files."""
    library = None
    for manifest, read in _READERS.items():
        if not (root / manifest).is_file():
            continue
        with reading(str(root / manifest)):
            draft = read(root)
        if draft and draft.has_program:
            return draft
        library = library or draft
    return library or prebuilt.read(root)
