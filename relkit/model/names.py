"""The file names of a release, and the names that every install format can hold."""

import re

SUMS = "SHA256SUMS"
SUMS_SIGNATURE = "SHA256SUMS.sig"
PROVENANCE = "provenance.sigstore.json"
MANIFEST = "release.json"
SHELL_INSTALLER = "install.sh"
POWERSHELL_INSTALLER = "install.ps1"

PORTABLE_NAME = r"[A-Za-z0-9_][A-Za-z0-9._+@-]{0,199}"


def further_signature(key_id: str) -> str:
    return f"{SUMS}.{key_id}.sig"


def is_signature(name: str) -> bool:
    """Whether this is one of the files that are made after the sums, and so are not listed in them."""
    return name in (SUMS_SIGNATURE, PROVENANCE) or bool(re.fullmatch(rf"{SUMS}\.[0-9a-f]{{16}}\.sig", name))


def sbom_name(project: str) -> str:
    return f"{project}.cdx.json"


def formula_name(project: str) -> str:
    return f"{project}.rb"


def scoop_name(project: str) -> str:
    return f"{project}.json"


def generated_names(project: str) -> tuple[str, ...]:
    """The files that `seal` may write beside the assets and the signatures."""
    installers = (SHELL_INSTALLER, POWERSHELL_INSTALLER, formula_name(project), scoop_name(project))
    return (sbom_name(project), MANIFEST, *installers, SUMS)


def is_portable(name: str) -> bool:
    """Whether a name means the same in a shell, a URL, a formula and on every file system."""
    return re.fullmatch(PORTABLE_NAME, name) is not None and not name.endswith(".")


def is_asset_name(name: str) -> bool:
    """Whether a release may hold this name: `sha256sum -c` and upload globs misread the others."""
    return is_flat(name) and name == name.strip() and not name.startswith((".", "-", "*"))


def is_flat(name: str) -> bool:
    """Whether a name, joined to a folder, stays a file of that folder on every system."""
    return re.fullmatch(r"[^/\\:\x00-\x1f\x7f\ud800-\udfff]{1,255}", name) is not None and name not in (
        ".",
        "..",
    )
