"""With no tool's config to read, names and paths come from the latest release."""

import io
import tarfile
import zipfile

import pytest

from tests.support.commands import relkit
from tests.support.github import LoopbackGitHub
from tests.support.scaffolds import GO_MAIN, SOURCE, config_of, crate, left_over, new_project, planned

RUST = {"Cargo.toml": crate("hello"), "src/main.rs": "", "README.md": "", "GUIDE.md": ""}
GO = {"go.mod": "module hello\n", "main.go": GO_MAIN}


def tar(*paths):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path in paths:
            archive.addfile(tarfile.TarInfo(path))
    return data.getvalue()


def zipped(*paths):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path in paths:
            archive.writestr(path, "")
    return data.getvalue()


def after_release(tmp_path, files, assets, *arguments):
    with LoopbackGitHub() as github:
        github.add_release("v1.1.0", assets)
        root = new_project(tmp_path, files, origin=github.repository)
        relkit("init", "--relkit-source", SOURCE, *arguments, cwd=root, env=github.env).exits(0)
    return root


def test_targets_names_and_paths_are_kept(tmp_path):
    assets = {}
    for triple in ("x86_64-unknown-linux-musl", "armv7-unknown-linux-gnueabihf"):
        stem = f"hello-v1.1.0-{triple}"
        paths = ("bin/hello", "README.md", "doc/GUIDE.md", "doc/hello.1")
        assets[f"{stem}.tar.gz"] = tar(*(f"{stem}/{path}" for path in paths))
    for triple in ("x86_64-pc-windows-msvc", "x86_64-pc-windows-gnu"):
        assets[f"hello-v1.1.0-{triple}.zip"] = zipped("hello.exe")
    assets |= {f"{name}.sha256": b"sum" for name in assets}
    assets |= dict.fromkeys(
        ["hello_1.1.0-1_amd64.deb", "hello_1.1.0_armhf.deb", "hello-1.1.0.x86_64.rpm"], b"a"
    )
    root = after_release(tmp_path, RUST, assets | {"hello.msi": b"msi"})

    assert planned(root) > {name.replace("1.1.0", "1.2.0") for name in assets}
    config = config_of(root)
    linux = config["build"] | config["target"]["x86_64-unknown-linux-musl"]
    windows = config["build"] | config["target"]["x86_64-pc-windows-gnu"]
    assert (linux["wrap"], linux["binaries"][0]["to"], windows["wrap"]) == (True, "bin/", False)
    assert (linux["include"], windows["include"]) == (
        ["README.md", {"from": "GUIDE.md", "to": "doc/GUIDE.md"}],
        [],
    )
    assert "it also held doc/hello.1" in left_over(root)
    assert "v1.1.0: hello.msi: the next release will have no such file" in left_over(root)


@pytest.mark.parametrize(
    "names",
    [
        ["hello-linux-amd64", "hello-macos-arm64", "hello-windows-amd64.exe", "sha256sum.txt"],
        ["hello_1.1.0_Linux_x86_64.tar.gz", "hello_1.1.0_Darwin_arm64.zip", "hello_1.1.0_checksums.txt"],
        ["hello-x86_64-linux.tar.xz", "hello-aarch64-macos.tar.xz", "SHA2-256SUMS"],
    ],
)
def test_names_of_any_usual_form_are_kept(tmp_path, names):
    root = after_release(tmp_path, GO, dict.fromkeys(names, b"no archive"))
    assert planned(root, "1.1.0") > set(names)
    assert ("could not be read" in left_over(root)) == (".tar" in names[0])


def test_a_tools_config_wins_and_is_compared_with_the_release(tmp_path):
    assets = {"hello_1.1.0_linux_amd64.tar.gz": b"a", "hello.msi": b"b"}
    root = after_release(tmp_path, GO | {".goreleaser.yml": ""}, assets)
    assert len(config_of(root)["build"]["targets"]) == 8
    assert "v1.1.0: hello.msi: the next release" in left_over(root)


@pytest.mark.parametrize("option", ["--public", "--no-import"])
def test_it_can_be_left_unread(tmp_path, option):
    assert (
        "archive" not in config_of(after_release(tmp_path, GO, {"hello-linux-amd64": b"a"}, option))["build"]
    )
