"""pyproject.toml, setup.cfg or setup.py: a wheel and an sdist, and a PyInstaller binary for each script."""

import re
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from relkit.dependencies.shape import MalformedError, Table, table, text, texts
from relkit.init.projects import setuptools
from relkit.init.projects.draft import OUT, Draft, binaries_in, nearest, read_manifest, will_reach_ci
from relkit.model.spdx import spdx_expression
from relkit.workflows.actions import pinned

MANIFEST = "pyproject.toml"
_SCRIPT = "relkit-build.py"
# PyInstaller builds only for the machine that it runs on.
_TARGETS = ("linux-x64", "linux-arm64", "macos-arm64", "windows-x64")
_VERSIONS = ("3.13", "3.12", "3.14", "3.11", "3.10")
_PACKAGES = [f"{OUT}/dist/*.whl", f"{OUT}/dist/*.tar.gz"]
_ENTRY_POINT = re.compile(r"\s*(?P<module>\w+(\.\w+)*)\s*:\s*(?P<function>\w+(\.\w+)*)\s*(\[.*\]\s*)?")


def read(root: Path) -> Draft | None:
    manifest = read_manifest(root / MANIFEST) if (root / MANIFEST).is_file() else {}
    project = {**table(manifest, "tool", "poetry"), **table(manifest, "project")}
    if not text(project, "name") or {"scripts", "entry-points"} & set(texts(project, "dynamic")):
        project = {**setuptools.project_table(root), **project}
    if not text(project, "name"):
        return None
    programs = _programs(project)
    lock = _lockfile(root)
    binaries = {
        "targets": list(_TARGETS),
        "command": ["python3", _SCRIPT, f"{OUT}/{{target}}"],
        "binaries": binaries_in(f"{OUT}/{{target}}", programs),
    }
    # Wheels from two machines would differ, so one machine's is shipped.
    overrides: dict[str, Table] = {
        "linux-x64": {"assets": _PACKAGES},
        "windows-x64": {"command": ["python", _SCRIPT, f"{OUT}/{{target}}"]},
    }
    setup = {"uses": pinned("actions/setup-python"), "with": {"python-version": _version(project)}}
    urls = {key.lower(): value for key, value in table(project, "urls").items()}
    is_static = bool(text(project, "version")) and "version" not in texts(project, "dynamic")
    build = binaries if programs else {"command": ["python3", _SCRIPT], "assets": _PACKAGES}
    return Draft(
        kind="a Python program" if programs else "a Python library",
        name=next(iter(programs)) if len(programs) == 1 else text(project, "name"),
        description=text(project, "description"),
        license=_licence(project),
        repository=text(project, "repository") or text(urls, "repository") or text(urls, "source"),
        version_file=MANIFEST if is_static else None,
        build=build if is_static else {**build, "env": {"RELEASE_VERSION": "{version}"}},
        overrides=overrides if programs else {},
        ci={"setup": [setup]},
        sbom={"environment": f"{OUT}/env"} if programs and not lock else {},
        script=_SCRIPT,
        script_values={
            "programs": programs,
            "lock": lock if programs else None,
            "package": project["name"],
            "is_static": is_static,
        },
        outputs=(OUT,),
        notes=(f"Run the trial's binary. If it misses a data file or a plug-in, add it in {_SCRIPT}.",)
        if programs
        else (),
    )


def _programs(project: Table) -> dict[str, list[str]]:
    """The module and the function of each script."""
    programs = {}
    scripts = {**table(project, "entry-points", "console_scripts"), **table(project, "scripts")}
    for name, script in scripts.items():
        # Poetry's longer forms; a script of the type "file" is no Python function.
        if isinstance(script, dict) and script.get("type") == "file":
            continue
        reference = script.get("reference", script.get("callable")) if isinstance(script, dict) else script
        match = _ENTRY_POINT.fullmatch(reference) if isinstance(reference, str) else None
        if not match:
            raise MalformedError(f'the script {name!r} should be "module:function"')
        programs[name] = [match["module"], match["function"]]
    return programs


def _lockfile(root: Path) -> str | None:
    beside = (root / name for name in ("uv.lock", "pylock.toml", "poetry.lock", "requirements.txt"))
    found = next((path for path in beside if will_reach_ci(path)), None) or nearest(root, "uv.lock")
    return found.name if found else None


def _version(project: Table) -> str:
    try:
        wanted = SpecifierSet(text(project, "requires-python"))
    except InvalidSpecifier as error:
        raise MalformedError("'requires-python' should be a range of versions, such as >=3.11") from error
    return next((version for version in _VERSIONS if f"{version}.99" in wanted), _VERSIONS[0])


def _licence(project: Table) -> str:
    declared = project.get("license")
    stated = text(declared, "text") if isinstance(declared, dict) else text(project, "license")
    classifiers = [each for each in texts(project, "classifiers") if each.startswith("License ::")]
    return stated if spdx_expression(stated) or len(classifiers) != 1 else classifiers[0]
