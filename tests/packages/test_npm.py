import json
import os
import pty
import shutil
import signal
import subprocess
import tarfile

import pytest

from tests.packages.projects import ALL_FORMATS, LICENCE, assets, file_of, packaged_project
from tests.support import needs
from tests.support.commands import run

NPM = {"npm": ALL_FORMATS["npm"]}


def package_json(file):
    with tarfile.open(file) as archive:
        return json.load(archive.extractfile("package/package.json"))


def unpack(project, folder, *targets):
    """Lay the main package and these platforms' out as a package manager does, and return the launcher."""
    for asset in assets(project, "npm"):
        if asset["target"] in (None, *targets):
            (folder / "node_modules/@acme").mkdir(parents=True, exist_ok=True)
            shutil.unpack_archive(project.release / asset["name"], folder)
            (folder / "package").rename(folder / "node_modules" / asset["package"]["name"])
    return [needs.program("node"), folder / "node_modules/@acme/hello/bin/hello.js"]


@pytest.fixture(scope="module")
def launcher(released, tmp_path_factory):
    return unpack(released, tmp_path_factory.mktemp("npm"), "linux-x64", "linux-x64-musl")


def test_the_main_package_names_each_platforms_and_runs_no_script(released):
    main = package_json(file_of(released, "npm", None))
    targets = ["linux-arm64", "linux-x64", "linux-x64-musl", "macos-arm64", "windows-x64"]
    assert main["optionalDependencies"] == {f"@acme/hello-{target}": "1.0.0" for target in targets}
    assert main["man"] == ["share/man/man1/hello.1.gz"]
    assert "scripts" not in main
    platforms = [package_json(file_of(released, "npm", target)) for target in targets]
    assert [(fields["os"], fields["cpu"], fields.get("libc")) for fields in platforms] == [
        (["linux"], ["arm64"], None),
        (["linux"], ["x64"], ["glibc"]),
        (["linux"], ["x64"], None),
        (["darwin"], ["arm64"], None),
        (["win32"], ["x64"], None),
    ]


@pytest.mark.system
def test_npm_installs_a_program_that_finds_its_data(with_data, tmp_path):
    files = [file_of(with_data, "npm", target) for target in (None, "linux-x64")]
    (tmp_path / "package.json").write_text("{}")
    options = ["--offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    run(needs.program("npm"), "install", *options, *files, cwd=tmp_path).exits(0)
    for path in ("runtime/alias.txt", "runtime/current/greeting.txt"):
        assert run(tmp_path / "node_modules/.bin/hello", "data", path).stdout == "from data\n"
    assert (tmp_path / "node_modules/@acme/hello/LICENSE").read_text() == LICENCE


def test_the_launcher_passes_on_arguments_streams_and_the_exit_code(launcher):
    words = ["--version", "a b", "", "$HOME", "é"]
    assert run(*launcher, *words).exits(0).stdout == "dynamic [--version] [a b] [] [$HOME] [é]\n"
    copied = run(*launcher, "cat", stdin="line\n" * 50_000).exits(0)
    assert (copied.stdout, copied.stderr) == ("line\n" * 50_000, "done\n")
    run(*launcher, "exit", 201).exits(201)


@pytest.mark.parametrize("number", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_the_launcher_passes_on_a_signal(launcher, number):
    number = int(signal.Signals[number])
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*launcher, "wait", str(number)], text=True, **streams) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert (process.stdout.read(), process.wait()) == (f"signal {number}\n", 42)


def test_the_launcher_does_not_repeat_a_terminals_interrupt(launcher):
    ours, theirs = pty.openpty()
    command = [*launcher, "wait", str(int(signal.SIGTERM))]
    with subprocess.Popen(command, text=True, stdin=theirs, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 42
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("number", ["SIGTERM", "SIGINT", "SIGPIPE", "SIGKILL", "SIGUSR1"])
def test_the_launcher_dies_as_the_program_did(launcher, number):
    number = int(signal.Signals[number])
    assert run(*launcher, "raise", number).exits(-number).stderr == ""


@pytest.mark.parametrize("header", ["{}", '{glibcVersionRuntime: "2.1"}'])
def test_musl_and_an_old_glibc_get_the_static_build(launcher, tmp_path, header):
    (tmp_path / "other.js").write_text(f"process.report.getReport = () => ({{header: {header}}});")
    node, script = launcher
    assert run(node, "--require", tmp_path / "other.js", script).stdout == "static\n"


def test_the_launcher_explains_a_platform_with_no_build(launcher, tmp_path):
    (tmp_path / "other.js").write_text('Object.defineProperty(process, "arch", {value: "s390x"});')
    node, script = launcher
    message = run(node, "--require", tmp_path / "other.js", script).exits(126).stderr
    assert "hello: there is no build for linux-s390x" in message
    assert "windows-x64" in message


def test_the_launcher_explains_a_missing_package(released, tmp_path):
    message = run(*unpack(released, tmp_path)).exits(127).stderr
    assert "@acme/hello-linux-x64@1.0.0" in message
    assert "--omit=optional" in message


def test_the_launcher_runs_no_other_version(released, tmp_path):
    launcher = unpack(released, tmp_path, "linux-x64")
    (tmp_path / "node_modules/@acme/hello-linux-x64/package.json").write_text('{"version": "0.9.0"}')
    run(*launcher).exits(127)


def test_a_windows_script_is_refused(tmp_path):
    files, build = {"hello.cmd": "@echo hello\n"}, {"binaries": ["hello.cmd"]}
    project = packaged_project(tmp_path, {"windows-x64": None}, NPM, files=files, build=build)
    assert "cannot start hello.cmd" in project.relkit("build", "--key", project.key).exits(2).stderr


def test_a_version_that_npm_cannot_order_is_refused_before_the_build(tmp_path):
    project = packaged_project(tmp_path, {"linux-x64": None}, NPM, tag="v1.2.3.4")
    assert "npm has no version" in project.relkit("pack").exits(2).stderr
    assert not project.packs.exists()
