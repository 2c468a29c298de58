import json
import tarfile
import zipfile

import pytest

from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import one_target
from tests.support.repositories import write_files

LIBRARY = {"lib/libx.so.1.2": "library"}
CHAIN = {"lib/libx.so": "libx.so.1", "lib/libx.so.1": "libx.so.1.2"}
FRAMEWORK = {
    "lib/Versions/Current": "A",
    "lib/Python": "Versions/Current/Python",
    "lib/Versions/A/py": "Python",
}


def project_with(folder, files, links, **build):
    project = one_target(folder, **build)
    write_files(project.root / "out/linux-x64", files)
    for path, text in links.items():
        (project.root / "out/linux-x64" / path).parent.mkdir(parents=True, exist_ok=True)
        (project.root / "out/linux-x64" / path).symlink_to(text.format(root=project.root))
    project.relkit("pack").exits(0)
    return project


def sealed_links(project):
    project.relkit("seal", "--key", project.key).exits(0)
    with tarfile.open(project.release / "hello-linux-x64.tar.gz") as archive:
        return {member.name: member.linkname for member in archive if member.issym()}


@pytest.mark.parametrize(
    ("files", "links", "expected"),
    [
        (LIBRARY, CHAIN, CHAIN),
        ({"lib/Versions/A/Python": "library"}, FRAMEWORK, FRAMEWORK),
        (LIBRARY, {"lib/a/x": "{root}/out/linux-x64/lib/libx.so.1.2"}, {"lib/a/x": "../libx.so.1.2"}),
        ({"other/x": "not shipped"}, {"lib/x": "../other/x", "lib/folder": "../other"}, {}),
        ({"real/x.1": "library"}, {"lib": "real", "real/x": "x.1"}, {"lib/x": "x.1"}),
    ],
    ids=["chain", "framework", "absolute", "to what is not shipped", "below a followed link"],
)
def test_a_link_stays_one_if_it_leads_to_what_is_shipped(tmp_path, files, links, expected):
    project = project_with(tmp_path, files, links, data=["out/{target}/lib"])
    assert sealed_links(project) == project.manifest["assets"][0]["contents"]["links"] == expected
    run(program("tar"), "-xzf", project.release / "hello-linux-x64.tar.gz", cwd=tmp_path).exits(0)
    run(program("diff"), "-r", project.root / "out/linux-x64/lib/", tmp_path / "lib").exits(0)


def test_data_does_not_lead_to_a_file_that_is_never_installed(tmp_path):
    include = [{"from": "out/{target}/lib/libx.so.1.2", "to": "lib/"}]
    project = project_with(tmp_path, LIBRARY, CHAIN, data=["out/{target}/lib/libx.so"], include=include)
    assert sealed_links(project) == {}


def test_a_program_may_be_a_second_name_of_another(tmp_path):
    project = project_with(tmp_path, {}, {"hi": "hello"}, binaries=["out/{target}/h*"])
    assert sealed_links(project) == {"hi": "hello"}


def test_a_zip_keeps_links_except_for_windows(tmp_path):
    data = [{"from": "out/linux-x64/lib", "to": "lib"}]
    project = project_with(
        tmp_path, LIBRARY, CHAIN, data=data, format="zip", targets=["linux-x64", "windows-x64"]
    )
    project.relkit("seal", "--key", project.key).exits(0)
    run(program("unzip"), "-q", project.release / "hello-linux-x64.zip", cwd=tmp_path).exits(0)
    assert (tmp_path / "lib/libx.so").is_symlink() and (tmp_path / "lib/libx.so").read_text() == "library"
    assert zipfile.ZipFile(project.release / "hello-windows-x64.zip").read("lib/libx.so") == b"library"


@pytest.mark.parametrize(
    "text",
    [
        "/etc/passwd",
        "../../x",
        "../../lib/libx.so.1.2",
        "..",
        "../lib",
        "missing",
        "libx.so",
        "",
        "libx.so.1.2/..",
        "..\\x",
    ],
)
def test_seal_refuses_a_link_that_a_build_job_pointed_elsewhere(tmp_path, text):
    project = project_with(tmp_path, LIBRARY, CHAIN, data=["out/{target}/lib"])
    path = project.packs / "linux-x64/relkit-pack.json"
    path.write_text(path.read_text().replace('"link": "libx.so.1.2"', f'"link": {json.dumps(text)}'))
    assert "not shipped with it" in project.relkit("seal", "--key", project.key).exits(1).stderr
