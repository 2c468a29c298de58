"""The version that a project's own files state."""

from relkit.config.revision import read_version_file

__all__ = ["read_version_file"]
