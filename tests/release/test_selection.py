import pytest

from tests.support.projects import one_target
from tests.support.repositories import commit, git, write_files

IGNORES = "/out/\n/release*\n.env\n*.local\nnode_modules/\n*.1\n"
STAGING = f".relkit-{'0' * 32}.tmp"


def build(project):
    """Return the archive's files, less the program, and what was said."""
    said = project.relkit("build", "--key", project.key).exits(0).stderr
    return set(project.archived()) - {"hello"}, said


@pytest.mark.parametrize("pattern", ["config", "config/", "config/*", "config/**", "c*g", "config/**/*.*"])
def test_a_sweep_of_tracked_files_leaves_out_what_git_ignores_and_says_so(tmp_path, pattern):
    project = one_target(tmp_path, {".gitignore": IGNORES, "config/app.toml": ""}, include=[pattern])
    ignored = {"config/.env": "A=1", "config/db.local": "", "config/node_modules/a/b.js": ""}
    write_files(project.root, ignored | {"config/new/more.toml": "", "config/new/more.local": ""})
    (project.root / "config/node_modules/python").symlink_to("/usr/bin/env")
    files, said = build(project)
    assert files == {"config/app.toml", "config/new/more.toml"}
    assert "since git ignores them" in said and "config/db.local" in said and "config/node_modules" in said


def test_a_link_in_a_sweep_brings_in_no_ignored_file(tmp_path):
    project = one_target(tmp_path, {".gitignore": IGNORES, "docs/guide": ""}, include=["docs"])
    (project.root / "docs/settings").symlink_to("../.env")
    commit(project.root, {".env": "TOKEN=abc"}, tag="v1.1.0")
    files, said = build(project)
    assert files == {"docs/guide"} and "git ignores them: .env" in said


@pytest.mark.parametrize("pattern", ["link", "link/*"])
def test_assets_and_linked_folders_leave_ignored_files_out_too(tmp_path, pattern):
    project = one_target(
        tmp_path, {".gitignore": IGNORES, "c/app.toml": ""}, include=[pattern], assets=["c/*"]
    )
    (project.root / "link").symlink_to("c")
    write_files(project.root, {"c/db.local": ""})
    assert build(project)[0] == {"link/app.toml"}
    assert (project.release / "app.toml").exists() and not (project.release / "db.local").exists()


def test_build_output_and_named_files_ship_although_git_ignores_them(tmp_path):
    tracked = {".gitignore": IGNORES, "doc/hello.md": "", "dist/.gitkeep": "", "config/app.toml": ""}
    project = one_target(
        tmp_path, tracked, include=["out/doc", "dist", "config", "config/.env"], man=["doc/*.1"]
    )
    built = {"out/doc/a.html": "", "dist/a.local": "", "config/.env": "A=1"}
    write_files(project.root, built | {"doc/hello.1": ""})
    files, said = build(project)
    assert files == {*built, "man/hello.1", "dist/.gitkeep", "config/app.toml"}
    assert "warning" not in said and not project.manifest["dirty"]


def test_a_submodules_own_rules_and_modes_count(tmp_path):
    commit(tmp_path / "library", {".gitignore": "*.secret\n", "lib.txt": ""})
    project = one_target(tmp_path, include=["vendor/*.*"])
    git(project.root, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "vendor")
    commit(project.root, tag="v1.1.0")
    write_files(project.root, {"vendor/db.secret": "", "vendor/built.txt": ""})
    assert build(project)[0] == {"vendor/lib.txt", "vendor/built.txt"}
    assert not project.manifest["dirty"]
    write_files(project.root, {"vendor/src/new": ""})
    assert "here: vendor/src/new." in build(project)[1]


@pytest.mark.parametrize("pattern", ["out/doc", "out/doc/*", "out/doc/.*/*", "out/**"])
def test_no_sweep_takes_desktop_litter_or_staging_leftovers(tmp_path, pattern):
    project = one_target(tmp_path, include=[pattern])
    litter = [".DS_Store", "Thumbs.db", "._a", "x/desktop.ini", f"{STAGING}/new", f"x/{STAGING}"]
    write_files(project.root / "out/doc", dict.fromkeys([*litter, "a", ".b/a"], ""))
    assert build(project)[0] <= {"out/doc/a", "out/doc/.b/a", "out/linux-x64/hello"}


def test_globs_mind_case_and_sort_by_code_point(tmp_path):
    files = dict.fromkeys(["bin/a-tool", "bin/B-tool", "bin/c-TOOL"], "#!/bin/sh\n")
    project = one_target(tmp_path, files, binaries=["bin\\*-tool"])
    project.build()
    assert project.manifest["assets"][0]["contents"]["binaries"] == ["B-tool", "a-tool"]


@pytest.mark.parametrize("pattern", [".git", ".git/config", ".git/*", ".g*/config"])
def test_gits_own_folder_is_never_packed(tmp_path, pattern):
    assert one_target(tmp_path, include=[pattern]).relkit("pack").code in (2, 3)


def test_a_pattern_that_names_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("relkit.release.selection.MOST_FILES", 2)
    assert "more than the limit of 2" in one_target(tmp_path, include=["."]).relkit("pack").exits(2).stderr
