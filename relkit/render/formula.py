"""The Homebrew formula."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

from relkit.model import spdx
from relkit.model.manifest import Manifest
from relkit.render.builds import Build, builds_of, completed_command, man_section
from relkit.render.packages import package_name
from relkit.render.quoting import FILTERS, one_line, ruby
from relkit.render.templates import environment

# The builds that each platform runs, the best first. Apple's own CPUs run Intel's programs under Rosetta.
_PLATFORMS = {
    ("macos", "arm"): ("arm64", "universal", "x64"),
    ("macos", "intel"): ("x64", "universal"),
    ("linux", "arm"): ("arm64",),
    ("linux", "intel"): ("x64",),
}
_COMPLETIONS = {
    "bash": ("bash_completion", "{}"),
    "zsh": ("zsh_completion", "_{}"),
    "fish": ("fish_completion", "{}.fish"),
    "powershell": ("pwsh_completion", "_{}.ps1"),
}
_LONGEST_DESCRIPTION = 80


def render_formula(manifest: Manifest, channel: str = "latest", version_scheme: int = 0) -> bytes | None:
    """None if Homebrew runs none of the release's builds."""
    served = _served(builds_of(manifest))
    if not served:
        return None
    text = (
        environment(FILTERS)
        .get_template("formula.rb.j2")
        .render(
            release=manifest,
            class_name=class_name(package_name(manifest.name, channel)),
            description=_description(manifest.description),
            licence=manifest.license and homebrew_licence(manifest.license),
            version_scheme=version_scheme,
            systems=list(dict.fromkeys(os for os, _ in served)),
            served=served,
            steps={platform: _install_steps(build) for platform, build in served.items()},
            binaries={platform: build.binaries for platform, build in served.items()},
        )
    )
    return text.encode("ascii")


def class_name(package: str) -> str:
    """As Homebrew derives it from the file's name."""
    joined = re.sub(r"[-_.]([a-z0-9])", lambda match: match[1].upper(), package.capitalize())
    return joined.replace("+", "x")


def homebrew_licence(expression: str) -> str:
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


def _served(builds: Sequence[Build]) -> dict[tuple[str, str], Build]:
    served: dict[tuple[str, str], Build] = {}
    for (os, cpu), architectures in _PLATFORMS.items():
        for arch in architectures:
            for build in builds:
                if (build.os, build.arch) == (os, arch) and build.libc != "musl":
                    served.setdefault((os, cpu), build)
    return served


def _description(text: str) -> str:
    bare = re.sub(r"^(an?|the) ", "", one_line(text), flags=re.IGNORECASE)
    lines = textwrap.wrap(bare, _LONGEST_DESCRIPTION)
    return (lines[0][0].upper() + lines[0][1:]).rstrip(".,;: ") if lines else ""


def _install_steps(build: Build) -> tuple[str, ...]:
    steps = [f"bin.install {', '.join(map(ruby, build.binaries))}"]
    for page in build.man:
        section = man_section(page)
        folder = '(man/"man9")' if section == "9" else f"man{section}"
        steps.append(f"{folder}.install {ruby(page)}")
    for completion in build.completions:
        folder, pattern = _COMPLETIONS[completion.shell]
        name = pattern.format(completed_command(completion))
        rename = "" if name == PurePosixPath(completion.path).name else f" => {ruby(name)}"
        steps.append(f"{folder}.install {ruby(completion.path)}{rename}")
    return tuple(steps)
