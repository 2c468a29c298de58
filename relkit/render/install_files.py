"""The files of a release that install it."""

from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.render.formula import render_formula
from relkit.render.scoop import render_scoop
from relkit.render.scripts import render_powershell_installer, render_shell_installer


def render_install_files(manifest: Manifest) -> dict[str, bytes]:
    """By file name; each only where a target needs it."""
    files = {
        names.SHELL_INSTALLER: render_shell_installer(manifest),
        names.POWERSHELL_INSTALLER: render_powershell_installer(manifest),
        names.formula_name(manifest.name): render_formula(manifest),
        names.scoop_name(manifest.name): render_scoop(manifest),
    }
    return {name: content for name, content in files.items() if content}
