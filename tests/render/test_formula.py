"""The formula, evaluated in Ruby."""

import pytest

from relkit.render.packages import package_name, render_formula
from relkit.system.errors import InputError
from tests.support.commands import run
from tests.support.machines import files_in
from tests.support.sample_release import HOSTILE_TEXT, make_archive, sample_release, sha256

FOUR = ["macos-arm64", "macos-x64", "linux-arm64", "linux-x64", "linux-x64-musl", "windows-x64"]


@pytest.mark.parametrize(
    ("targets", "os", "cpu", "target"),
    [
        (FOUR, "macos", "arm", "macos-arm64"),
        (FOUR, "macos", "intel", "macos-x64"),
        (FOUR, "linux", "arm", "linux-arm64"),
        (FOUR, "linux", "intel", "linux-x64"),
        (["macos-x64", "linux-x64-musl"], "macos", "arm", "macos-x64"),
        (["macos-x64", "linux-x64-musl"], "linux", "intel", "linux-x64-musl"),
    ],
)
def test_each_platform_gets_its_url_and_digest(brew, targets, os, cpu, target):
    manifest, files = sample_release(targets=targets, mirrors=["https://mirror.example/{tag}"])
    seen, archive = brew(files["hello.rb"], os, cpu), f"hello-{target}.tar.gz"
    assert (seen["url"], seen["sha256"]) == (f"{manifest.url}/{archive}", sha256(files[archive]))
    assert (seen["mirror"], seen["depends_on"]) == ([f"https://mirror.example/v1.2.0/{archive}"], [])


@pytest.mark.parametrize(
    ("targets", "os", "cpu", "needs"),
    [
        (["macos-arm64"], "linux", "arm", ["macos"]),
        (["linux-x64"], "macos", "intel", ["linux"]),
        (["macos-arm64", "linux-x64"], "macos", "intel", [{"arch": "arm64"}]),
        (["macos-arm64", "linux-x64"], "linux", "arm", [{"arch": "x86_64"}]),
    ],
)
def test_a_platform_with_no_build_loads_and_is_refused(brew, targets, os, cpu, needs):
    seen = brew(sample_release(targets=targets)[1]["hello.rb"], os, cpu)
    assert seen["depends_on"] == needs
    assert seen["url"]


def test_linux_gets_the_static_build_where_there_is_one(brew):
    targets = {"linux-x64": {"libc": "glibc", "glibc": "2.39"}, "linux-x64-musl": {}}
    assert brew(sample_release(targets=targets)[1]["hello.rb"])["url"].endswith("linux-x64-musl.tar.gz")


def installed_files(brew):
    return {name for name, data in files_in(brew.keg).items() if data}


@pytest.mark.parametrize("os", ["macos", "linux"])
def test_each_platform_installs_its_own_files(brew, os):
    targets = {"macos-x64": {}, "linux-x64": {"binaries": ["hello", "hellod"], "extras": True}}
    brew.install(sample_release(targets=targets)[1], os=os).exits(0)
    on_linux = {
        "bin/hellod",
        "man/man1/hello.1",
        "bash_completion/hello",
        "zsh_completion/_hello",
        "fish_completion/hello.fish",
        "pwsh_completion/_hello.ps1",
    }
    assert installed_files(brew) == {"bin/hello"} | (on_linux if os == "linux" else set())


@pytest.mark.parametrize(
    "build",
    [
        {"format": "binary"},
        {"format": "tar.xz", "folder": "top", "binaries": ["bin/hello"]},
        {"binaries": ["bin/hello", "bin/hi"], "links": {"bin/hello": "hi"}},
    ],
    ids=["binary", "in bin", "a link"],
)
def test_each_form_installs(brew, build):
    brew.install(sample_release(build=build)[1]).exits(0)
    assert run(brew.keg / "bin/hello").stdout == "hello 1.2.0 linux-x64\n"


def test_an_archive_of_one_folder_installs_though_homebrew_enters_it(brew):
    manifest, files = sample_release(targets=["linux-x64"], build={"binaries": ["bin/hello"]})
    (asset,) = manifest.assets
    lone = asset.model_copy(update={"contents": asset.contents.model_copy(update={"other": ()})})
    files["hello.rb"] = render_formula(manifest.model_copy(update={"assets": (lone,)}))
    files[asset.name] = make_archive("tar.gz", {"bin/hello": b"#!/bin/sh\n"})
    brew.install(files).exits(0)
    assert installed_files(brew) == {"bin/hello"}


def test_data_lies_beside_the_real_program(brew):
    _, files = sample_release(build={"binaries": ["bin/hello"], "data": True})
    brew.install(files).exits(0)
    assert run(brew.keg / "bin/hello").stdout == "hello 1.2.0 linux-x64 with data 1.2.0\n"


@pytest.mark.parametrize(
    ("script", "test", "passes"),
    [
        ("echo 'unknown option'; exit 255", None, True),
        ("kill -SEGV $$", None, False),
        ("echo 'error while loading shared libraries' >&2; exit 127", None, False),
        ("echo 'libc.so.6: version `GLIBC_2.39'\\'' not found' >&2; exit 1", None, False),
        ("[ \"$1\" = '#{a} b' ]", ["#{a} b"], True),
        ("exit 2", [], False),
    ],
)
def test_the_formulas_test_starts_the_program(brew, script, test, passes):
    _, files = sample_release(build={"format": "binary", "test": test})
    outcome = brew.install(files | {"hello-linux-x64": f"#!/bin/sh\n{script}\n".encode()})
    assert (outcome.code == 0, "test failed" in outcome.stderr) == (passes, not passes)


def test_dependencies_the_note_and_a_respelt_version_are_declared(brew):
    depends = [{"name": "git"}, {"name": "libx", "os": "linux"}, {"name": "maconly", "os": "macos"}]
    note = f"{HOSTILE_TEXT}\n\tmore"
    _, files = sample_release("1.4.0b1", targets=FOUR, homebrew_depends=depends, install_note=note)
    seen = brew(files["hello.rb"])
    assert (seen["depends_on"], seen["caveats"], seen["version"]) == (["git", "libx"], note, "1.4.0-beta.1")


def test_a_formula_conflicts_with_those_of_other_channels_that_are_installed(brew):
    manifest, _ = sample_release(
        channels={"url": "https://tap.example", "names": ["nightly", "beta", "latest"]}
    )
    for name in ("hello", "hello-beta"):
        (brew.folder / "opt" / name).mkdir(parents=True)
    assert brew(render_formula(manifest, "beta"))["conflicts_with"] == ["hello"]
    assert brew(render_formula(manifest))["conflicts_with"] == ["hello-beta"]


@pytest.mark.parametrize(
    ("name", "channel", "file", "class_name"),
    [
        ("my-tool", "latest", "my-tool.rb", "MyTool"),
        ("my_tool.2", "latest", "my_tool.2.rb", "MyTool2"),
        ("c++filt", "latest", "c++filt.rb", "Cxxfilt"),
        ("MyTool", "beta", "mytool-beta.rb", "MytoolBeta"),
    ],
)
def test_the_class_is_the_one_that_homebrew_expects_in_the_file(brew, name, channel, file, class_name):
    seen = brew(render_formula(sample_release(name=name)[0], channel, version_scheme=2))
    assert (f"{package_name(name, channel)}.rb", seen["class"], seen["version_scheme"]) == (
        file,
        class_name,
        2,
    )


@pytest.mark.parametrize(
    ("spdx", "licence"),
    [
        (None, None),
        ("MIT", "MIT"),
        ("MIT OR Apache-2.0 OR ISC", {"any_of": ["MIT", "Apache-2.0", "ISC"]}),
        ("Apache-2.0 WITH LLVM-exception", {"Apache-2.0": {"with": "LLVM-exception"}}),
        (
            "ISC AND (MIT OR GPL-2.0+ WITH Classpath-exception-2.0)",
            {"all_of": ["ISC", {"any_of": ["MIT", {"GPL-2.0+": {"with": "Classpath-exception-2.0"}}]}]},
        ),
        ("MIT AND LicenseRef-Acme", "cannot_represent"),
    ],
)
def test_the_licence_is_translated(brew, spdx, licence):
    assert brew(sample_release(license=spdx)[1]["hello.rb"]).get("license") == licence


@pytest.mark.parametrize("text", ["MIT OR", "()", " ", "#{exit}", "MIT ISC"])
def test_a_licence_that_is_not_spdx_is_refused(text):
    with pytest.raises(InputError, match="not an SPDX expression"):
        sample_release(license=text)


@pytest.mark.parametrize(
    ("description", "desc"),
    [
        (HOSTILE_TEXT, HOSTILE_TEXT),
        ("A small\n  tool.", "Small tool"),
        ("Word " * 30, ("Word " * 16).strip()),
        ("", None),
    ],
)
def test_the_description_stays_text_and_fits_homebrews_rules(brew, description, desc):
    assert brew(sample_release(description=description)[1]["hello.rb"]).get("desc") == desc
