import pytest

from relkit.model.targets import known_target
from tests.support.projects import make_project


@pytest.mark.parametrize(
    ("name", "triple", "go"),
    [
        ("linux-armv6", "arm-unknown-linux-gnueabihf", "linux/arm/v6"),
        ("linux-armv7", "armv7-unknown-linux-gnueabihf", "linux/arm"),
        ("linux-armv5", "armv5te-unknown-linux-gnueabi", "linux_arm_5"),
        ("linux-ppc64le", "powerpc64le-unknown-linux-gnu", "linux/ppc64le"),
        ("linux-s390x", "s390x-unknown-linux-gnu", "linux/s390x"),
        ("linux-loongarch64", "loongarch64-unknown-linux-gnu", "linux/loong64"),
        ("linux-mips64el", "mips64el-unknown-linux-gnuabi64", "linux/mips64le"),
        ("netbsd-x64", "x86_64-unknown-netbsd", "netbsd/amd64"),
        ("openbsd-arm64", "aarch64-unknown-openbsd", "openbsd/arm64"),
        ("freebsd-armv6", "armv6-unknown-freebsd", "freebsd_armv6"),
        ("android-arm64", "aarch64-linux-android", "android/arm64"),
        ("illumos-x64", "x86_64-unknown-illumos", "illumos/amd64"),
        ("macos-universal", "universal-apple-darwin", "darwin_all"),
    ],
)
def test_rusts_and_gos_names_are_known(name, triple, go):
    assert known_target(name) == known_target(triple) == known_target(go)
    assert (known_target(go).name, known_target(go).triple) == (name, triple)


def archives(folder, targets, **tables):
    project = make_project(folder, build={"targets": targets}, **tables)
    files = project.relkit("plan", "--format", "json").exits(0).json["files"]
    return {file["name"] for file in files if file["kind"] == "archive"}


def test_windows_gnu_gets_its_own_name_only_beside_msvc(tmp_path):
    gnu, msvc = "x86_64-pc-windows-gnu", "x86_64-pc-windows-msvc"
    assert archives(tmp_path / "alone", [gnu], **{"target.windows-x64": {}}) == {"hello-windows-x64.zip"}
    both = archives(tmp_path / "both", [gnu, msvc], **{f"target.{gnu}": {"format": "tar.gz"}})
    assert both == {"hello-windows-x64-gnu.tar.gz", "hello-windows-x64.zip"}


def test_a_target_that_the_config_defines_keeps_its_name(tmp_path):
    triple = "s390x-unknown-linux-gnu"
    table = {f"target.{triple}": {"os": "linux", "arch": "s390x"}}
    assert archives(tmp_path, [triple], **table) == {f"hello-{triple}.tar.gz"}
