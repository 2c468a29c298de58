"""The file names of a release, and the names that every install format can hold."""

import re

from relkit.system.files import is_desktop_litter

SUMS = "SHA256SUMS"
SUMS_SIGNATURE = "SHA256SUMS.sig"
PROVENANCE = "provenance.sigstore.json"
MANIFEST = "release.json"
SHELL_INSTALLER = "install.sh"
POWERSHELL_INSTALLER = "install.ps1"
TRUSTED_ROOT = "trusted_root.json"
PACK_RECORD = "relkit-pack.json"

PORTABLE_NAME = r"[A-Za-z0-9_][A-Za-z0-9._+@-]{0,199}"

_FLAT_NAME = re.compile(r"[^/\\:\x00-\x1f\x7f\ud800-\udfff]{1,255}")
# A device's name with any ending, a character that Windows forbids, or a last one that it drops.
_RESERVED_ON_WINDOWS = re.compile(
    r'^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)|[<>"|?*]|[. ]$', re.IGNORECASE
)


def further_signature(key_id: str) -> str:
    """Return the name of the signature by a key other than the first."""
    return f"{SUMS}.{key_id}.sig"


def is_signature(name: str) -> bool:
    """Tell whether a file is made after the sums, and so is not listed in them."""
    return name in (SUMS_SIGNATURE, PROVENANCE) or bool(re.fullmatch(rf"{SUMS}\.[0-9a-f]{{16}}\.sig", name))


def sbom_name(project: str) -> str:
    """Return the name of the SBOM."""
    return f"{project}.cdx.json"


def formula_name(project: str) -> str:
    """Return the name of the Homebrew formula."""
    return f"{project}.rb"


def scoop_name(project: str) -> str:
    """Return the name of the Scoop manifest."""
    return f"{project}.json"


def generated_names(project: str) -> tuple[str, ...]:
    """List the files that `seal` may write beside the assets and the signatures."""
    installers = (SHELL_INSTALLER, POWERSHELL_INSTALLER, formula_name(project), scoop_name(project))
    return (sbom_name(project), MANIFEST, *installers, SUMS)


def is_portable(name: str) -> bool:
    """Tell whether a name means the same in a shell, a URL, a formula and on every file system."""
    return re.fullmatch(PORTABLE_NAME, name) is not None and not name.endswith(".")


def is_asset_name(name: str) -> bool:
    """Tell whether a release may hold this name: `sha256sum -c` and upload globs misread the others."""
    if is_desktop_litter(name):
        return False
    return is_flat(name) and name == name.strip() and not name.startswith((".", "-", "*"))


def is_flat(name: str) -> bool:
    """Tell whether a name, joined to a folder, stays a file of that folder on every system."""
    return _FLAT_NAME.fullmatch(name) is not None and name not in (".", "..")


def is_reserved_on_windows(name: str) -> bool:
    """Tell whether Windows cannot create a file or folder of this name, such as aux.md."""
    return _RESERVED_ON_WINDOWS.search(name) is not None
