"""Gradle and Maven applications: a start script, with the jars as its data. Users need Java to run them."""

import re
from pathlib import Path, PurePosixPath

from relkit import git
from relkit.dependencies.shape import Table
from relkit.init.projects.draft import ConfigDraft, IgnoreRule, read_source
from relkit.model.names import is_portable

GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
POM = "pom.xml"
_LAUNCHERS = "relkit-launcher"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64")
_SETUP_JAVA = "actions/setup-java@b6effb05e454b25005698d916606bdc6ffcbf961 # v5.7.0"
_USUAL_JAVA = 21
_APPLICATION_PLUGIN = re.compile(
    r"""(\bid[ \t(]*|plugin[ \t:=]*)["'](application|distribution)["']"""
    r"|(^|[{;])[ \t]*`?(application|distribution)`?[ \t]*($|[{};])",
    re.MULTILINE,
)
_MAIN_CLASS = re.compile(r"<(?:(?:exec\.)?mainClass|Main-Class|start-class)>\s*([^<\s]+)\s*<")
_NEEDS_JAVA = "Users need Java to run the release; say so with install-note under [release]."


def read_gradle(root: Path) -> ConfigDraft | None:
    """Draft the config of a build with the application or distribution plugin, at the top or in a module."""
    files = [PurePosixPath(name) for name in git.unignored_files(root)]
    builds = (file for file in files if file.name in GRADLE_FILES[:2] and len(file.parts) <= 2)
    sources = {
        file.parent: read_source(root / file) for file in sorted(builds, key=lambda file: file.parts[:-1])
    }
    folder = next((folder for folder in sources if _APPLICATION_PLUGIN.search(sources[folder])), None)
    if folder is None:
        return None
    settings = "".join(read_source(root / name) for name in GRADLE_FILES[2:] if (root / name).is_file())
    project = _assigned("rootProject.name", settings) or root.name
    name = _assigned("applicationName", sources[folder]) or folder.name or project
    if not is_portable(name):
        return None
    installed = folder / "build/install" / name
    has_own_script = any(file.name == f"{name}.cmd" and "src" in file.parts for file in files)
    ending = ".cmd" if has_own_script else ".bat"
    return ConfigDraft(
        kind="a Gradle application",
        name=project if name == "app" else name,
        build={
            "targets": list(_TARGETS),
            "command": [
                _wrapper_or(root, "gradle"),
                "--no-daemon",
                ":".join(["", *folder.parts, "installDist"]),
            ],
            "binaries": [{"from": f"{installed}/bin/{name}", "to": "bin/"}],
            "data": [str(installed)],
        },
        overrides={"windows-x64": {"binaries": [{"from": f"{installed}/bin/{name}{ending}", "to": "bin/"}]}},
        ci=_ci(re.findall(r"(?:JavaLanguageVersion\.of|jvmToolchain)\((\d{1,3})\)", sources[folder])),
        outputs=tuple(
            IgnoreRule(root, pattern) for pattern in (".gradle/", ".kotlin/", *_build_folders(sources))
        ),
        notes=(_NEEDS_JAVA,),
    )


def read_maven(root: Path) -> ConfigDraft | None:
    """Draft the config of a project whose POM, or a module's, names a main class."""
    top = _read_pom(root / POM)
    modules = [name for name in re.findall(r"<module>\s*([^<\s]+)\s*<", top) if is_portable(name)]
    poms = {PurePosixPath(): top}
    poms |= {
        PurePosixPath(name): _read_pom(root / name / POM) for name in modules if (root / name / POM).is_file()
    }
    for folder, pom in poms.items():
        main_class = _main_class(pom, top)
        name = _element("artifactId", re.sub(r"<parent>.*?</parent>", "", pom, count=1, flags=re.DOTALL))
        if main_class and is_portable(name) and _element("packaging", pom) in ("", "jar"):
            return _maven_draft(root, folder, name, main_class, pom + top)
    return None


def _maven_draft(root: Path, folder: PurePosixPath, name: str, main_class: str, pom: str) -> ConfigDraft:
    maven = _wrapper_or(root, "mvn")
    command = [maven, "--batch-mode", "clean", "package", "dependency:copy-dependencies", "-DskipTests"]
    # The dependencies go beside the project's own jar, which Spring Boot must leave plain.
    command += ["-DincludeScope=runtime", "-DoutputDirectory=target", "-Dspring-boot.repackage.skip=true"]
    command += [
        "-Dmaven.source.skip=true",
        "-Dmaven.javadoc.skip=true",
        "-Dproject.build.outputTimestamp={datetime}",
    ]
    if folder.parts:
        command += ["--projects", str(folder), "--also-make"]
    launcher = f"{_LAUNCHERS}/{name}"
    return ConfigDraft(
        kind="a Maven application",
        name=name,
        build={
            "targets": list(_TARGETS),
            "command": command,
            "binaries": [{"from": launcher, "to": "bin/"}],
            "data": [{"from": f"{folder / 'target'}/*.jar", "to": "lib"}],
        },
        overrides={"windows-x64": {"binaries": [{"from": f"{launcher}.cmd", "to": "bin/"}]}},
        ci=_ci(re.findall(r"<(?:maven\.compiler\.(?:release|target)|java\.version|release)>(\d{1,3})<", pom)),
        scripts={launcher: "java-launcher.sh", f"{launcher}.cmd": "java-launcher.cmd"},
        script_values={"main_class": main_class},
        outputs=(IgnoreRule(root, "target/"),),
        notes=(_NEEDS_JAVA,),
    )


def _wrapper_or(root: Path, tool: str) -> str:
    if (root / f"{tool}w").is_file():
        return f"./{tool}w"
    return tool


def _ci(versions: list[str]) -> Table:
    java = {"distribution": "temurin", "java-version": str(max([_USUAL_JAVA, *map(int, versions)]))}
    return {"cross-compile": True, "setup": [{"uses": _SETUP_JAVA, "with": java}]}


def _build_folders(sources: dict[PurePosixPath, str]) -> list[str]:
    """List each module's build folder by its path, since a Java package may be named build too."""
    return [f"/{folder / 'build'}/" for folder in dict.fromkeys([PurePosixPath(), *sources])]


def _assigned(name: str, source: str) -> str:
    match = re.search(rf"""\b{re.escape(name)}\s*=\s*["']([^"'$\n]+)["']""", source)
    if match is None:
        return ""
    return match[1]


def _read_pom(path: Path) -> str:
    return re.sub(r"<!--.*?(-->|\Z)", "", read_source(path), flags=re.DOTALL)


def _element(name: str, pom: str) -> str:
    match = re.search(rf"<{re.escape(name)}>([^<]*)<", pom)
    if match is None:
        return ""
    return match[1].strip()


def _main_class(pom: str, parent: str) -> str | None:
    for written in _MAIN_CLASS.findall(pom):
        name = written
        if written.startswith("${"):
            name = _element(written[2:-1], pom + parent)
        # Such a name needs no quotes in either launcher.
        if re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", name, re.ASCII):
            return str(name)
    return None
