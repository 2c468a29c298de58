import json
import os
import pwd
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from relkit.system.files import config_folder
from tests.support.commands import RELKIT, relkit, run
from tests.support.needs import CHECKOUT, program
from tests.support.repositories import commit, git, write_files


def example(name, folder):
    shutil.copytree(
        CHECKOUT / "examples" / name, folder, ignore=shutil.ignore_patterns("out", "target", "release*")
    )
    commit(folder)
    return folder


def go_environment():
    return {
        "PATH": os.pathsep.join([str(Path(program("go")).parent), os.environ["PATH"]]),
        # Six standard libraries take minutes to compile, so they are kept between runs.
        "GOCACHE": CHECKOUT / ".tools" / "go-cache",
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
    }


def test_the_go_example_is_cross_compiled_verified_and_installed(tmp_path):
    project, env = example("go-cli", tmp_path / "go-cli"), go_environment()
    relkit("build", "--dev", cwd=project, env=env).exits(0)
    relkit("verify", "release", "--dev", cwd=project).exits(0)
    assets = json.loads((project / "release/release.json").read_text())["assets"]
    assert [asset["libc"] for asset in assets] == ["static", "static", None, None, None, None]
    assert {asset["compiler"] for asset in assets} == {run(program("go"), "env", "GOVERSION").stdout.strip()}
    sbom = (project / "release/wordfreq.cdx.json").read_text()
    assert f"stdlib@v{assets[0]['compiler'].removeprefix('go')}" in sbom

    install = ["sh", "release/install.sh", "--from", "release", "--dir", tmp_path / "bin", "--no-modify-path"]
    run(*install, cwd=project).exits(0)
    assert run(tmp_path / "bin/wordfreq", "-version").stdout == "wordfreq 1.0.0\n"
    assert run(tmp_path / "bin/wordfreq", "-top", "2", stdin="To be, or not to be").stdout == "2 be\n2 to\n"

    config = project / "relkit.toml"
    config.write_text(config.read_text().replace('GOARCH = "{goarch}"', 'GOARCH = "amd64"'))
    for target in ("linux-arm64", "macos-arm64", "windows-arm64"):
        outcome = relkit("pack", "--target", target, cwd=project, env=env).exits(1)
        assert f"built for {target.replace('arm64', 'x64')}, not for {target}" in outcome.stderr


def assert_reproduces_elsewhere(project, env, other_env, *targets):
    """Build in one place; then rebuild from another clone, with another home, user name, zone and umask."""
    relkit("build", "--dev", *targets, cwd=project, env=env).exits(0)
    clone, home = project.parent / "another clöne", project.parent / "another home"
    git(project.parent, "clone", "--quiet", project, clone)
    git(clone, "tag", "v9.9.9")
    home.mkdir()
    stranger = {"HOME": home, "USER": "other", "TZ": "Asia/Tokyo", "RELKIT_CONFIG_DIR": config_folder()}
    reproduce = [*RELKIT, "reproduce", project / "release", "--dev", "--format", "json", *targets]
    report = run("sh", "-c", 'umask 077 && exec "$@"', "sh", *reproduce, cwd=clone, env=other_env | stranger)
    results = report.exits(0).json["results"]
    assert {result["status"] for result in results} == {"pass"}
    return {result["subject"] for result in results}


@pytest.mark.system
def test_the_go_example_reproduces(tmp_path):
    project, env = example("go-cli", tmp_path / "go-cli"), go_environment()
    assert {"wordfreq-windows-arm64.zip", "SHA256SUMS"} <= assert_reproduces_elsewhere(project, env, env)


@pytest.mark.system
def test_the_rust_example_reproduces(tmp_path):
    # rustup finds its toolchains from the home folder, which tests replace.
    real_home = {"HOME": pwd.getpwuid(os.getuid()).pw_dir}
    toolchain = run(program("rustc"), "--print", "sysroot", env=real_home).exits(0).stdout.strip()
    path = {"PATH": os.pathsep.join([f"{toolchain}/bin", os.environ["PATH"]])}
    env, other_env = (path | {"CARGO_HOME": tmp_path / name} for name in ("cargo", "other cargo"))
    assert "SHA256SUMS" in assert_reproduces_elsewhere(example("rust-cli", tmp_path / "rust"), env, other_env)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_relkit_works_when_installed_outside_the_checkout(tmp_path, way):
    source = tmp_path / "source"
    listed = git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    write_files(
        source, {name: (CHECKOUT / name).read_bytes() for name in listed if (CHECKOUT / name).is_file()}
    )
    head = commit(source)

    # The dependencies are lent by this environment, since tests reach no index. Its .pth files are not.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv").exits(0)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    pip = [tmp_path / "venv/bin/python", "-m", "pip", "--isolated"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    if way == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source).exits(0)
    what = next(tmp_path.glob("*.whl")) if way == "wheel" else f"git+{source.as_uri()}@{head}"
    run(*pip, "install", *offline, "--ignore-installed", what).exits(0)
    shutil.rmtree(source)

    project = example("hello", tmp_path / "hello")
    where = run(tmp_path / "venv/bin/python", "-c", "import relkit; print(relkit.__file__)", cwd=project)
    assert where.stdout.startswith(str(tmp_path / "venv"))
    run(tmp_path / "venv/bin/relkit", "build", cwd=project).exits(0)
    run(tmp_path / "venv/bin/relkit", "verify", "release", "--dev", cwd=project).exits(0)
    assert (project / "release/install.sh").exists()
