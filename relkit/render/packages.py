"""The Homebrew formula and the Scoop manifest."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from relkit.model import spdx
from relkit.model.manifest import BINARY, Manifest
from relkit.model.version import Version
from relkit.render.builds import InstallableBuild, completed_command, installable_builds, man_section
from relkit.render.package_versions import homebrew_version, scoop_version
from relkit.render.private import is_hosted_in_repository, private_access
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
# A shell gives 126 or 127 for a program that cannot start, and 128 plus the signal for one that crashed.
_CRASH_OR_LOADER_ERROR = r"exit=(12[6-9]|1[3-5]\d)\n\z|version `.+' not found"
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
        version=homebrew_version(Version.parse(manifest.version)),
        version_scheme=version_scheme,
        siblings=_sibling_packages(manifest, channel),
        private=is_hosted_in_repository(manifest) and private_access(manifest),
        systems=list(dict.fromkeys(os for os, _ in served)),
        served=served,
        steps={platform: _install_steps(build) for platform, build in served.items()},
        tests={platform: _test_steps(build) for platform, build in served.items()},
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
        "version": scoop_version(Version.parse(manifest.version)),
        "description": description,
        "homepage": manifest.homepage,
        "license": _scoop_licence(manifest.license),
        "notes": [*manifest.install_note.splitlines(), *_scoop_notes(served.values())],
        "depends": manifest.scoop_depends,
        "architecture": {name: _scoop_download(served[name]) for name in sorted(served)},
    }
    filled = {key: value for key, value in document.items() if value}
    return (json.dumps(filled, indent=4) + "\n").encode()


def _homebrew_builds(builds: Sequence[InstallableBuild]) -> dict[tuple[str, str], InstallableBuild]:
    # Homebrew runs on systems of any age, whose glibc may be too old for a build that needs one.
    static_first = sorted(builds, key=lambda build: not build.is_static)
    served: dict[tuple[str, str], InstallableBuild] = {}
    for (os, cpu), architectures in _HOMEBREW_PLATFORMS.items():
        for arch in architectures:
            for build in static_first:
                if (build.os, build.arch) == (os, arch) and build.libc != "musl":
                    served.setdefault((os, cpu), build)
    return served


def _sibling_packages(manifest: Manifest, channel: str) -> list[str]:
    """Return the packages of the other channels, which hold the same programs. An alias may have been one."""
    channels = {"latest"}
    if manifest.channels:
        channels |= {*manifest.channels.names, *manifest.channels.aliases}
    return [package_name(manifest.name, other) for other in sorted(channels - {channel})]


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
    if build.format == BINARY:
        # Homebrew may name the download after any part of its address that has a dot.
        return (f'bin.install Dir["*"].first => {ruby(build.commands[0])}',)
    entered = _entered_folder(build)
    if build.contents.data:
        return (*_extra_steps(build, entered), *_data_steps(build, entered))
    return (*_program_steps(build, entered), *_extra_steps(build, entered))


def _entered_folder(build: InstallableBuild) -> str:
    """Return `bin/` where that is all that an archive holds, as Homebrew enters a lone folder."""
    contents = build.contents
    if build.folder or (contents.other_count or 0) > len(contents.other):
        return ""
    completions = [completion.path for completion in contents.completions]
    paths = [*contents.binaries, *contents.data, *contents.man, *completions, *contents.other]
    top, slash, _ = contents.binaries[0].partition("/")
    if slash and all(path.startswith((f"{top}/", ".")) for path in paths):
        return f"{top}/"
    return ""


def _program_steps(build: InstallableBuild, entered: str) -> list[str]:
    # A link leads to a program in its own folder, so it still does in `bin`.
    return [f"bin.install {', '.join(ruby(path.removeprefix(entered)) for path in build.contents.binaries)}"]


def _data_steps(build: InstallableBuild, entered: str) -> list[str]:
    """Put the programs and their data into `libexec` as they lie in the archive, and launchers into `bin`."""
    steps = []
    for path in (*build.contents.binaries, *build.contents.data):
        folder = "libexec"
        if parent := path.rpartition("/")[0]:
            folder = f"(libexec/{ruby(parent)})"
        source = path.removeprefix(entered)
        if entered and source == path:
            source = f"../{path}"
        steps.append(f"{folder}.install {ruby(source)}")
    return steps + [f"bin.write_exec_script libexec/{ruby(path)}" for path in build.contents.binaries]


def _extra_steps(build: InstallableBuild, entered: str) -> list[str]:
    steps = []
    for page in build.contents.man:
        folder = f"man{man_section(page)}"
        if folder == "man9":  # Homebrew has names only for sections 1 to 8.
            folder = '(man/"man9")'
        steps.append(f"{folder}.install {ruby(page.removeprefix(entered))}")
    for completion in build.contents.completions:
        folder, pattern = _HOMEBREW_COMPLETIONS[completion.shell]
        step = f"{folder}.install {ruby(completion.path.removeprefix(entered))}"
        name = pattern.format(completed_command(completion))
        if name != PurePosixPath(completion.path).name:
            step += f" => {ruby(name)}"
        steps.append(step)
    return steps


def _test_steps(build: InstallableBuild) -> tuple[str, ...]:
    steps = [f"assert_predicate bin/{ruby(command)}, :executable?" for command in build.commands]
    if build.contents.test is not None:
        program = f"bin/{ruby(build.commands[0])}"
        return (*steps, ", ".join([f"system {program}", *map(ruby, build.contents.test)]))
    return (
        *steps,
        "# It need not know --version, but it must load and not crash.",
        f'output = pipe_output("#{{bin}}/{build.commands[0]} --version 2>&1; echo exit=$?", "")',
        f"refute_match(/{_CRASH_OR_LOADER_ERROR}/, output.scrub)",
    )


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
    if build.format == BINARY:
        # Scoop saves a download under the name that follows this mark.
        download["url"] = f"{build.url}#/{build.commands[0]}"
    download["bin"] = [path.replace("/", "\\") for path in build.contents.binaries]
    return download


def _scoop_notes(builds: Iterable[InstallableBuild]) -> list[str]:
    """Tell how to load the completions, for which Scoop has no place. It fills in `$dir`."""
    paths = {path.replace("/", "\\") for build in builds for path in build.powershell_completions}
    return [
        f'For tab completion, add this to your PowerShell profile: . "$dir\\{path}"' for path in sorted(paths)
    ]
