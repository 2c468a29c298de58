"""Makes sure that a folder holds only what relkit wrote, before it is replaced."""

from pathlib import Path

from relkit.model import names
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.release.record import PackRecord
from relkit.system.errors import InputError, UsageError
from relkit.system.files import file_digest, read_bytes
from relkit.system.parallel import parallel_map


def require_own_release(folder: Path) -> None:
    entries = _entries(folder)
    try:
        manifest = Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT))
        sums = set(read_bytes(folder / names.SUMS, MANIFEST_LIMIT).splitlines())
    except InputError:
        return _refuse(folder, entries)
    expected = {*names.generated_names(manifest.name), *(asset.name for asset in manifest.assets)}

    def is_own(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        if path.name == names.SUMS or names.is_signature(path.name):
            return True
        return path.name in expected and f"{file_digest(path)}  {path.name}".encode() in sums

    verdicts = parallel_map(is_own, entries)
    return _refuse(folder, [path for path, own in zip(entries, verdicts, strict=True) if not own])


def require_own_pack(folder: Path) -> None:
    entries = _entries(folder)
    try:
        written = PackRecord.read(folder).file_names
    except InputError:
        written = set()
    _refuse(folder, [path for path in entries if path.name not in written or path.is_dir()])


def _entries(folder: Path) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; choose another --out")
    return sorted(folder.iterdir()) if folder.exists() else []


def _refuse(folder: Path, foreign: list[Path]) -> None:
    if foreign:
        listed = ", ".join(path.name for path in foreign[:5]) + (" and more" if len(foreign) > 5 else "")
        raise UsageError(
            f"{folder} holds files that relkit did not write, or that were changed since: {listed}. "
            "Move them away, delete the folder, or choose another --out"
        )
