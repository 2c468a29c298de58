"""relkit releases itself with relkit."""

import json
import shutil
import sys
import zipfile
from importlib.metadata import version

import pytest

from relkit.config.load import load_workspace
from tests.support.commands import relkit
from tests.support.needs import CHECKOUT
from tests.support.repositories import commit
from tests.support.scaffolds import assert_linters_find_nothing
from tests.support.sigstore import Sigstore

pytestmark = pytest.mark.system


def test_its_workflows_are_current_and_clean():
    relkit("generate", "--check", cwd=CHECKOUT).exits(0)
    assert_linters_find_nothing(CHECKOUT)


def test_it_makes_a_wheel_an_sdist_an_sbom_sums_and_provenance(tmp_path):
    root, own = tmp_path / "relkit", version("relkit")
    for name in ("relkit", "templates", "requirements"):
        shutil.copytree(CHECKOUT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    names = ("pyproject.toml", "relkit.toml", "README.md", "LICENSE", ".gitignore")
    backend = {".venv/bin/hatchling": f'#!/bin/sh\nexec "{sys.executable}" -m hatchling "$@"\n'}
    head = commit(root, {name: (CHECKOUT / name).read_bytes() for name in names} | backend)
    with Sigstore(tmp_path / "sigstore") as sigstore:
        home = load_workspace(root).config.project.home
        job = sigstore.job(home.path, ref=f"refs/tags/v{own}", commit=head)
        relkit("pack", "--target", "assets", cwd=root).exits(0)
        relkit("seal", cwd=root, env=job).exits(0)
    relkit("verify", "release", "--trusted-root", sigstore.trusted_root, cwd=root).exits(0)

    release, wheel = root / "release", f"relkit-{own}-py3-none-any.whl"
    made = {"SHA256SUMS", "provenance.sigstore.json", "release.json", "relkit.cdx.json", "trusted_root.json"}
    assert {path.name for path in release.iterdir()} == {wheel, f"relkit-{own}.tar.gz", *made}
    assert "relkit/templates/workflows/release.yml.j2" in zipfile.ZipFile(release / wheel).namelist()
    shipped = {part["name"] for part in json.loads((release / "relkit.cdx.json").read_text())["components"]}
    assert "sigstore" in shipped
    assert "pytest" not in shipped
