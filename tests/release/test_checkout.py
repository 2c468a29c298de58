from tests.support.projects import BUILD_SCRIPT, make_project, one_target
from tests.support.repositories import commit, git, write_files


def build(project, *arguments):
    return project.relkit("build", "--key", project.key, *arguments).exits(0).stderr


def test_an_untracked_file_makes_the_build_dirty_and_is_named(tmp_path):
    project = one_target(tmp_path, {"src/a.sh": ""})
    git(project.root, "config", "status.showUntrackedFiles", "no")
    write_files(project.root, {"src/b.sh": "", "new/deep/grüße.c": ""})
    assert "differ from the commit here: new/deep/grüße.c, src/b.sh." in build(project)
    assert project.manifest["dirty"] is True


def test_an_untracked_file_on_a_build_machine_makes_the_release_dirty(tmp_path):
    project = one_target(tmp_path)
    write_files(project.root, {"b.sh": ""})
    assert "will be dirty: b.sh" in project.relkit("pack").exits(0).stderr
    (project.root / "b.sh").unlink()
    assert "where linux-x64 was packed: b.sh" in project.relkit("seal", "--key", project.key).stderr
    assert project.manifest["dirty"] is True


def test_a_changed_tracked_file_counts_although_it_is_shipped(tmp_path):
    project = one_target(tmp_path, {"README": ""}, include=["README"])
    write_files(project.root, {"README": "changed"})
    assert "here: README." in build(project)


def test_with_nothing_ignored_later_builds_stay_clean(tmp_path):
    script = BUILD_SCRIPT + 'mkdir -p dist doc/html; touch "dist/hello-$3.whl" doc/html/index.html\n'
    recipe = {
        "command": ["./build.sh", "out/{tag}/{target}/hello", "hi", "{version}"],
        "binaries": ["out/{tag}/{target}/hello"],
        "include": ["doc/html"],
        "assets": ["dist/hello-{version}.whl"],
    }
    project = make_project(tmp_path, files={".gitignore": "", "build.sh": script}, build=recipe)
    assert "warning" not in build(project, "--out", "elsewhere")
    write_files(project.root, {"doc/.DS_Store": "", f"doc/.relkit-{'0' * 32}.tmp": ""})
    assert "warning" not in build(project, "--version", "1.1.0")
    assert "warning" not in project.relkit("pack", "--target", "linux-x64").exits(0).stderr
    assert project.manifest["dirty"] is False


def test_a_build_that_leaves_other_files_says_so_before_they_matter(tmp_path):
    project = one_target(tmp_path, {"build.sh": BUILD_SCRIPT + "touch hello.o\n"})
    assert "the build wrote hello.o" in build(project)
    assert project.manifest["dirty"] is False
    assert "here: hello.o." in build(project)
    (project.root / "hello.o").unlink()
    commit(project.root, {".gitignore": "*.o\nout\nrelease*\n"}, tag="v1.1.0")
    assert "warning" not in build(project)
