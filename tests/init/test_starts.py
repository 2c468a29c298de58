"""The builds that init writes: they run, leave the clone clean, and give the same bytes elsewhere."""

import hashlib
import json
import shutil

import pytest

from relkit.model.targets import known_target
from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.repositories import commit, git, write_files
from tests.support.scaffolds import (
    GO_MAIN,
    HERE,
    RUSTUP_HOME,
    assert_linters_find_nothing,
    config_of,
    crate,
    drafted,
    init,
    new_project,
    output_of,
    path_with,
    trial,
)

C_MAIN = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
TRIPLE = known_target(HERE).triple
MAKEFILE = """
BIN := hello
OBJECTS = main.o \\
  # a comment
.PHONY: all
all: $(BIN) gen-docs
$(BIN): $(OBJECTS)
\t$(CC) -o $@ $^
gen-docs: main.o
\t$(CC) main.o -o gen-docs
unused: main.o
\t$(CC) -o $@ $^
"""
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(greeter C)\nadd_subdirectory(src)\n",
    "src/CMakeLists.txt": "add_executable(${PROJECT_NAME} ../main.c)\nadd_executable(unit_tests ../main.c)\n"
    "set_target_properties(greeter PROPERTIES OUTPUT_NAME hello)\n",
}
RUST_THAT_PRINTS_PATHS = {
    "Cargo.toml": crate("hello", '[dependencies]\ndep = "1"'),
    "build.rs": """fn main() {
        let code = "fn generated() -> &'static str { std::panic::Location::caller().file() }";
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/a.rs", code).unwrap()
    }""",
    "src/main.rs": """include!(concat!(env!("OUT_DIR"), "/a.rs"));
    fn main() { println!("{} {} {}", cfg!(own), dep::FILE, generated()) }""",
}
POM = """<project><parent><artifactId>other</artifactId></parent><artifactId>hello</artifactId>
<!-- <mainClass>Old</mainClass> --><properties><main>acme.Main</main></properties>
<build><mainClass>${main}</mainClass></build></project>"""


def archive_digest(root, env):
    relkit("build", "--dev", "--version", "1.2.0", "--target", HERE, cwd=root, env=env).exits(0)
    return hashlib.sha256((root / f"release/hello-{HERE}.tar.gz").read_bytes()).hexdigest()


def other_clone(root, tmp_path):
    git(tmp_path, "clone", "--quiet", "--no-tags", root, tmp_path / "it's elsewhere")
    return tmp_path / "it's elsewhere"


@pytest.mark.system
@pytest.mark.parametrize(("files", "tool"), [({"Makefile": MAKEFILE}, "make"), (CMAKE, "cmake")])
def test_a_c_program_builds(tmp_path, files, tool):
    root = new_project(tmp_path, files | {"main.c": C_MAIN})
    manifest = trial(root, env={"PATH": path_with(tool)})
    assert (manifest["assets"][0]["contents"]["binaries"], output_of(root)) == (["hello"], "hello")


@pytest.mark.parametrize(
    ("files", "binary"),
    [
        (
            {"build.zig": 'b.addExecutable(.{\n.name = "gen" });\nb.addExecutable(.{.name="hello"});'},
            "relkit-out/{target}/bin/hello{exe}",
        ),
        (
            {"configure.ac": "", "src/Makefile.am": "bin_PROGRAMS = hello\nnoinst_PROGRAMS = other"},
            "relkit-out/{target}/usr/local/bin/hello{exe}",
        ),
        ({"Makefile": "hello: hello.o util.o\n"}, "hello"),
        ({"Makefile": "build:\n\tgcc -O2 -o bin/hello *.c\n"}, "bin/hello"),
        (
            {"build.gradle": "plugins { id 'application' }", "settings.gradle": "rootProject.name = 'hello'"},
            {"from": "build/install/hello/bin/hello", "to": "bin/"},
        ),
        (
            {
                "app/build.gradle.kts": "plugins {\n  application\n}",
                "settings.gradle.kts": 'rootProject.name = "hello"',
            },
            {"from": "app/build/install/app/bin/app", "to": "bin/"},
        ),
    ],
)
def test_a_program_is_found_in_its_build_file(tmp_path, files, binary):
    config = drafted(tmp_path, files)
    assert (config["project"]["name"], config["build"]["binaries"]) == ("hello", [binary])
    assert_linters_find_nothing(tmp_path / "a project")


@pytest.mark.parametrize(
    "files",
    [{"Makefile": "docs:\n\tpandoc -o a.pdf"}, {"build.zig": ""}, {"build.gradle": "plugins { id 'java' }"}],
)
def test_with_no_program_the_command_comes_before_the_trial(tmp_path, files):
    said = init(new_project(tmp_path, files)).exits(0).stdout
    assert said.index("set targets, binaries") < said.index("relkit build --dev")


@pytest.mark.system
def test_a_maven_applications_launcher_finds_its_jars_through_a_link(tmp_path):
    source = (
        "package acme; public class Main { public static void main(String[] a) { System.out.print(a[0]); } }"
    )
    # Maven takes its plugins from a registry, so the wrapper stands in for it.
    wrapper = (
        "#!/bin/sh -e\njavac -d target/classes Main.java\njar cf target/hello-1.0.jar -C target/classes .\n"
    )
    root = new_project(tmp_path, {"pom.xml": POM, "Main.java": source, "mvnw": wrapper})
    env = {"PATH": path_with("javac")}
    trial(root, "--target", HERE, env=env)
    shutil.unpack_archive(root / f"release/hello-{HERE}.tar.gz", tmp_path / "un packed")
    (tmp_path / "link").symlink_to("un packed/bin/hello")
    assert run(tmp_path / "link", "a  b", env=env).exits(0).stdout == "a  b"
    run(program("shellcheck"), root / "relkit-launcher/hello").exits(0)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, {"go-version": "stable"}),
        ({"go.mod": "module hello\ngo 1.21\ntoolchain go1.24.2\n"}, {"go-version-file": "go.mod"}),
        ({".go-version": "1.24"}, {"go-version-file": ".go-version"}),
    ],
)
def test_go_is_not_built_with_the_minimum_version(tmp_path, files, version):
    config = drafted(tmp_path, {"go.mod": "module hello\ngo 1.21\n", "main.go": GO_MAIN} | files)
    assert version.items() < config["ci"]["setup"][0]["with"].items()


def test_a_go_release_is_named_for_its_one_real_program_and_sets_its_version(tmp_path):
    files = {
        "go.mod": "module github.com/acme/cli/v2\n",
        "internal/build/a.go": 'package build\nvar Version = "DEV"',
    }
    root = new_project(tmp_path, files | dict.fromkeys(["cmd/gh/a.go", "cmd/gen-docs/a.go"], "package main"))
    assert "suggests a helper: gen-docs" in init(root).exits(0).stdout
    config = config_of(root)
    assert config["project"]["name"] == "gh"
    assert "-s -w -X github.com/acme/cli/v2/internal/build.Version={version}" in config["build"]["command"]


def test_a_go_program_that_takes_its_version_from_git_keeps_it(tmp_path):
    files = {"go.mod": "module hello\n", "main.go": "package main\nfunc main() { debug.ReadBuildInfo() }"}
    assert "-buildvcs=false" not in drafted(tmp_path, files)["build"]["command"]


@pytest.mark.system
def test_a_go_build_is_the_same_in_another_clone(tmp_path, tmp_path_factory):
    root = new_project(tmp_path, {"go.mod": "module hello\ngo 1.22\n", "main.go": GO_MAIN})
    init(root).exits(0)
    commit(root, tag="v1.2.0")
    env = {"PATH": path_with("go"), "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache"}
    assert archive_digest(root, env) == archive_digest(other_clone(root, tmp_path), env)


@pytest.mark.system
@pytest.mark.parametrize(
    "config",
    [
        '[build]\nrustflags = ["--cfg", "own"]',
        '[build]\nrustflags = "--cfg own"',
        f'[target.{TRIPLE}]\nrustflags = "--cfg own"',
        "[target.'cfg(unix)']\nrustflags = ['--cfg', 'own']",
    ],
)
def test_a_rust_build_is_the_same_for_another_user_and_keeps_the_projects_flags(tmp_path, config):
    files = RUST_THAT_PRINTS_PATHS | {".cargo/config.toml": config}

    def user(name):
        """A CARGO_HOME that holds the one dependency."""
        home = tmp_path / name
        sources = '[source.crates-io]\nreplace-with = "own"\n[source.own]\ndirectory = '
        write_files(
            home,
            {
                "config.toml": sources + json.dumps(str(home / "crates")),
                "crates/dep/Cargo.toml": crate("dep"),
                "crates/dep/src/lib.rs": "pub const FILE: &str = file!();",
                "crates/dep/.cargo-checksum.json": '{"files": {}}',
            },
        )
        return {"RUSTUP_HOME": RUSTUP_HOME, "CARGO_NET_OFFLINE": "true", "CARGO_HOME": home}

    root, first = new_project(tmp_path, files), user("one")
    run(program("cargo"), "generate-lockfile", cwd=root, env=first).exits(0)
    init(root).exits(0)
    commit(root)
    assert archive_digest(root, first) == archive_digest(other_clone(root, tmp_path), user("O'Brien"))
    assert output_of(root).startswith("true /cargo/crates/dep/src/lib.rs ./target/")
    assert "linux-arm64-musl" in config_of(root)["build"]["targets"]
