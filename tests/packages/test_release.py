"""Packages are release files like any other."""

import gzip
import hashlib
import os
import random
import shutil
import tarfile

import pytest

from relkit.model.manifest import Manifest
from relkit.release.packagers import streams
from relkit.release.packagers.instructions import install_commands
from relkit.release.packagers.payload import without_links
from relkit.release.packagers.streams import Member
from relkit.system.errors import UsageError
from tests.packages.projects import ALL_FORMATS, assets, packaged_project
from tests.support import binaries
from tests.support.repositories import commit

KINDS = ("deb", "rpm", "npm", "wheel", "image", "image-index")


def test_every_package_is_listed_and_verifies(released):
    sums = (released.release / "SHA256SUMS").read_text().splitlines()
    for kind in KINDS:
        assert assets(released, kind)
        for asset in assets(released, kind):
            digest = hashlib.sha256((released.release / asset["name"]).read_bytes()).hexdigest()
            assert f"{digest}  {asset['name']}" in sums
    released.relkit("verify", "release").exits(0)
    assert not list(released.release.glob(".*"))


def test_another_folder_umask_time_zone_and_cpu_count_give_the_same_bytes(released, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "cores", lambda: 7)
    shutil.copytree(released.root, tmp_path / "copy", ignore=shutil.ignore_patterns("release*"))
    copy = type(released)(tmp_path / "copy", released.key)
    usual = os.umask(0o077)
    try:
        copy.build(env={"TZ": "Asia/Tokyo"})
    finally:
        os.umask(usual)
    assert (copy.release / "SHA256SUMS").read_text() == (released.release / "SHA256SUMS").read_text()


def test_a_large_program_is_deflated_once_for_all_formats(tmp_path, monkeypatch):
    deflated, deflate = [], streams._deflate
    monkeypatch.setattr(
        streams, "_deflate", lambda block, *rest: deflated.append(len(block)) or deflate(block, *rest)
    )
    program = binaries.elf("x64") + bytes(streams.LARGE_FILE)
    packaged_project(tmp_path, {"linux-x64": program}, ALL_FORMATS).build()
    assert len(program) < sum(deflated) < 1.1 * len(program)


def test_shared_blocks_change_no_byte(tmp_path):
    large = random.Random(1).randbytes(1000) * (streams.LARGE_FILE // 999)
    pieces = [large[:5000], Member.of_bytes("a", large), large[:7], Member.of_bytes("b", large), large[:5000]]
    alone = b"".join(streams.gzip(pieces, tmp_path))
    with streams.sharing_blocks(tmp_path):
        assert b"".join(streams.gzip(pieces, tmp_path)) == alone
    assert gzip.decompress(alone) == b"".join(streams.flatten(pieces))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("packages", [{key: table} for key, table in ALL_FORMATS.items()])
def test_a_staged_program_that_was_changed_reaches_no_package(tmp_path, packages):
    project = packaged_project(tmp_path, {"linux-x64": binaries.elf("x64") + b"good"}, packages)
    project.relkit("pack").exits(0)
    (project.packs / "linux-x64/files/hello").write_bytes(binaries.elf("x64") + b"evil")
    assert "has changed" in project.relkit("seal", "--key", project.key).exits(1).stderr
    assert not project.release.exists()


@pytest.mark.parametrize("link", ["b", ".", "../gone"])
def test_a_link_that_cannot_be_copied_is_refused(link):
    with pytest.raises(UsageError, match="the link top/"):
        without_links([Member.of_bytes("top/a", b""), Member("top/b", 0o777, link=link)])


def test_the_notes_say_how_to_install_each_kind(released):
    manifest = Manifest.parse((released.release / "release.json").read_bytes())
    url, digest = manifest.url, assets(released, "image")[0]["package"]["digest"]
    assert [lines for _, lines in install_commands(manifest)] == [
        [
            f"curl -fsSL -o ./hello_1.0.0_amd64.deb {url}/hello_1.0.0_amd64.deb",
            "sudo apt install ./hello_1.0.0_amd64.deb",
        ],
        [
            f"curl -fsSL -o ./hello-1.0.0-1.x86_64.rpm {url}/hello-1.0.0-1.x86_64.rpm",
            "sudo dnf install ./hello-1.0.0-1.x86_64.rpm",
        ],
        ["npm install --global @acme/hello@1.0.0"],
        ["uv tool install hello-bin==1.0.0"],
        [f"docker run --rm ghcr.io/acme/hello@{digest}"],
    ]
    _, (download, _) = install_commands(manifest.model_copy(update={"private": True}))[0]
    assert (
        download == f"gh release download v1.0.0 --repo {manifest.repository} --pattern hello_1.0.0_amd64.deb"
    )


def test_the_licence_comes_from_above_the_config_and_from_the_build(tmp_path):
    files = {"LICENSES/MIT.txt": "MIT", "license.go": "package main"}
    build = {"include": [{"from": "../out/NOTICE", "to": "NOTICE"}], "binaries": ["../out/{target}/hello"]}
    packages, trust = {"npm": ALL_FORMATS["npm"]}, {"keys": ["../relkit.pub"]}
    project = packaged_project(tmp_path, {"linux-x64": None}, packages, files=files, build=build, trust=trust)
    (project.root / "out/NOTICE").write_text("Third parties")
    commit(project.root, {"tool/relkit.toml": (project.root / "relkit.toml").read_text()}, tag="v1.1.0")
    project.root /= "tool"
    with tarfile.open(project.build() / "acme-hello-linux-x64-1.1.0.npm.tgz") as archive:
        names = {name.removeprefix("package/") for name in archive.getnames()}
    assert names == {"package.json", "files/hello", "LICENSE", "MIT.txt", "NOTICE"}
