"""npm packages: one with the programs for each platform, and a main one whose launcher chooses among them.

The main package lists the others as optional dependencies, so it needs no install script and no download.
"""

import json
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relkit.config.package_platforms import npm_platform
from relkit.config.packages import NpmPackageSettings
from relkit.model.manifest import NPM, Asset, Package
from relkit.release.packagers import payload
from relkit.release.packagers.streams import Member, gzip, tar
from relkit.release.packagers.versions import npm_version
from relkit.release.plan import Plan, PlannedFile
from relkit.release.staged import Pack, write_hashed

_TOP = "package"
_PROGRAMS = "files"
# Node has one name for both byte orders.
_ENDIANNESS = {"ppc64": "BE", "ppc64le": "LE"}


class NpmPackager:
    """Writes the tarballs that `npm publish` takes as they are."""

    libraries = ("zlib-ng",)

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each platform's package, and then the main one."""
        settings = plan.workspace.config.packages.npm
        if settings is None:
            return []
        npm_version(plan.revision.version)  # Refuses a version before anything is built.
        all_jobs = payload.jobs_for(plan, settings)
        jobs = payload.first_of_each(all_jobs, lambda target: (target.os, target.arch, target.musl))
        planned = [
            PlannedFile(_file_name(settings.platform_package(payload.target_of(job)), plan), NPM, (job,))
            for job in jobs
        ]
        return [
            *planned,
            PlannedFile(_file_name(settings.name, plan), NPM, tuple(jobs), serves_all_targets=True),
        ]

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one package."""
        settings = plan.workspace.config.packages.npm
        assert settings is not None
        is_main = file.name == _file_name(settings.name, plan)
        if is_main:
            fields, members = _main_package(settings, packs, plan)
        else:
            fields, members = _platform_package(settings, packs[0], plan)
        manifest = Member.of_bytes(f"{_TOP}/package.json", json.dumps(fields, indent=2).encode() + b"\n")
        members += payload.in_folder(_TOP, payload.licences(plan, packs[0]))
        archive = tar([manifest, *payload.in_order(members)], plan.revision.timestamp)
        size, digest = write_hashed(folder / file.name, gzip(archive, folder))
        package = Package(name=fields["name"], version=fields["version"])
        asset = Asset(name=file.name, kind=file.kind, size=size, sha256=digest, package=package)
        return asset if is_main else packs[0].describe(asset)


def _file_name(package: str, plan: Plan) -> str:
    return f"{package.removeprefix('@').replace('/', '-')}-{plan.revision.version}.npm.tgz"


def _common_fields(name: str, plan: Plan) -> dict[str, Any]:
    about = payload.About.of(plan)
    fields = {
        "name": name,
        "version": npm_version(plan.revision.version),
        "description": about.summary,
        "license": about.licence,
        "author": about.maintainer,
        "homepage": about.homepage,
        # Trusted publishing compares this with the repository that it runs in.
        "repository": {"type": "git", "url": f"git+{plan.workspace.config.project.repository}.git"},
    }
    return {key: value for key, value in fields.items() if value}


def _needs(pack: Pack) -> dict[str, Any]:
    """Describe the machines that a pack's programs run on, for the launcher."""
    target = payload.target_of(pack.job)
    platform = npm_platform(target)
    assert platform is not None
    libc, glibc = payload.c_library(pack)
    needs = {
        "target": target.name,
        "os": platform[0],
        "cpu": platform[1],
        "endianness": _ENDIANNESS.get(target.arch),
        "arm": int(target.goarm or 0),
        "libc": None if libc == "static" else libc,
        "glibc": glibc,
    }
    return {key: value for key, value in needs.items() if value}


def _platform_package(
    settings: NpmPackageSettings, pack: Pack, plan: Plan
) -> tuple[dict[str, Any], list[Member]]:
    payload.require_launchable(pack, "npm")
    target, needs = payload.target_of(pack.job), _needs(pack)
    fields = _common_fields(settings.platform_package(target), plan)
    fields["description"] = f"The {target.name} build of {settings.name}, which is the package to install"
    # Yarn would otherwise keep the program in a zip.
    fields |= {"os": [needs["os"]], "cpu": needs["cpu"], "preferUnplugged": True}
    if "libc" in needs:
        fields["libc"] = [needs["libc"]]
    return fields, payload.without_links(payload.runtime_files(pack, f"{_TOP}/{_PROGRAMS}"))


def _main_package(
    settings: NpmPackageSettings, packs: Sequence[Pack], plan: Plan
) -> tuple[dict[str, Any], list[Member]]:
    from relkit.render.templates import environment

    fields = _common_fields(settings.name, plan)
    packages = [settings.platform_package(payload.target_of(pack.job)) for pack in packs]
    builds: dict[str, list[dict[str, Any]]] = {}
    for pack, package in zip(packs, packages, strict=True):
        for command, path in payload.commands(pack).items():
            build = {**_needs(pack), "package": package, "program": f"{_PROGRAMS}/{path}"}
            builds.setdefault(command, []).append(build)

    template = environment({"json": _as_json}).get_template("packages/launcher.js.j2")
    members = [Member.of_bytes(f"{_TOP}/README.md", payload.readme(plan).encode())]
    for command, own_builds in builds.items():
        launcher = template.render(command=command, version=fields["version"], builds=own_builds)
        members.append(Member.of_bytes(f"{_TOP}/bin/{command}.js", launcher.encode(), 0o755))
    fields["bin"] = {command: f"bin/{command}.js" for command in builds}
    fields["optionalDependencies"] = dict.fromkeys(sorted(packages), fields["version"])

    documented = max(packs, key=lambda pack: len(pack.files("man", "completions")))
    pages = payload.man_pages(documented, f"{_TOP}/share")
    if pages:
        fields["man"] = [posixpath.relpath(f"/{page.name}", f"/{_TOP}") for page in pages]
    return fields, [*members, *pages, *payload.completions(documented, f"{_TOP}/share")]


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2)
