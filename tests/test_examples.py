import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.commands import relkit, run
from tests.support.needs import CHECKOUT, program
from tests.support.repositories import commit, git, write_files


def example(name, folder):
    shutil.copytree(CHECKOUT / "examples" / name, folder, ignore=shutil.ignore_patterns("out", "release*"))
    commit(folder)
    return folder


def test_the_go_example_is_cross_compiled_verified_and_installed(tmp_path):
    project = example("go-cli", tmp_path / "go-cli")
    env = {
        "PATH": os.pathsep.join([str(Path(program("go")).parent), os.environ["PATH"]]),
        # Six standard libraries take minutes to compile, so they are kept between runs.
        "GOCACHE": CHECKOUT / ".tools" / "go-cache",
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
    }
    relkit("build", "--dev", cwd=project, env=env).exits(0)
    relkit("verify", "release", "--dev", cwd=project).exits(0)
    assets = json.loads((project / "release/release.json").read_text())["assets"]
    assert [asset["libc"] for asset in assets] == ["static", "static", None, None, None, None]
    assert {asset["compiler"] for asset in assets} == {run(program("go"), "env", "GOVERSION").stdout.strip()}

    install = ["sh", "release/install.sh", "--from", "release", "--dir", tmp_path / "bin", "--no-modify-path"]
    run(*install, cwd=project).exits(0)
    assert run(tmp_path / "bin/wordfreq", "-version").stdout == "wordfreq 1.0.0\n"
    assert run(tmp_path / "bin/wordfreq", "-top", "2", stdin="To be, or not to be").stdout == "2 be\n2 to\n"

    config = project / "relkit.toml"
    config.write_text(config.read_text().replace('GOARCH = "{goarch}"', 'GOARCH = "amd64"'))
    for target in ("linux-arm64", "macos-arm64", "windows-arm64"):
        outcome = relkit("pack", "--target", target, cwd=project, env=env).exits(1)
        assert f"built for {target.replace('arm64', 'x64')}, not for {target}" in outcome.stderr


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
