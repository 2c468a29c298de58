"""The formula, evaluated in Ruby."""

import pytest

from relkit.render.packages import package_name, render_formula
from relkit.system.errors import InputError
from tests.support.commands import run
from tests.support.needs import CHECKOUT, program
from tests.support.sample_release import HOSTILE_TEXT, sample_release, sha256

FOUR = ["macos-arm64", "macos-x64", "linux-arm64", "linux-x64", "linux-x64-musl", "windows-x64"]


@pytest.fixture
def brew(tmp_path):
    def evaluate(formula, os="linux", cpu="intel"):
        (tmp_path / "formula.rb").write_bytes(formula)
        ruby = [program("ruby"), "--disable-gems", CHECKOUT / "tests/support/homebrew.rb"]
        return run(*ruby, "./formula.rb", os, cpu, cwd=tmp_path).exits(0).json

    return evaluate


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


def test_each_platform_installs_and_tests_its_own_files(brew):
    targets = {"macos-arm64": {}, "linux-x64": {"binaries": ["hello", "hellod"], "extras": True}}
    formula = sample_release(targets=targets)[1]["hello.rb"]
    assert brew(formula, "macos", "arm")["installed"] == {"hello": "bin/hello"}
    seen = brew(formula)
    assert seen["tested"] == [["bin/hello", True], ["bin/hellod", True]]
    assert seen["installed"] == {
        "hello": "bin/hello",
        "hellod": "bin/hellod",
        "man/hello.1": "man/man1/hello.1",
        "completions/hello.bash": "bash_completion/hello",
        "completions/_hello": "zsh_completion/_hello",
        "completions/hello.fish": "fish_completion/hello.fish",
        "completions/hello.ps1": "pwsh_completion/_hello.ps1",
    }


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
