"""The Scoop manifest. It has no `autoupdate`, with which a bucket's bot would bypass promotion."""

import json

from relkit.model import spdx
from relkit.model.manifest import Manifest
from relkit.render.builds import Build, builds_of
from relkit.render.quoting import one_line

_ARCHITECTURES = {"x64": "64bit", "x86": "32bit", "arm64": "arm64"}


def render_scoop(manifest: Manifest, channel: str = "latest") -> bytes | None:
    """None if Scoop runs none of the release's builds."""
    served: dict[str, Build] = {}
    for build in builds_of(manifest):
        if build.os == "windows" and build.arch in _ARCHITECTURES:
            served.setdefault(_ARCHITECTURES[build.arch], build)
    if not served:
        return None
    description = one_line(manifest.description)
    document = {
        "version": manifest.version,
        "description": description if channel == "latest" else f"{description} ({channel} channel)".lstrip(),
        "homepage": manifest.homepage,
        "license": scoop_licence(manifest.license) if manifest.license else "Unknown",
        "notes": _completion_notes(served),
        "architecture": {name: _download(served[name]) for name in sorted(served)},
    }
    return (json.dumps({key: value for key, value in document.items() if value}, indent=4) + "\n").encode()


def scoop_licence(expression: str) -> str:
    """Spell an SPDX expression for Scoop, which has `|` for a choice and `,` for all.

    It has no brackets, so a mixture stays as SPDX spells it.
    """
    licence = spdx.parse(expression)
    if isinstance(licence, spdx.License) or any(isinstance(part, spdx.Compound) for part in licence.parts):
        return str(licence)
    separator = {"AND": ",", "OR": "|"}[licence.operator]
    return separator.join(map(str, licence.parts))


def _download(build: Build) -> dict[str, object]:
    top = {"extract_dir": build.folder} if build.folder else {}
    return {"url": build.url, "hash": build.sha256, **top, "bin": build.binaries}


def _completion_notes(served: dict[str, Build]) -> list[str]:
    """Scoop has no place for completions. It fills in `$dir` when it shows a note."""
    paths = {
        completion.path.replace("/", "\\")
        for build in served.values()
        for completion in build.completions
        if completion.shell == "powershell"
    }
    return [
        f'For tab completion, add this to your PowerShell profile: . "$dir\\{path}"' for path in sorted(paths)
    ]
