"""The Homebrew formula and the Scoop manifest."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from relkit.model import spdx
from relkit.model.manifest import Manifest
from relkit.render.builds import InstallableBuild, completed_command, installable_builds, man_section
from relkit.render.quoting import FILTERS, one_line, ruby
from relkit.render.templates import environment

# The builds that each platform runs, the best first. Apple's own CPUs run Intel's programs under Rosetta.
_HOMEBREW_PLATFORMS = {
    ("macos", "arm"): ("arm64", "universal", "x64"),
    ("macos", "intel"): ("x64", "universal"),
    ("linux", "arm"): ("arm64",),
    ("linux", "intel"): ("x64",),
}
_HOMEBREW_COMPLETIONS = {
    "bash": ("bash_completion", "{}"),
    "zsh": ("zsh_completion", "_{}"),
    "fish": ("fish_completion", "{}.fish"),
    "powershell": ("pwsh_completion", "_{}.ps1"),
}
_LONGEST_HOMEBREW_DESCRIPTION = 80
_SCOOP_ARCHITECTURES = {"x64": "64bit", "x86": "32bit", "arm64": "arm64"}


def package_name(project: str, channel: str) -> str:
    """Return `hello` or `hello-beta`, the name in a tap or bucket. Homebrew finds only lower-case names."""
    if channel == "latest":
        return project.lower()
    return f"{project.lower()}-{channel}"


def render_formula(manifest: Manifest, channel: str = "latest", version_scheme: int = 0) -> bytes | None:
    """Return the Homebrew formula, or None if Homebrew runs none of the release's builds."""
    served = _homebrew_builds(installable_builds(manifest))
    if not served:
        return None
    template = environment(FILTERS).get_template("formula.rb.j2")
    text = template.render(
        release=manifest,
        class_name=_formula_class(package_name(manifest.name, channel)),
        description=_homebrew_description(manifest.description),
        licence=manifest.license and _homebrew_licence(manifest.license),
        version_scheme=version_scheme,
        systems=list(dict.fromkeys(os for os, _ in served)),
        served=served,
        steps={platform: _install_steps(build) for platform, build in served.items()},
        binaries={platform: build.binaries for platform, build in served.items()},
    )
    return text.encode("ascii")


def render_scoop(manifest: Manifest, channel: str = "latest") -> bytes | None:
    """Return the Scoop manifest, or None if Scoop runs none of the release's builds.

    It has no `autoupdate`, with which a bucket's bot would bypass promotion.
    """
    served: dict[str, InstallableBuild] = {}
    for build in installable_builds(manifest):
        if build.os == "windows" and build.arch in _SCOOP_ARCHITECTURES:
            served.setdefault(_SCOOP_ARCHITECTURES[build.arch], build)
    if not served:
        return None
    description = one_line(manifest.description)
    if channel != "latest":
        description = f"{description} ({channel} channel)".lstrip()
    document = {
        "version": manifest.version,
        "description": description,
        "homepage": manifest.homepage,
        "license": _scoop_licence(manifest.license),
        "notes": _scoop_notes(served.values()),
        "architecture": {name: _scoop_download(served[name]) for name in sorted(served)},
    }
    filled = {key: value for key, value in document.items() if value}
    return (json.dumps(filled, indent=4) + "\n").encode()


def _homebrew_builds(builds: Sequence[InstallableBuild]) -> dict[tuple[str, str], InstallableBuild]:
    served: dict[tuple[str, str], InstallableBuild] = {}
    for (os, cpu), architectures in _HOMEBREW_PLATFORMS.items():
        for arch in architectures:
            for build in builds:
                if (build.os, build.arch) == (os, arch) and build.libc != "musl":
                    served.setdefault((os, cpu), build)
    return served


def _formula_class(package: str) -> str:
    """Return the class name that Homebrew derives from the file's name."""
    joined = re.sub(r"[-_.]([a-z0-9])", lambda match: match[1].upper(), package.capitalize())
    return joined.replace("+", "x")


def _homebrew_description(text: str) -> str:
    without_article = re.sub(r"^(an?|the) ", "", one_line(text), flags=re.IGNORECASE)
    lines = textwrap.wrap(without_article, _LONGEST_HOMEBREW_DESCRIPTION)
    if not lines:
        return ""
    first = lines[0]
    return (first[0].upper() + first[1:]).rstrip(".,;: ")


def _homebrew_licence(expression: str) -> str:
    """Spell an SPDX expression as the arguments of a formula's `license`."""
    if "licenseref-" in expression.lower():
        return ":cannot_represent"
    return _licence_in_ruby(spdx.parse(expression)).removeprefix("{ ").removesuffix(" }")


def _licence_in_ruby(licence: spdx.License | spdx.Compound) -> str:
    if isinstance(licence, spdx.Compound):
        keyword = {"AND": "all_of", "OR": "any_of"}[licence.operator]
        return f"{{ {keyword}: [{', '.join(map(_licence_in_ruby, licence.parts))}] }}"
    if licence.exception:
        return f"{{ {ruby(licence.id)} => {{ with: {ruby(licence.exception)} }} }}"
    return ruby(licence.id)


def _install_steps(build: InstallableBuild) -> tuple[str, ...]:
    steps = [f"bin.install {', '.join(map(ruby, build.binaries))}"]
    for page in build.man:
        folder = f"man{man_section(page)}"
        if folder == "man9":  # Homebrew has names only for sections 1 to 8.
            folder = '(man/"man9")'
        steps.append(f"{folder}.install {ruby(page)}")
    for completion in build.completions:
        folder, pattern = _HOMEBREW_COMPLETIONS[completion.shell]
        step = f"{folder}.install {ruby(completion.path)}"
        name = pattern.format(completed_command(completion))
        if name != PurePosixPath(completion.path).name:
            step += f" => {ruby(name)}"
        steps.append(step)
    return tuple(steps)


def _scoop_licence(expression: str | None) -> str:
    """Spell an SPDX expression for Scoop, which has `|` for a choice and `,` for all.

    It has no brackets, so a mixture stays as SPDX spells it.
    """
    if not expression:
        return "Unknown"
    licence = spdx.parse(expression)
    if isinstance(licence, spdx.License) or any(isinstance(part, spdx.Compound) for part in licence.parts):
        return str(licence)
    separator = {"AND": ",", "OR": "|"}[licence.operator]
    return separator.join(map(str, licence.parts))


def _scoop_download(build: InstallableBuild) -> dict[str, object]:
    download: dict[str, object] = {"url": build.url, "hash": build.sha256}
    if build.folder:
        download["extract_dir"] = build.folder
    download["bin"] = build.binaries
    return download


def _scoop_notes(builds: Iterable[InstallableBuild]) -> list[str]:
    """Tell how to load the completions, for which Scoop has no place. It fills in `$dir`."""
    paths = set()
    for build in builds:
        for completion in build.completions:
            if completion.shell == "powershell":
                paths.add(completion.path.replace("/", "\\"))
    return [
        f'For tab completion, add this to your PowerShell profile: . "$dir\\{path}"' for path in sorted(paths)
    ]
