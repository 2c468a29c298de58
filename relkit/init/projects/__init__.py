"""What a project already says about itself. Each kind has a module whose `read` gives a draft."""

from pathlib import Path

from relkit.dependencies.shape import reading
from relkit.init.projects import cmake, go, jvm, make, node, prebuilt, python, rust, zig
from relkit.init.projects.draft import ConfigDraft

_READERS = {
    rust.MANIFEST: rust.read,
    go.MANIFEST: go.read,
    python.MANIFEST: python.read,
    python.SETUP_CONFIG: python.read,
    python.SETUP_SCRIPT: python.read,
    node.MANIFEST: node.read,
    zig.MANIFEST: zig.read,
    **dict.fromkeys(jvm.GRADLE_FILES, jvm.read_gradle),
    jvm.POM: jvm.read_maven,
    cmake.MANIFEST: cmake.read,
    make.AUTOCONF: make.read_autotools,
    **dict.fromkeys(make.MAKEFILES, make.read),
}
# Beside a Python or Node package, these build a part of that package.
_GENERAL_TOOLS = (cmake.MANIFEST, make.AUTOCONF, *make.MAKEFILES)


def detect_project(root: Path) -> ConfigDraft:
    """Draft a config from the first manifest with a program, else the first library, else built files."""
    library = None
    for manifest, read in _READERS.items():
        if not (root / manifest).is_file() or (library and manifest in _GENERAL_TOOLS):
            continue
        with reading(str(root / manifest)):
            draft = read(root)
        if draft and draft.has_program:
            return draft
        library = library or draft
    return library or prebuilt.read(root)
