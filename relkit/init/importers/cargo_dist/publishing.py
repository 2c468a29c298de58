"""What cargo-dist's config says of checksums, installers, the tap and npm."""

from typing import Any

from relkit.config.channels import SeparateRepository
from relkit.config.packages import NpmPackageSettings
from relkit.config.project import Hosting, Project
from relkit.dependencies.shape import Table
from relkit.init.importers.cargo_dist.build import system_packages
from relkit.init.importers.settings import ANY_PROJECT, ToolSettings
from relkit.init.projects import rust
from relkit.system.urls import GITHUB

OWN_JOB = "call that workflow from [ci.after-publish] or [ci.after-promote]; it gets no `plan` input"


def publishing_tables(settings: ToolSettings, crate: rust.Crate) -> dict[str, Table]:
    """Return [project], [release], [channels] and [packages.npm]."""
    return {
        "project": _project(settings, crate),
        "release": _release(settings, crate),
        **_stores(settings, crate.name),
    }


def _project(settings: ToolSettings, crate: rust.Crate) -> Table:
    homepage = {"homepage": crate.field("homepage")}
    if homepage["homepage"] and settings.fits("homepage", Project, ANY_PROJECT | homepage):
        return homepage
    return {}


def _release(settings: ToolSettings, crate: rust.Crate) -> Table:
    release: dict[str, Any] = {}
    checksum = settings.text("checksum", "sha256")
    if checksum == "sha256":
        release["checksums"] = ["{asset}.sha256", "sha256.sum"]
    elif checksum != "false":
        settings.leave(
            "checksum", "relkit writes only SHA-256, so scripts that check these files must change"
        )
    installers = settings.texts("installers")
    if {"shell", "powershell"} & set(installers):
        release["installer-name"] = f"{crate.name}-installer"
    if others := set(installers) - {"shell", "powershell", "homebrew", "npm"}:
        settings.leave(
            "installers", f"relkit makes no {', '.join(sorted(others))}; make it with after and assets"
        )
    if settings.flag("install-updater"):
        settings.leave(
            "install-updater", "relkit's installers add their own; the old one cannot update to it"
        )
    if settings.flag("force-latest"):
        settings.leave("force-latest", "relkit never makes a prerelease the latest; promote it to a channel")
    if set(settings.texts("hosting")) - {"github"}:
        settings.leave(
            "hosting", "relkit publishes to GitHub Releases; list other hosts in mirrors under [release]"
        )
    wanted = {
        ("install-success-msg", "install-note"): settings.text("install-success-msg"),
        ("dependencies", "homebrew-depends"): [
            name for name, _ in system_packages(settings, "homebrew", "run")
        ],
    }
    for (key, own_key), value in wanted.items():
        if value and settings.fits(key, Hosting, {own_key: value}):
            release[own_key] = value
    return release


def _stores(settings: ToolSettings, name: str) -> dict[str, Table]:
    jobs = settings.texts("publish-jobs")
    if set(jobs) - {"homebrew", "npm"}:
        settings.leave("publish-jobs", OWN_JOB)
    tables: dict[str, Table] = {}
    tap = {"repository": f"{GITHUB}/{settings.text('tap')}"}
    if "tap" in settings and "homebrew" in jobs and settings.fits("tap", SeparateRepository, tap):
        tables["channels"] = tap
    if (formula := settings.text("formula", name)) != name:
        settings.leave(
            "formula", f"relkit names it {name}; to keep {formula}, make that the name under [project]"
        )
    package = {
        "name": "/".join(filter(None, (settings.text("npm-scope"), settings.text("npm-package", name))))
    }
    if "npm" in settings.texts("installers"):
        settings.leave("npm-package", f"{name}-npm-package.tar.gz gives way to a package for each platform")
        if "npm" in jobs and settings.fits("npm-scope", NpmPackageSettings, package):
            tables["packages.npm"] = package
    return tables
