"""dpkg and rpm install into a scratch root, never into this machine's own."""

import gzip
import re

import pytest

from tests.packages.projects import (
    DOCUMENTED,
    DOCUMENTS,
    LICENCE,
    assets,
    compile_c,
    file_of,
    packaged_project,
)
from tests.support import binaries, needs
from tests.support.commands import run


class Dpkg:
    kind = "deb"

    def __init__(self, root):
        self.root = root
        (root / "var/lib/dpkg").mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()

    def call(self, *arguments):
        scratch = [f"--root={self.root}", f"--log={self.root}/log", "--force-not-root", "--force-bad-path"]
        # Images of Debian tell dpkg to leave out documents.
        options = ["--force-script-chrootless", "--force-confold", "--path-include=*"]
        return run(needs.program("dpkg"), *scratch, *options, *arguments)

    def install(self, file):
        return self.call("--refuse-downgrade", "--install", file)

    def remove(self):
        return self.call("--purge", "hello")

    def version(self):
        return re.search("^Version: (.*)", self.call("--status", "hello").stdout, re.MULTILINE)[1]


class Rpm:
    kind = "rpm"

    def __init__(self, root):
        self.root = root

    def call(self, *arguments):
        return run(needs.program("rpm"), "--root", self.root, "--dbpath", "/var/lib/rpm", *arguments)

    def install(self, file):
        return self.call("--upgrade", file)

    def remove(self):
        return self.call("--erase", "hello")

    def version(self):
        return self.call("--query", "--queryformat", "%{VERSION}", "hello").stdout


@pytest.fixture(params=[Dpkg, Rpm])
def manager(request, tmp_path):
    (tmp_path / "root").mkdir()
    return request.param(tmp_path / "root")


def deb_field(file, name):
    return run(needs.program("dpkg-deb"), "--field", file, name).exits(0).stdout.strip()


def rpm_query(file, *options):
    return run(needs.program("rpm"), "--query", "--package", *options, file).exits(0).stdout


def test_a_package_installs_upgrades_from_a_prerelease_and_is_removed(manager, compiled, tmp_path):
    contents = [
        {"from": "hello.toml", "to": "/etc/hello/hello.toml", "mode": "640"},
        {"from": "units", "to": "/usr/lib/systemd/system"},
    ]
    files = {"hello.toml": "greeting = 1\n", "units/hello.service": "[Unit]\n"}
    packages = {manager.kind: {"contents": contents}}
    project = packaged_project(
        tmp_path, {"linux-x64": compiled["static"]}, packages, files=files, build=DOCUMENTED, tag=None
    )
    project.build("--version", "1.2.0-rc.1")
    prerelease = file_of(project, manager.kind)
    assert "~" not in prerelease.name
    prerelease = prerelease.rename(tmp_path / prerelease.name)
    manager.install(prerelease).exits(0)
    root, share = manager.root, manager.root / "usr/share"
    assert run(root / "usr/bin/hello", "a").stdout == "static [a]\n"
    assert gzip.decompress((share / "man/man1/hello.1.gz").read_bytes()).decode() == DOCUMENTS["hello.1"]
    assert (share / "bash-completion/completions/hello").read_text() == DOCUMENTS["hello.bash"]
    assert (share / "fish/vendor_completions.d/hello.fish").is_file()
    zsh, licence = {
        "deb": ("vendor-completions", "doc/hello/copyright"),
        "rpm": ("site-functions", "licenses/hello/LICENSE"),
    }[manager.kind]
    assert (share / "zsh" / zsh / "_hello").is_file()
    assert LICENCE in (share / licence).read_text()
    assert (root / "usr/lib/systemd/system/hello.service").is_file()
    settings = root / "etc/hello/hello.toml"
    assert settings.stat().st_mode & 0o777 == 0o640
    assert manager.call("--verify", "hello").exits(0).stdout == ""

    settings.write_text("greeting = 'mine'\n")
    (project.root / "hello.toml").write_text("greeting = 2\n")
    project.build("--version", "1.2.0")
    manager.install(file_of(project, manager.kind)).exits(0)
    assert manager.version() == "1.2.0"
    assert settings.read_text() == "greeting = 'mine'\n"
    manager.install(prerelease)
    assert manager.version() == "1.2.0"

    manager.remove().exits(0)
    assert [path for path in root.glob("usr/**/*") if not path.is_dir()] == []


def test_data_lies_beside_the_real_program(manager, with_data):
    manager.install(file_of(with_data, manager.kind)).exits(0)
    for path in ("runtime/alias.txt", "runtime/current/greeting.txt"):
        assert run(manager.root / "usr/bin/hello", "data", path).stdout == "from data\n"
    runtime = manager.root / "usr/lib/hello/runtime"
    assert (runtime / "alias.txt").is_symlink()
    assert (runtime / "deep" / f"{'long' * 30} é.txt").read_text() == "long\n"
    assert manager.call("--verify", "hello").exits(0).stdout == ""
    manager.remove().exits(0)
    assert not (manager.root / "usr/lib/hello").exists()


def test_a_script_with_data_is_started_by_its_real_path(manager, tmp_path):
    programs, build = {"linux-x64": b"#!/bin/sh\n"}, {"data": ["LICENSE"]}
    project = packaged_project(tmp_path, programs, {manager.kind: {}}, build=build)
    project.build()
    manager.install(file_of(project, manager.kind)).exits(0)
    assert (manager.root / "usr/bin/hello").read_text() == "#!/bin/sh\nexec '/usr/lib/hello/hello' \"$@\"\n"


def test_a_package_is_refused_where_its_c_library_is_missing(manager, released):
    outcome = manager.install(file_of(released, manager.kind))
    assert outcome.code != 0
    assert re.search(r"(libc6 \(|glibc )>= 2\.\d+", outcome.output)


def test_dependencies_come_from_the_binary(released):
    glibc = next(asset["glibc"] for asset in assets(released, "deb") if asset["target"] == "linux-x64")
    assert deb_field(file_of(released, "deb"), "Depends") == f"libc6 (>= {glibc})"
    assert f"libc.so.6(GLIBC_{glibc})(64bit)" in rpm_query(file_of(released, "rpm"), "--requires").split()
    assert deb_field(file_of(released, "deb", "linux-x64-musl"), "Depends") == ""
    assert "libc" not in rpm_query(file_of(released, "rpm", "linux-x64-musl"), "--requires")


def test_a_second_build_for_one_cpu_stands_in_for_the_first(released):
    deb, rpm = (file_of(released, kind, "linux-x64-musl") for kind in ("deb", "rpm"))
    assert (deb.name, rpm.name) == ("hello-musl_1.0.0_amd64.deb", "hello-musl-1.0.0-1.x86_64.rpm")
    assert (deb_field(deb, "Provides"), deb_field(deb, "Conflicts")) == ("hello (= 1.0.0)", "hello")
    assert "hello = 1.0.0-1" in rpm_query(rpm, "--provides").splitlines()
    assert rpm_query(rpm, "--conflicts") == "hello\n"


def test_a_library_of_no_known_package_must_be_declared(tmp_path):
    compile_c(tmp_path / "libodd.so", "int odd(void) { return 0; }", "-shared")
    program = compile_c(
        tmp_path / "a", "int odd(void); int main() { return odd(); }", f"-L{tmp_path}", "-lodd"
    )
    project = packaged_project(tmp_path / "bare", {"linux-x64": program}, {"deb": {}})
    assert "needs libodd.so" in project.relkit("build", "--key", project.key).exits(2).stderr
    project = packaged_project(tmp_path, {"linux-x64": program}, {"deb": {"depends": ["libodd1"]}, "rpm": {}})
    project.build()
    assert deb_field(file_of(project, "deb"), "Depends").endswith(", libodd1")
    assert "libodd.so()(64bit)" in rpm_query(file_of(project, "rpm"), "--requires")


def test_rpm_checks_the_digests_and_finds_no_shared_folder(with_data, tmp_path):
    file = file_of(with_data, "rpm")
    checked = run(needs.program("rpm"), "--checksig", "--verbose", file).exits(0).stdout
    assert "Header SHA256 digest: OK" in checked
    assert "Payload SHA256 digest: OK" in checked
    listing = rpm_query(file, "--queryformat", "[%{FILEMODES:perms} %{FILENAMES}\n]").splitlines()
    folders = [line.split()[1] for line in listing if line.startswith("d")]
    assert folders == [
        "/usr/lib/hello",
        "/usr/lib/hello/runtime",
        "/usr/lib/hello/runtime/deep",
        "/usr/share/licenses/hello",
    ]


def test_relations_scripts_and_a_projects_text_arrive_as_they_are(tmp_path):
    description = "100% %{name} %(id) ${shlibs:Depends} é\nDepends: evil"
    script = '#!/bin/sh -e\necho "%{name} $1" > "$DPKG_ROOT/ran"\n'
    scripts = {"scripts": {"postinstall": "after.sh"}, "file-name": "{name}-{target}-{packagearch}"}
    packages = {
        "deb": {"recommends": ["git (>= 1:2.30) | hg"], "conflicts": ["hi (<< 2)"], **scripts},
        "rpm": {"depends": ["git >= 2.30", "(curl or wget)"], "replaces": ["hi < 2"], **scripts},
    }
    project = packaged_project(
        tmp_path,
        {"linux-x64": None},
        packages,
        files={"after.sh": script},
        project={"description": description},
    )
    project.build()
    deb, rpm = project.release / "hello-linux-x64-amd64.deb", project.release / "hello-linux-x64-x86_64.rpm"
    one_line = description.replace("\n", " ")
    assert deb_field(deb, "Description").splitlines()[0] == one_line
    assert deb_field(deb, "Depends") == ""
    assert deb_field(deb, "Recommends") == "git (>= 1:2.30) | hg"
    assert deb_field(deb, "Conflicts") == "hi (<< 2)"
    Dpkg(tmp_path / "root").install(deb).exits(0)
    assert (tmp_path / "root/ran").read_text() == "%{name} configure\n"

    assert rpm_query(rpm, "--queryformat", "%{SUMMARY}") == one_line
    assert rpm_query(rpm, "--queryformat", "[%{POSTINPROG} ]%{POSTIN}") == f"/bin/sh -e {script}"
    assert {"git >= 2.30", "(curl or wget)", "/bin/sh"} <= set(rpm_query(rpm, "--requires").splitlines())
    assert rpm_query(rpm, "--obsoletes") == "hi < 2\n"


def test_rpm_runs_an_install_script(compiled, tmp_path):
    # The scratch root has no shell, so the package's own program is the interpreter.
    packages, files = {"rpm": {"scripts": {"postinstall": "after"}}}, {"after": "#!/usr/bin/hello first\n"}
    project = packaged_project(tmp_path, {"linux-x64": compiled["static"]}, packages, files=files)
    project.build()
    output = Rpm(tmp_path / "root").install(file_of(project, "rpm")).exits(0).stdout
    assert re.fullmatch(r"static \[first\] \[/\S+\] \[1\]\n", output)


@pytest.mark.system
def test_dnf_installs_and_removes(with_data, tmp_path):
    (tmp_path / "dnf.conf").write_text(f"[main]\nreposdir={tmp_path}\nplugins=0\n")
    dnf = [needs.program("dnf"), "--assumeyes", "--releasever=1", f"--config={tmp_path / 'dnf.conf'}"]
    dnf.append(f"--installroot={tmp_path / 'root'}")
    hello = tmp_path / "root/usr/bin/hello"
    run(*dnf, "install", file_of(with_data, "rpm")).exits(0)
    assert run(hello, "data", "runtime/alias.txt").stdout == "from data\n"
    run(*dnf, "remove", "hello").exits(0)
    assert not hello.is_symlink()


@pytest.mark.parametrize("script", ["echo\n", "#!/bin/sh\r\necho\r\n", "\ufeff#!/bin/sh\n", ""])
def test_an_install_script_that_would_not_run_is_refused(tmp_path, script):
    packages = {"deb": {"scripts": {"preremove": "before.sh"}}}
    project = packaged_project(tmp_path, {"linux-x64": None}, packages, files={"before.sh": script})
    assert "before.sh would not run" in project.relkit("build", "--key", project.key).exits(1).stderr


@pytest.mark.parametrize("path", ["/usr/bin/hello", "/usr/bin", "/usr/bin/hello/more"])
def test_a_further_file_cannot_take_the_place_of_another(tmp_path, path):
    packages = {"rpm": {"contents": [{"from": "LICENSE", "to": path}]}}
    project = packaged_project(tmp_path, {"linux-x64": None}, packages)
    assert "twice" in project.relkit("build", "--key", project.key).exits(2).stderr


def test_a_further_file_wins_over_a_document_and_a_target_has_its_own_file_name(tmp_path):
    contents = [{"from": "README.md", "to": "/usr/share/doc/hello/copyright"}]
    packages = {"deb": {"contents": contents, "file-names": {"linux/amd64": "old_{version}.deb"}}}
    project = packaged_project(tmp_path, dict.fromkeys(["linux-x64", "linux-arm64"]), packages)
    project.build()
    assert (project.release / "hello_1.0.0_arm64.deb").exists()
    Dpkg(tmp_path / "root").install(project.release / "old_1.0.0.deb").exits(0)
    assert (tmp_path / "root/usr/share/doc/hello/copyright").read_text() == DOCUMENTS["README.md"]


def test_each_linux_target_gets_its_architecture(tmp_path):
    programs = {f"linux-{arch}": binaries.elf(arch) for arch in ("arm64", "x86", "armv7", "riscv64")}
    project = packaged_project(tmp_path, programs | {"macos-arm64": None}, {"deb": {}, "rpm": {}})
    project.build()
    debs = {deb_field(file, "Architecture") for file in project.release.glob("*.deb")}
    rpms = {rpm_query(file, "--queryformat", "%{ARCH}") for file in project.release.glob("*.rpm")}
    assert debs == {"arm64", "i386", "armhf", "riscv64"}
    assert rpms == {"aarch64", "i686", "armv7hl", "riscv64"}


@pytest.mark.system
def test_lintian_reports_no_error(released, with_data, compiled, tmp_path):
    apache = "Apache License\nVersion 2.0, January 2004\n"
    apache += "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION\n"
    other = packaged_project(
        tmp_path,
        {"linux-x64": compiled["dynamic"]},
        {"deb": {"contents": [{"from": "README.md", "to": "/etc/hello.conf"}]}},
        files={"LICENSE": apache},
        project={"license": "Apache-2.0"},
        build={"data": ["out/{target}/libodd.so.1"]},
        tag="v2.0.0-rc.1",
    )
    library = '#include <stdio.h>\nvoid odd(void) { puts(""); }'
    compile_c(other.root / "out/linux-x64/libodd.so.1", library, "-shared", "-Wl,-soname,libodd.so.1")
    other.build()
    debs = [file_of(project, "deb") for project in (released, with_data, other)]
    run(
        needs.program("lintian"), "--fail-on", "error", *debs, file_of(released, "deb", "linux-x64-musl")
    ).exits(0)
