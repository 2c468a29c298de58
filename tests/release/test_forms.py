"""Formats, `from` and `to`, data, checksum files, and `relkit plan`."""

import lzma
import random
import re
import tarfile

import pytest

from relkit.release import seal
from relkit.release.packagers import xz
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import make_project, one_target
from tests.support.repositories import write_files

SCRIPT = "#!/bin/sh\necho tool\n"


def asset(project, name):
    return next(asset for asset in project.manifest["assets"] if asset["name"] == name)


def unpack(project, folder):
    with tarfile.open(project.release / "hello-linux-x64.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    project = make_project(
        tmp_path_factory.mktemp("forms"),
        files={"notes.txt": "notes", "extra/a.pdf": "a"},
        build={
            "targets": ["linux-x64", "windows-x64"],
            "format": ["tar.xz", "zip", "binary"],
            "test": ["--is", "{version}"],
            "assets": [{"from": "notes.txt", "to": "notes-{version}.txt"}, "extra/*.pdf"],
        },
        release={
            "checksums": ["{name}_{version}_checksums.txt", "{asset}.sha256", "SHA512SUMS"],
            "installer-name": "{name}-installer",
        },
        **{"packages.deb": {}},
        project={"maintainer": "Acme <dev@acme.example>"},
    )
    project.build()
    return project


def test_stock_programs_take_every_form(everything, tmp_path):
    folder = everything.release
    run(program("xz"), "--test", folder / "hello-linux-x64.tar.xz").exits(0)
    run(program("tar"), "-xJf", folder / "hello-linux-x64.tar.xz", cwd=tmp_path).exits(0)
    assert (
        run(tmp_path / "hello").stdout == run(folder / "hello-linux-x64").stdout == "hello 1.0.0 linux-x64\n"
    )
    listed = run(program("sha256sum"), "--strict", "-c", "hello_1.0.0_checksums.txt", cwd=folder).exits(0)
    assert {"hello-windows-x64.exe: OK", "notes-1.0.0.txt: OK"} < set(listed.stdout.splitlines())
    run(program("sha256sum"), "--strict", "-c", "hello-linux-x64.zip.sha256", cwd=folder).exits(0)
    run(program("sha512sum"), "--strict", "-c", "SHA512SUMS", cwd=folder).exits(0)
    everything.relkit("verify", "release").exits(0)


def test_the_manifest_ranks_the_forms_as_the_config_does(everything):
    forms = [asset(everything, f"hello-linux-x64{ending}") for ending in (".tar.xz", ".zip", "")]
    assert [(form["kind"], form["preference"]) for form in forms] == [
        ("archive", 0),
        ("archive", 1),
        ("binary", 2),
    ]
    assert {(*form["contents"]["binaries"], *form["contents"]["test"]) for form in forms} == {
        ("hello", "--is", "1.0.0")
    }


def test_plan_names_every_file_of_the_release(everything):
    plan = everything.relkit("plan", "--format", "json").exits(0).json
    assert (plan["name"], plan["version"], plan["tag"]) == ("hello", "1.0.0", "v1.0.0")
    planned = [file["name"] for file in plan["files"]]
    assert sorted(name.replace("*.pdf", "a.pdf") for name in planned) == sorted(
        path.name for path in everything.release.iterdir()
    )
    assert {"name": "hello-windows-x64.exe", "kind": "binary", "target": "windows-x64"} in plan["files"]


def test_the_installers_keep_their_former_names_and_the_release_can_be_sealed_again(everything):
    for ending in ("sh", "ps1"):
        copy, original = (everything.release / f"{stem}.{ending}" for stem in ("hello-installer", "install"))
        assert copy.read_bytes() == original.read_bytes()
    everything.relkit("seal", "--key", everything.key).exits(0)


def test_a_plus_sign_in_a_version_is_quoted_in_addresses(tmp_path):
    project = one_target(tmp_path)
    project.build("--version", "0.17.0-dev.12+abcdef")
    assert project.manifest["url"].endswith("/download/v0.17.0-dev.12%2Babcdef")


def test_plan_builds_nothing_and_leaves_out_install_files_that_no_target_needs(tmp_path):
    project = one_target(tmp_path, targets=["freebsd-x64"])
    text = project.relkit("plan", "--version", "2.0.0").exits(0).stdout
    assert "hello-freebsd-x64.tar.gz" in text and "install.sh" in text
    assert not re.search(r"install\.ps1|hello\.rb|hello\.json", text)
    assert not (project.root / "out").exists()


@pytest.mark.parametrize("size", [0, 1, 4096, 4097, 600_000])
def test_xz_is_one_stream_and_the_same_on_any_number_of_cores(monkeypatch, tmp_path, size):
    data = bytes(random.Random(size).choices(b"abc", k=size))
    monkeypatch.setattr(xz, "BLOCK", 4096)

    def compress(cores, step):
        monkeypatch.setattr(xz, "cores", lambda: cores)
        return b"".join(xz.xz(data[start : start + step] for start in range(0, size, step)))

    compressed = compress(1, 1000)
    assert compressed == compress(5, 50_000)
    first_stream = lzma.LZMADecompressor()
    assert first_stream.decompress(compressed) == data and first_stream.eof and not first_stream.unused_data
    (tmp_path / "data.xz").write_bytes(compressed)
    assert run(program("busybox"), "xzcat", tmp_path / "data.xz").exits(0).stdout == data.decode()


def test_from_and_to_place_files_folders_and_globs(tmp_path):
    project = one_target(
        tmp_path,
        {"docs/a.md": "a", "docs/deep/b.md": "b", "COPYING": "c", "hello.1": "m", "tool.sh": SCRIPT},
        binaries=[{"from": "out/{target}/hello", "to": "bin/"}, {"from": "tool.sh", "to": "bin/tool"}],
        man=[{"from": "*.1", "to": "share/man/man1"}],
        include=[
            {"from": "docs", "to": "doc"},
            {"from": "docs/**/b.*", "to": "."},
            {"from": "COPYING", "to": "LICENSE"},
        ],
    )
    project.relkit("pack").exits(0)
    project.relkit("seal", "--key", project.key).exits(0)
    expected = {
        "bin/hello",
        "bin/tool",
        "share/man/man1/hello.1",
        "doc/a.md",
        "doc/deep/b.md",
        "deep/b.md",
        "LICENSE",
    }
    assert set(project.archived()) == expected
    assert project.manifest["assets"][0]["contents"]["binaries"] == ["bin/hello", "bin/tool"]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"build": {"include": [{"from": "build.sh", "to": "../x"}]}}, "inside the archive"),
        ({"build": {"include": [{"from": "build.sh", "to": "/etc/x"}]}}, "inside the archive"),
        ({"build": {"include": [{"from": "build.sh", "to": "hello"}]}}, "both take the name hello"),
        ({"build": {"assets": [{"from": "build.sh", "to": "a/b"}]}}, "would not work on every system"),
        (
            {"build": {"binaries": ["build.sh", {"from": "build.sh", "to": "bin/"}]}},
            "as the command build.sh",
        ),
        ({"build": {"format": "binary", "data": ["build.sh"]}}, "ships one file"),
        ({"build": {"format": "binary", "binaries": ["*.sh", "out/*/*"]}}, "ships one file"),
        ({"build": {"format": "binary", "archive": "install.sh", "targets": ["linux-x64"]}}, "relkit's own"),
        ({"release": {"checksums": ["release.json"]}}, "is taken"),
        ({"release": {"checksums": ["SHA256SUMS.sig"]}}, "is taken"),
        ({"release": {"checksums": ["{asset}.md5"]}}, "another algorithm"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(tmp_path, tables, cause):
    assert cause in make_project(tmp_path, **tables).relkit("pack").exits(2).stderr


def test_data_keeps_its_place_as_seen_from_the_program(tmp_path):
    launcher = '#!/bin/sh\ncat "$(dirname "$0")/../lib/a.jar"\n'
    files = {"app/bin/tool": launcher, "app/lib/a.jar": "jar", "runtime/x": "x", "runtime/README": "r"}
    project = one_target(
        tmp_path,
        files,
        binaries=[{"from": "app/bin/tool", "to": "bin/tool"}],
        data=["app", "runtime/x"],
        include=["runtime"],
    )
    project.relkit("pack").exits(0)
    project.relkit("seal", "--key", project.key).exits(0)
    assert project.manifest["assets"][0]["contents"]["data"] == ["lib", "runtime/x"]
    assert run(unpack(project, tmp_path / "unpacked") / "bin/tool").stdout == "jar"


def test_data_beside_a_program_moves_with_it(tmp_path):
    binaries = [{"from": "app/x/tool", "to": "bin/"}]
    project = one_target(
        tmp_path, {"app/x/tool": SCRIPT, "app/x/lib/a": "a"}, binaries=binaries, data=["app/x/lib"]
    )
    project.build()
    assert set(project.archived()) == {"bin/tool", "bin/lib/a"}


@pytest.mark.parametrize("limit", ["_MOST_FILES_ON_GITHUB", "_SIZE_LIMIT_ON_GITHUB"])
def test_what_github_would_refuse_is_not_signed(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(seal, limit, 5)
    project = one_target(tmp_path / "github")
    assert "GitHub takes" in project.relkit("build", "--key", project.key).exits(2).stderr
    assert not project.release.exists()
    assert (
        make_project(tmp_path / "elsewhere", release={"url": "https://acme.example/{version}"})
        .build()
        .exists()
    )


def test_hooks_run_around_the_script_without_its_variables(tmp_path):
    log = 'echo "$0 $GOOS $(basename "$PWD")" >>"$1/out/log"'
    project = one_target(
        tmp_path,
        {"sub/file": ""},
        env={"GOOS": "{goos}"},
        before=[["mkdir", "out"], ["sh", "-c", log, "{major}.{minor}", "{root}"]],
        after=[{"command": ["sh", "-c", log, "{datetime}", "{root}"], "env": {"GOOS": "own"}, "dir": "sub"}],
    )
    project.relkit("pack").exits(0)
    assert (project.root / "out/log").read_text() == "1.0  project\n2026-01-02T03:04:05Z own sub\n"


def test_a_release_from_a_private_repositorys_own_run_says_so(tmp_path):
    project = one_target(tmp_path)
    write_files(tmp_path, {"event.json": '{"repository": {"private": true}}'})
    for repository, is_private in (("acme/hello", True), ("acme/other", False)):
        project.build(env={"GITHUB_EVENT_PATH": tmp_path / "event.json", "GITHUB_REPOSITORY": repository})
        assert project.manifest["private"] is is_private
