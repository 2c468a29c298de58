"""install.sh and install.ps1"""

import hashlib
import re
from collections.abc import Sequence

from relkit.model.manifest import Manifest
from relkit.model.placeholders import fill
from relkit.provenance.keys import PublicKey
from relkit.render.builds import Build, builds_of
from relkit.render.quoting import FILTERS
from relkit.render.templates import environment
from relkit.system.errors import InputError
from relkit.system.urls import GITHUB

_BLANK_DIGEST = b"\nSCRIPT_DIGEST=\n"


def render_shell_installer(manifest: Manifest) -> bytes | None:
    builds = [build for build in builds_of(manifest) if build.os != "windows"]
    if not builds:
        return None
    script = _render("install.sh.j2", manifest, builds)
    # With its own digest, a piped script can tell whether the copy that it downloads to keep is itself.
    digest = hashlib.sha256(script).hexdigest()
    return script.replace(_BLANK_DIGEST, f"\nSCRIPT_DIGEST={digest}\n".encode(), 1)


def render_powershell_installer(manifest: Manifest) -> bytes | None:
    builds = [build for build in builds_of(manifest) if build.os == "windows"]
    return _render("install.ps1.j2", manifest, builds) if builds else None


def _render(template: str, manifest: Manifest, builds: Sequence[Build]) -> bytes:
    _refuse_updater_name(manifest, builds)
    keyless = manifest.trust.keyless
    any_release = {"name": manifest.name, "tag": manifest.patterns.tag, "version": "{version}"}
    urls = (manifest.patterns.url, *manifest.patterns.mirrors)
    text = (
        environment(FILTERS)
        .get_template(template)
        .render(
            release=manifest,
            builds=builds,
            prefix=re.sub(r"[^A-Z0-9]", "_", manifest.name.upper()),
            urls=[fill(url, any_release) for url in urls],
            channels=manifest.channels.names if manifest.channels else ("latest",),
            channel_url=_channel_url(manifest),
            keys=[PublicKey.parse(pem.encode(), "a key in release.json") for pem in manifest.trust.keys],
            workflow=keyless.workflow if keyless else "",
            ref=fill(keyless.ref, any_release) if keyless else "",
            issuer=keyless.issuer if keyless else "",
            on_github=manifest.repository.startswith(f"{GITHUB}/"),
            has_windows=any(asset.os == "windows" for asset in manifest.archives),
        )
    )
    return text.encode("ascii")


def _channel_url(manifest: Manifest) -> str:
    if manifest.channels:
        return f"{manifest.channels.url}/{manifest.name}/{{channel}}"
    return f"{manifest.repository}/releases/latest/download"


def _refuse_updater_name(manifest: Manifest, builds: Sequence[Build]) -> None:
    updater = f"{manifest.name}-update"
    for binary in (binary for build in builds for binary in build.binaries):
        if re.fullmatch(rf"{re.escape(updater)}(\.exe|\.cmd|\.ps1)?", binary, re.IGNORECASE):
            raise InputError(f"the installers keep their updater as {updater}; rename the binary {binary}")
