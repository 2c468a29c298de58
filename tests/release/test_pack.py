import hashlib
import json
import os
import tarfile
import zipfile

import pytest

from tests.support.binaries import elf, pe
from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.projects import make_project, one_target, to_toml
from tests.support.repositories import commit, git, write_files


def packed(project, *arguments):
    project.build(*arguments)
    return project.archived()


def record(project, target="linux-x64"):
    return json.loads((project.packs / target / "relkit-pack.json").read_text())


def test_prebuilt_files_are_packed_under_the_configured_names(tmp_path):
    project = make_project(
        tmp_path,
        files={"bin/linux-x64/hello": elf("x64"), "bin/windows-x64/hello.exe": pe("x64")},
        build={
            "targets": ["x86_64-unknown-linux-gnu", "windows/amd64"],
            "command": None,
            "binaries": ["bin/{target}/hello{exe}"],
            "archive": "{name}_{version}_{os}_{arch}",
            "names": {"x64": "x86_64", "linux": "Linux"},
            "wrap": True,
        },
    )
    assert packed(project) == {"hello_1.0.0_Linux_x86_64/hello": elf("x64")}
    with zipfile.ZipFile(project.release / "hello_1.0.0_windows_x86_64.zip") as archive:
        assert archive.namelist() == ["hello_1.0.0_windows_x86_64/hello.exe"]
    assert record(project)["commit"] == project.commit
    assert project.manifest["assets"][0]["libc"] == "static"


def test_include_takes_files_folders_and_globs(tmp_path):
    names = [
        "README.md",
        "docs/a/b.txt",
        "docs/.keep",
        "LICENSE-MIT",
        "LICENSE-APACHE",
        "x/y/z.conf",
        "f[1].txt",
    ]
    project = one_target(
        tmp_path,
        dict.fromkeys([*names, ".hidden.conf", "doc/hello.1", "c/_hello", "c/hello.fish"], "text"),
        include=["README.md", "./docs/", "LICENSE-*", "**/*.conf", "f[1].txt", "README.md"],
        man=["doc/*.1"],
        completions=["c"],
    )
    extras = ["hello", "man/hello.1", "completions/_hello", "completions/hello.fish"]
    assert sorted(packed(project)) == sorted([*names, *extras])
    contents = project.manifest["assets"][0]["contents"]
    assert (contents["binaries"], contents["man"], contents["other"]) == (
        ["hello"],
        ["man/hello.1"],
        sorted(names),
    )
    assert [completion["shell"] for completion in contents["completions"]] == ["zsh", "fish"]


def test_including_everything_leaves_out_git_and_relkits_own_output(tmp_path):
    project = one_target(tmp_path, include=["."])
    project.build()
    first = packed(project)
    assert not [name for name in first if name.startswith((".git/", "release"))]
    assert "relkit.toml" in first and packed(project) == first


def test_paths_reach_anywhere_in_the_work_tree(tmp_path):
    config = {
        "project": {"name": "cli", "repository": "https://github.com/acme/mono", "tag": "cli/v{version}"},
        "build": {
            "targets": ["linux-x64"],
            "binaries": ["../target/cli"],
            "include": ["../LICENSE", "NOTES"],
        },
    }
    commit(tmp_path, {"cli/relkit.toml": to_toml(config), "target/cli": "#!/bin/sh\n", "LICENSE": "terms"})
    (tmp_path / "cli/NOTES").symlink_to("../LICENSE")
    relkit("-C", "cli", "build", "--version", "2.0.0", cwd=tmp_path).exits(0)
    with tarfile.open(tmp_path / "cli/release/cli-linux-x64.tar.gz") as archive:
        members = [(member.name, member.linkname) for member in archive]
    assert members == [("LICENSE", ""), ("NOTES", "LICENSE"), ("cli", "")]


def test_a_missing_binary_is_refused(tmp_path):
    outcome = one_target(tmp_path, binaries=["out/{target}/other"]).relkit("pack").exits(3)
    assert "binaries of linux-x64: there is no file out/linux-x64/other" in outcome.stderr


def test_a_binary_for_another_cpu_is_refused_and_the_old_pack_stays(tmp_path):
    project = one_target(tmp_path, {"hello": elf("x64")}, command=None, binaries=["hello"])
    before = packed(project)
    write_files(project.root, {"hello": elf("arm64")})
    assert "built for linux-arm64, not for linux-x64" in project.relkit("pack").exits(1).stderr
    assert (project.packs / "linux-x64/files/hello").read_bytes() == before["hello"]
    assert [path.name for path in project.packs.iterdir()] == ["linux-x64"]


@pytest.mark.parametrize("key", ["include", "binaries", "assets", "man"])
@pytest.mark.parametrize(
    "pattern", ["../outside/a.1", "../outside/*", "link.1", "l*.1", "linked/a.1", "ABSOLUTE"]
)
def test_a_path_or_link_that_leaves_the_work_tree_is_refused(tmp_path, key, pattern):
    write_files(tmp_path, {"outside/a.1": "private"})
    project = one_target(tmp_path, **{key: [pattern.replace("ABSOLUTE", str(tmp_path / "outside/a.1"))]})
    (project.root / "link.1").symlink_to(tmp_path / "outside/a.1")
    (project.root / "linked").symlink_to("../outside")
    assert "outside the work tree" in project.relkit("pack").exits(2).stderr


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("../../relkit.key"), "outside the work tree"),
        (lambda path: path.symlink_to("../.git/config"), "git's own folder"),
        (lambda path: path.symlink_to("nothing"), "broken link"),
        (lambda path: path.symlink_to("."), "a folder that holds it"),
        (lambda path: path.symlink_to(path.name), "link"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.with_name("new\nline").touch(), "would not unpack"),
        (lambda path: path.with_name("GUIDE").touch(), "would both take the name"),
    ],
)
@pytest.mark.parametrize("pattern", ["docs", "docs/**"])
def test_what_a_folder_hides_is_refused(tmp_path, make, cause, pattern):
    project = one_target(tmp_path, {"docs/guide": "text"}, include=[pattern])
    make(project.root / "docs/odd")
    outcome = project.relkit("pack")
    assert outcome.code in (1, 2) and cause in outcome.stderr


def key_forms(pem, folder):
    der = folder / "key.der"
    run(program("openssl"), "pkey", "-in", pem, "-outform", "DER", "-out", der).exits(0)
    text = pem.read_text()
    return [text, "\ufeff" + text.replace("\n", "\r\n"), json.dumps({"private_key": text}), der.read_bytes()]


@pytest.mark.parametrize("build", [{"include": ["conf/*"]}, {"include": ["conf"]}, {"assets": ["conf/*"]}])
def test_a_private_key_that_a_glob_swept_up_is_refused(tmp_path, build):
    project = one_target(tmp_path, **build)
    for form in key_forms(project.key, tmp_path):
        write_files(project.root, {"conf/settings": form})
        assert "conf/settings holds a private key" in project.relkit("pack").exits(1).stderr


def test_a_named_file_may_quote_a_key_but_not_be_one(tmp_path):
    project = one_target(tmp_path, include=["GUIDE", "*.pub"])
    write_files(project.root, {"GUIDE": f"A key looks like this:\n{project.key.read_text()}"})
    assert {"GUIDE", "relkit.pub"} < set(packed(project))
    write_files(project.root, {"GUIDE": project.key.read_text()})
    assert "holds a private key" in project.relkit("pack").exits(1).stderr


@pytest.mark.parametrize(
    ("build", "files", "cause"),
    [
        ({"binaries": None}, {}, "nothing to ship"),
        (
            {"targets": ["linux-x64", "linux-arm64"], "archive": "{name}"},
            {},
            "for both linux-x64 and linux-arm64",
        ),
        ({"archive": "../{name}"}, {}, "build.archive gives"),
        ({"wrap": "a/b"}, {}, "build.wrap gives"),
        ({"include": ["hello"]}, {"hello/README": ""}, "would both take the name hello"),
        ({"man": ["hello.md"]}, {"hello.md": ""}, "should end in its section"),
        ({"completions": ["hello.txt"]}, {"hello.txt": ""}, "for its shell"),
        ({"binaries": ["my tool"]}, {"my tool": "x"}, "gets installed"),
        ({"assets": ["*/a.whl"]}, {"x/a.whl": "1", "y/a.whl": "2"}, "is taken"),
        ({"assets": ["x/-rf"]}, {"x/-rf": ""}, "would not work on every system"),
        ({"targets": None, "binaries": None, "assets": ["build.sh"]}, {}, "but build.targets is empty"),
    ],
)
def test_a_config_that_cannot_give_a_sound_pack_is_refused(tmp_path, build, files, cause):
    assert cause in one_target(tmp_path, files, **build).relkit("pack").exits(2).stderr


def test_only_the_chosen_targets_are_packed(tmp_path):
    project = make_project(tmp_path)
    project.relkit("pack", "--target", "aarch64-apple-darwin", "--target", "linux-x64").exits(0)
    assert sorted(path.name for path in project.packs.iterdir()) == ["linux-x64", "macos-arm64"]
    assert (
        "linux-x86 is not among the targets"
        in project.relkit("pack", "--target", "linux-x86").exits(2).stderr
    )


def test_a_pack_that_holds_a_file_of_the_users_is_left_alone(tmp_path):
    project = one_target(tmp_path)
    packed(project)
    (project.packs / "linux-x64/notes.txt").write_text("mine")
    assert "notes.txt" in project.relkit("pack").exits(2).stderr
    assert (project.packs / "linux-x64/notes.txt").read_text() == "mine"


def test_a_file_of_the_users_deep_in_a_pack_is_left_alone_but_litter_is_not_in_the_way(tmp_path):
    project = one_target(tmp_path)
    project.relkit("pack").exits(0)
    write_files(project.packs, {"linux-x64/.DS_Store": "", "linux-x64/files/._hello": "", "Thumbs.db": ""})
    assert "warning" not in project.relkit("seal", "--key", project.key).exits(0).stderr
    project.relkit("pack").exits(0)
    write_files(project.packs, {"linux-x64/files/a/notes.txt": "mine"})
    assert "files/a/notes.txt" in project.relkit("pack").exits(2).stderr


def test_a_pack_of_archives_from_an_earlier_relkit_is_not_sealed_but_is_replaced(tmp_path):
    project = one_target(tmp_path)
    earlier = json.dumps({"schema": 1, "assets": [{"name": "hello-linux-x64.tar.gz"}]})
    write_files(project.packs / "linux-x64", {"relkit-pack.json": earlier, "hello-linux-x64.tar.gz": ""})
    assert "by an earlier relkit" in project.relkit("seal", "--key", project.key).exits(1).stderr
    assert list(packed(project)) == ["hello"]


def test_a_pack_holds_the_staged_files_and_their_record(tmp_path):
    project = one_target(
        tmp_path, {"docs/.guide": "text", "a.whl": "wheel"}, include=["docs"], assets=["*.whl"]
    )
    project.relkit("pack").exits(0)
    folder = project.packs / "linux-x64"
    files = record(project)["files"]
    assert [(file["role"], file["source"], file["path"], file["mode"]) for file in files] == [
        ("binaries", "out/linux-x64/hello", "hello", "755"),
        ("include", "docs/.guide", "docs/.guide", "644"),
        ("assets", "a.whl", "a.whl", "644"),
    ]
    for file, location in zip(files, ["files/hello", "files/docs/.guide", "assets/a.whl"], strict=True):
        assert file["sha256"] == hashlib.sha256((folder / location).read_bytes()).hexdigest()


def test_modes_come_from_git_and_from_what_a_built_file_is_never_from_the_file_system(tmp_path):
    project = one_target(
        tmp_path, {"s/run.sh": "#!/bin/sh\n", "s/lib.sh": "#!/bin/sh\n"}, include=["s", "out/x"]
    )
    (project.root / "s/lib.sh").chmod(0o644)
    (project.root / "s/link").symlink_to("run.sh")
    commit(project.root, tag="v1.1.0")
    built = {"tool": elf("x64"), "tool.py": "#!/usr/bin/env python3\n", "data": "MZ", "lib.rs": "#![no_std]"}
    write_files(project.root / "out/x", built)
    git(project.root, "config", "core.fileMode", "false")
    sums = set()
    for mode in (0o644, 0o777):
        for path in [*project.root.glob("s/*"), *project.root.glob("out/x/*")]:
            path.chmod(mode)
        sums.add((project.build() / "SHA256SUMS").read_text())
    assert len(sums) == 1
    with tarfile.open(project.release / "hello-linux-x64.tar.gz") as archive:
        executable = {member.name for member in archive if member.mode == 0o755}
    assert executable == {"hello", "s/run.sh", "out/x/tool", "out/x/tool.py"}


LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


@pytest.mark.parametrize("key", ["binaries", "include", "assets", "man"])
@pytest.mark.parametrize("pattern", ["big/model.1", "big/*"])
def test_a_git_lfs_pointer_is_refused(tmp_path, key, pattern):
    project = one_target(tmp_path, {"big/model.1": LFS_POINTER}, **{key: [pattern]})
    assert "big/model.1 is a Git LFS pointer" in project.relkit("pack").exits(1).stderr


@pytest.mark.parametrize("name", ["aux.md", "Con/a.txt", "com1", "nul.tar.gz", "why?.md", "end.", "end "])
def test_a_name_that_windows_reserves_is_refused_for_windows_alone(tmp_path, name):
    files = {f"docs/{name}": "", "docs/auxiliary.md": "", "docs/com10": ""}
    project = make_project(tmp_path, files=files, build={"include": ["docs"]})
    project.relkit("pack", "--target", "linux-x64").exits(0)
    said = project.relkit("pack", "--target", "windows-x64").exits(2).stderr
    assert f"docs/{name} would not unpack on Windows" in said
