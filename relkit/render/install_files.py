"""The files of a release that install it: install.sh, install.ps1, the formula and the Scoop manifest."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.model.placeholders import fill
from relkit.provenance.instance import PUBLIC_TUF_URL
from relkit.provenance.keys import PublicKey
from relkit.render.builds import InstallableBuild, installable_builds
from relkit.render.packages import render_formula, render_scoop
from relkit.render.private import is_hosted_in_repository, private_access
from relkit.render.quoting import FILTERS
from relkit.render.templates import environment
from relkit.system.errors import InputError
from relkit.system.urls import GITHUB

_BLANK_DIGEST = b"\nSCRIPT_DIGEST=\n"


@dataclass(frozen=True)
class _Uses:
    """What a script's builds use. The templates leave out the code for everything else."""

    systems: set[str]
    cpus: set[str]
    c_libraries: set[str]
    formats: set[str]
    data: bool
    several_programs: bool
    linked_programs: bool
    extras: bool

    @classmethod
    def of(cls, builds: Sequence[InstallableBuild]) -> "_Uses":
        """Look through every form of these builds."""
        forms = [form for build in builds for form in (build, *build.fallbacks)]
        return cls(
            systems={form.os for form in forms},
            cpus={form.arch for form in forms},
            c_libraries={form.libc for form in forms if form.libc},
            formats={form.format for form in forms},
            data=any(form.contents.data for form in forms),
            several_programs=any(len(form.commands) > 1 for form in forms),
            linked_programs=any(form.contents.links.keys() & form.contents.binaries for form in forms),
            extras=any(form.shared_files for form in forms),
        )


def render_install_files(manifest: Manifest) -> dict[str, bytes]:
    """Return the install files by name, each only where a target needs it."""
    builds = installable_builds(manifest)
    _refuse_updater_name(manifest, builds)
    files = {
        names.SHELL_INSTALLER: _shell_installer(manifest, builds),
        names.POWERSHELL_INSTALLER: _powershell_installer(manifest, builds),
        names.formula_name(manifest.name): render_formula(manifest),
        names.scoop_name(manifest.name): render_scoop(manifest),
    }
    return {name: content for name, content in files.items() if content}


def _refuse_updater_name(manifest: Manifest, builds: Sequence[InstallableBuild]) -> None:
    updater = f"{manifest.name}-update"
    for build in builds:
        for binary in build.commands:
            if re.fullmatch(rf"{re.escape(updater)}(\.exe|\.cmd|\.ps1)?", binary, re.IGNORECASE):
                raise InputError(
                    f"the installers keep their updater as {updater}; rename the binary {binary}"
                )


def _shell_installer(manifest: Manifest, builds: Sequence[InstallableBuild]) -> bytes | None:
    unix_builds = [build for build in builds if build.os != "windows"]
    if not unix_builds:
        return None
    has_windows = len(unix_builds) < len(builds)
    script = _render_script("install.sh.j2", manifest, unix_builds, has_windows=has_windows)
    # With its own digest, a piped script can tell whether the copy that it downloads to keep is itself.
    digest = hashlib.sha256(script).hexdigest()
    return script.replace(_BLANK_DIGEST, f"\nSCRIPT_DIGEST={digest}\n".encode(), 1)


def _powershell_installer(manifest: Manifest, builds: Sequence[InstallableBuild]) -> bytes | None:
    windows_builds = [build for build in builds if build.os == "windows"]
    if not windows_builds:
        return None
    return _render_script("install.ps1.j2", manifest, windows_builds)


def _render_script(
    template_name: str, manifest: Manifest, builds: Sequence[InstallableBuild], **values: object
) -> bytes:
    template = environment(FILTERS).get_template(template_name)
    text = template.render(
        release=manifest,
        builds=builds,
        uses=_Uses.of(builds),
        private=private_access(manifest),
        is_hosted_in_repository=is_hosted_in_repository(manifest),
        # An updater from before a move insists on the name that it knows.
        first_repository=(*manifest.former_repositories, manifest.repository)[0],
        prefix=re.sub(r"[^A-Z0-9]", "_", manifest.name.upper()),
        urls=[_for_any_version(url, manifest) for url in (manifest.patterns.url, *manifest.patterns.mirrors)],
        on_github=manifest.repository.startswith(f"{GITHUB}/"),
        **_channel_values(manifest),
        **_trust_values(manifest),
        **values,
    )
    return text.encode("ascii")


def _channel_values(manifest: Manifest) -> dict[str, object]:
    """Return the channels' names, where their pointers are, and where withdrawals are recorded."""
    if manifest.channels:
        folder = f"{manifest.channels.url}/{manifest.name}"
        return {
            "channels": manifest.channels.names,
            "aliases": manifest.channels.aliases,
            "channel_url": f"{folder}/{{channel}}",
            "withdrawals_url": f"{folder}/channels.json",
        }
    releases = f"{manifest.repository}/releases"
    # A withdrawal is then on top of the release's page. Another host has none, and no token opens it.
    page = ""
    if is_hosted_in_repository(manifest) and not manifest.private:
        page = f"{releases}/tag/{quote(_for_any_version(manifest.patterns.tag, manifest), safe='/{}')}"
    latest = f"{releases}/latest/download"
    return {"channels": ("latest",), "aliases": {}, "channel_url": latest, "withdrawals_url": page}


def _trust_values(manifest: Manifest) -> dict[str, object]:
    keys = [PublicKey.parse(pem.encode(), "a key in release.json") for pem in manifest.trust.keys]
    signer = manifest.trust.keyless
    if signer is None:
        return {"keys": keys, "workflow": ""}
    digests = {asset.name: asset.sha256 for asset in manifest.assets}
    return {
        "keys": keys,
        "workflow": signer.workflow,
        "ref": _for_any_version(signer.ref, manifest),
        "issuer": signer.issuer,
        "root_digest": digests.get(names.TRUSTED_ROOT, ""),
        "tuf_url": PUBLIC_TUF_URL,
    }


def _for_any_version(pattern: str, manifest: Manifest) -> str:
    """Fill in a pattern but for `{version}`, which the script fills in."""
    return fill(pattern, {"name": manifest.name, "tag": manifest.patterns.tag, "version": "{version}"})
