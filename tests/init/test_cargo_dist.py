"""cargo-dist's config, carried over."""

import pytest

from relkit.model.targets import known_target
from tests.support.commands import run
from tests.support.needs import program
from tests.support.scaffolds import (
    HERE,
    RUST_MAIN,
    RUSTUP_HOME,
    assert_linters_find_nothing,
    config_of,
    crate,
    init,
    left_over,
    new_project,
    paths_in,
    planned,
    trial,
)

TARGETS = 'targets = ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"]\n'
FILES = {"Cargo.toml": crate("hello"), "src/main.rs": RUST_MAIN}


def imported(tmp_path, settings, files=FILES):
    root = new_project(tmp_path, files | {"dist-workspace.toml": f"[dist]\n{settings}"})
    init(root).exits(0)
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"dist-workspace.toml": "[dist]\n{}"},
        {"dist.toml": "[dist]\n{}"},
        {"Cargo.toml": crate("hello", "[workspace.metadata.dist]\n{}")},
        {"Cargo.toml": crate("hello", "[package.metadata.dist]\n{}")},
    ],
)
def test_the_old_links_stay_right_wherever_the_config_is(tmp_path, files):
    settings = f'{TARGETS}installers = ["shell", "powershell"]\ncargo-dist-version = "0.30.0"'
    root = new_project(tmp_path, FILES | {name: text.format(settings) for name, text in files.items()})
    init(root).exits(0)
    archives = {
        "hello-x86_64-unknown-linux-gnu.tar.xz",
        "hello-aarch64-apple-darwin.tar.xz",
        "hello-x86_64-pc-windows-msvc.zip",
        "source.tar.gz",
    }
    others = {"sha256.sum", "hello-installer.sh", "hello-installer.ps1", "hello.rb"}
    assert planned(root) > archives | {f"{name}.sha256" for name in archives} | others
    assert left_over(root).count("dist-manifest.json") == len(left_over(root).splitlines()) - 1 == 1


@pytest.mark.system
def test_an_archive_is_laid_out_and_built_as_cargo_dists_is(tmp_path):
    triple = known_target(HERE).triple
    tool = '[[bin]]\nname = "tool"\npath = "src/tool.rs"\nrequired-features = ["extra"]'
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["cli", "server"]\n[profile.dist]\ninherits = "release"',
        "dist.toml": f'[dist]\ntargets = ["{triple}"]\nfeatures = ["extra"]\ninclude = ["docs/man"]',
        "server/Cargo.toml": crate("server"),
        "server/src/main.rs": RUST_MAIN,
        "cli/Cargo.toml": crate("hello", f"{tool}\n[features]\nextra = []"),
        **dict.fromkeys(("cli/src/main.rs", "cli/src/tool.rs"), RUST_MAIN),
        **dict.fromkeys(
            ("README.md", "LICENSE-MIT", "UNLICENSE", "cli/CHANGELOG.md", "docs/man/a.1"), "text"
        ),
    }
    root, env = new_project(tmp_path, files), {"RUSTUP_HOME": RUSTUP_HOME, "CARGO_NET_OFFLINE": "true"}
    run(program("cargo"), "generate-lockfile", cwd=root, env=env).exits(0)
    trial(root, "--target", f"{HERE}_server", env=env)
    held = ["CHANGELOG.md", "LICENSE-MIT", "README.md", "UNLICENSE", "hello", "man/a.1", "tool"]
    assert paths_in(root / f"release/hello-{triple}.tar.xz") == [f"hello-{triple}/{name}" for name in held]
    assert "hello-1.2.0/Cargo.toml" in paths_in(root / "release/source.tar.gz")
    assert (root / f"target/{triple}/dist/hello").is_file()
    assert f"server-{triple}/server" in paths_in(root / f"release/server-{triple}.tar.xz")
    assert "server" not in (root / "release/hello.rb").read_text()
    run(
        "sh",
        "release/install.sh",
        "--from",
        "release",
        "--no-modify-path",
        "--dir",
        tmp_path / "bin",
        cwd=root,
    ).exits(0)
    assert ((tmp_path / "bin/hello").exists(), (tmp_path / "bin/server").exists()) == (True, False)


def test_its_stores_runners_and_system_packages_are_carried_over(tmp_path):
    settings = f"""{TARGETS}
installers = ["homebrew", "npm"]
tap = "acme/homebrew-tap"
npm-scope = "@acme"
publish-jobs = ["homebrew", "npm"]
unix-archive = ".tar.gz"
default-features = false
github-build-setup = "../setup.yml"
github-custom-runners = {{ aarch64-apple-darwin = {{ runner = "macos-14", host = "aarch64-apple-darwin" }} }}
[dist.dependencies]
apt = {{ libfoo-dev = "1.2-3", other = {{ targets = ["aarch64-unknown-linux-gnu"] }} }}
homebrew = {{ foo = {{ stage = ["build", "run"] }} }}
"""
    root = imported(tmp_path, settings, FILES | {".github/setup.yml": "- {run: make, env: {CC: cc}}"})
    config = config_of(root)
    assert config["channels"] == {"repository": "https://github.com/acme/homebrew-tap"}
    assert (config["packages"]["npm"], config["release"]["homebrew-depends"]) == (
        {"name": "@acme/hello"},
        ["foo"],
    )
    assert "--no-default-features" in config["build"]["command"]
    assert config["ci"]["setup"][0] == {"run": "make", "env": {"CC": "cc"}}
    linux, mac, windows = config["target"].values()
    assert (linux["runner"], mac["runner"], windows["wrap"]) == ("ubuntu-22.04", "macos-14", False)
    assert linux["setup"][0]["run"].endswith("install -y libfoo-dev=1.2-3")
    assert "+crt-static" in windows["command"][-1]
    assert "hello-aarch64-apple-darwin.tar.gz" in planned(root)
    assert_linters_find_nothing(root)


@pytest.mark.parametrize(
    ("settings", "listed"),
    [
        ('installers = ["msi"]', "installers: relkit makes no msi"),
        ('unix-archive = ".tar.zst"', "unix-archive"),
        ('checksum = "sha512"', "checksum"),
        ('install-path = "~/.hello"', "install-path"),
        ('publish-jobs = ["./crates"]', "publish-jobs"),
        ("macos-sign = true", "macos-sign: your macOS programs are unsigned"),
        ('formula = "other"', "formula"),
        ('dependencies.apt = { "a; id" = "*" }', "dependencies.apt.a; id"),
        ('features = ["other/tls"]', "features: no released package has other/tls"),
        ('include = ["{name}"]', "include"),
        ('github-build-setup = "../../../outside.yml"', "github-build-setup"),
        ("made-up = false", "made-up: relkit has no such setting"),
    ],
)
def test_what_is_not_carried_over_is_listed(tmp_path, settings, listed):
    root = imported(tmp_path, TARGETS + settings)
    assert f"dist-workspace.toml: {listed}" in left_over(root)
    assert "a; id" not in (root / ".github/workflows/release.yml").read_text()


def test_of_several_packages_the_projects_own_is_installed_and_the_others_keep_their_archives(tmp_path):
    files = {"Cargo.toml": '[workspace]\nmembers = ["*"]'}
    for name, more in (("hello", ""), ("server", ""), ("bench", "[package.metadata.dist]\ndist = false")):
        files |= {f"{name}/Cargo.toml": crate(name, more), f"{name}/src/main.rs": ""}
    root = imported(tmp_path, TARGETS, files)
    assert ("the package server" in left_over(root), "bench" in left_over(root)) == (True, False)
    assert planned(root) > {"server-x86_64-pc-windows-msvc.zip", "server-aarch64-apple-darwin.tar.xz.sha256"}
    assert "server" in config_of(root)["target"]["macos-arm64_server"]["command"]
    assert_linters_find_nothing(root)


def test_another_cpu_gets_a_cross_compiler_and_another_system_a_note(tmp_path):
    root = new_project(
        tmp_path,
        FILES
        | {"dist.toml": '[dist]\ntargets = ["armv7-unknown-linux-gnueabihf", "x86_64-unknown-freebsd"]'},
    )
    assert "Give x86_64-unknown-freebsd a linker" in init(root).exits(0).stdout
    env = config_of(root)["target"]["armv7-unknown-linux-gnueabihf"]["env"]
    assert env["CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER"] == "arm-linux-gnueabihf-gcc"
