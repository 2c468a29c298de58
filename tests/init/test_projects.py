"""What `init` makes of each kind of project, and that it builds."""

import json
import os
import re
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.init.projects import detect_project
from relkit.system.errors import UsageError
from tests.support.commands import relkit, run
from tests.support.needs import CHECKOUT, program
from tests.support.projects import to_toml
from tests.support.repositories import write_files
from tests.support.scaffolds import (
    GO_MAIN,
    HERE,
    RUST_MAIN,
    RUSTUP_HOME,
    assert_linters_find_nothing,
    config_of,
    crate,
    drafted,
    init,
    new_project,
    output_of,
    trial,
)

MIT = (CHECKOUT / "LICENSE").read_text()
SCRIPT = "#!/bin/sh\necho hello\n"
PYPROJECT = """[project]
name = "hello-cli"
version = "1.2.0"
description = "Print a greeting"
requires-python = ">=3.9,<3.13"
classifiers = ["License :: OSI Approved :: MIT License"]
scripts = { hello = "hello.cli:main" }
"""


def test_a_rust_workspace_builds(tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n'
        '[workspace.package]\nversion = "1.2.0"\nlicense = "MIT/Apache-2.0"\n',
        "crates/cli/Cargo.toml": '[package]\nname = "hello"\nversion.workspace = true\n'
        "license.workspace = true\n",
        "crates/cli/src/main.rs": RUST_MAIN,
        "crates/xtask/Cargo.toml": crate("xtask", "publish = false"),
        "crates/xtask/src/main.rs": RUST_MAIN,
        "package.json": '{"private": true}',
    }
    root, env = new_project(tmp_path, files), {"RUSTUP_HOME": RUSTUP_HOME, "CARGO_NET_OFFLINE": "true"}
    run(program("cargo"), "generate-lockfile", cwd=root, env=env).exits(0)
    manifest = trial(root, env=env)
    assert (manifest["version"], manifest["license"], output_of(root)) == (
        "1.2.0",
        "MIT OR Apache-2.0",
        "hello",
    )
    assert "--locked" in config_of(root)["build"]["command"]
    assert "audit" not in config_of(root)["ci"]


def test_rust_programs_are_found_as_cargo_finds_them(tmp_path):
    more = """[features]
default = ["usual"]
usual = ["cli"]
cli = []
[[bin]]
name = "rg"
path = "src/main.rs"
required-features = ["cli"]
[[bin]]
name = "extra"
required-features = ["rare"]
"""
    sources = dict.fromkeys(["src/main.rs", "src/bin/a.rs", "src/bin/b/main.rs", "src/bin/extra.rs"], "")
    lock = 'version = 4\n[[package]]\nname = "openssl-sys"\nversion = "0.9.0"\n'
    build = drafted(tmp_path, sources | {"Cargo.toml": crate("ripgrep", more), "Cargo.lock": lock})["build"]
    assert build["binaries"] == [f"target/{{triple}}/release/{name}{{exe}}" for name in ("a", "b", "rg")]
    assert "linux-x64-musl" not in build["targets"]


def test_a_workspace_with_several_programs_is_set_up_member_by_member(tmp_path):
    files = {"Cargo.toml": '[workspace]\nmembers = ["one", "two"]\n'}
    for name in ("one", "two"):
        files |= {f"{name}/Cargo.toml": crate(name), f"{name}/src/main.rs": ""}
    root = new_project(tmp_path, files)
    assert "relkit -C one init" in init(root).exits(2).stderr
    init(root / "two").exits(0)
    assert config_of(root / "two")["build"]["binaries"] == ["../target/{triple}/release/two{exe}"]


def test_a_go_module_builds(tmp_path):
    files = {
        "go.mod": "module github.com/acme/hello/v2\n\ngo 1.22\n",
        "main.go": GO_MAIN,
        "cmd/helper/main.go": GO_MAIN,
        "cmd/nested/go.mod": "module nested\n",
        "cmd/nested/main.go": GO_MAIN,
        "examples/demo/main.go": GO_MAIN,
        "cmd/generator/main.go": f"//go:build ignore\n\n{GO_MAIN}",
        "cmd/gen-docs/main.go": GO_MAIN,
        "LICENSE": MIT,
    }
    root = new_project(tmp_path, files, origin=None)
    path = os.pathsep.join([os.environ["PATH"], str(Path(program("go")).parent)])
    manifest = trial(root, "--target", HERE, env={"PATH": path})
    assert (manifest["repository"], manifest["license"]) == ("https://github.com/acme/hello", "MIT")
    assert manifest["assets"][0]["contents"]["binaries"] == ["hello", "helper"]
    assert output_of(root) == output_of(root, "helper") == "0.1.0"


def test_a_node_library_builds(tmp_path):
    package = {
        "name": "@acme/hello",
        "version": "1.2.0",
        "repository": "github:acme/hello",
        "scripts": {"build": "mkdir out && echo built > out/index.js"},
    }
    root = new_project(tmp_path, {"package.json": json.dumps(package)}, origin=None)
    program("npm")
    offline = {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    # Only the project knows what its own `npm run build` writes.
    manifest = trial(root, env=offline, untracked="?? out/")
    assert [asset["name"] for asset in manifest["assets"]] == ["acme-hello-1.2.0.tgz"]
    with tarfile.open(root / "release/acme-hello-1.2.0.tgz") as archive:
        assert "package/out/index.js" in archive.getnames()


def test_an_npmignore_takes_the_place_of_gitignore_so_it_gets_a_step(tmp_path):
    write_files(tmp_path, {"package.json": '{"name": "hello", "version": "1.2.0"}', ".npmignore": ""})
    assert "/release.pack/ to .npmignore" in detect_project(tmp_path).notes[0]


def test_a_node_program_gets_binaries_beside_its_tarball(tmp_path):
    package = {"name": "hello", "version": "1.2.0", "bin": {"hello": "it's $(here).js"}}
    root = new_project(tmp_path, {"package.json": json.dumps(package), "pnpm-lock.yaml": ""})
    init(root).exits(0)
    config = config_of(root)
    assert config["build"]["binaries"] == ["relkit-out/{target}/hello{exe}"]
    assert config["target"] == {"linux-x64": {"after": [["npm", "pack"]], "assets": ["hello-{version}.tgz"]}}
    assert config["build"]["before"][0][3:] == ["pnpm", "install", "--frozen-lockfile"]
    command = config["build"]["command"]
    assert command[-3:] == ["--outfile", "relkit-out/{target}/hello{exe}", "./it's $(here).js"]
    assert "--no-compile-autoload-dotenv" in command
    assert_linters_find_nothing(root)


@pytest.mark.parametrize(
    ("lock", "uses"),
    [
        ("uv.lock", '"uv", "export"'),
        ("poetry.lock", '"poetry", "export"'),
        ("pylock.toml", '"-r", "pylock.toml"'),
        ("requirements.txt", '"-r", "requirements.txt"'),
    ],
)
def test_a_python_program_gets_binaries_of_its_locked_versions_beside_its_wheel(tmp_path, lock, uses):
    root = new_project(tmp_path, {"pyproject.toml": PYPROJECT, lock: ""})
    init(root).exits(0)
    config, script = config_of(root), (root / "relkit-build.py").read_text()
    assert (config["project"]["name"], config["project"]["license"]) == ("hello", "MIT")
    assert config["build"]["binaries"] == ["relkit-out/{target}/app/hello{exe}"]
    assert config["build"]["data"] == ["relkit-out/{target}/app/_internal"]
    assert config["target"]["linux-x64"]["assets"] == ["relkit-out/dist/*.whl", "relkit-out/dist/*.tar.gz"]
    assert config["ci"]["setup"][0]["with"] == {"python-version": "3.12"}
    assert uses in script
    run(sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "relkit-build.py", cwd=root).exits(
        0
    )


def test_with_no_lockfile_the_sbom_comes_from_what_was_installed(tmp_path):
    assert drafted(tmp_path, {"pyproject.toml": PYPROJECT})["sbom"] == {"environment": "relkit-out/env"}
    assert 'Path("relkit-out/env")' in (tmp_path / "a project/relkit-build.py").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[project]\nname = "a"\n[project.entry-points.console_scripts]\nhello = "b.c:d"'},
        {
            "pyproject.toml": '[tool.poetry]\nname = "a"\n[tool.poetry.scripts]\n'
            'hello = { reference = "b.c:d", type = "console" }\ne = { reference = "e.sh", type = "file" }'
        },
        {
            "pyproject.toml": "[tool.black]",
            "setup.cfg": "\ufeff[metadata]\r\nname = a\r\ndescription = 100%\r\nversion = attr: a.version\r\n"
            "[options.entry_points]\r\nconsole_scripts =\r\n    hello = b.c:d\r\nother =\r\n    e = f:g\r\n",
            "setup.py": "from setuptools import setup\nsetup()",
        },
        {
            "setup.py": "import setuptools\nNAME = 'a'\nopen('ran', 'w')\nsetuptools.setup(name=NAME, "
            "description=read(), entry_points={'console_scripts': ('hello=b.c:d',)}, **more)"
        },
        {
            "pyproject.toml": '[project]\nname = "a"\ndynamic = ["scripts"]',
            "setup.py": "setup(entry_points='''\n    [console_scripts]\n    hello=b.c:d\n''')",
        },
    ],
)
def test_a_python_program_is_found_however_it_is_declared(tmp_path, files):
    write_files(tmp_path, files | {"bin/lint": SCRIPT})
    values = detect_project(tmp_path).script_values
    assert (values["package"], values["programs"]) == ("a", {"hello": ["b.c", "d"]})
    assert not (tmp_path / "ran").exists()


def test_a_tag_must_agree_with_a_version_that_only_the_build_knows(tmp_path):
    root = new_project(tmp_path, {"setup.py": "setup(name='hello', version=read())"})
    init(root).exits(0)
    # The tools come from the registry, so this environment and a wheel stand in for them.
    script = root / "relkit-build.py"
    stand_in = (
        "import sys; tools = sys.executable; DIST.mkdir(parents=True)\n"
        "for name in ('hello-1.2.0rc1-py3-none-any.whl', 'hello.tar.gz'): (DIST / name).write_text('a')\n"
    )
    script.write_text(re.sub(r"tools = environment.*\nrun\(tools.*\n", stand_in, script.read_text()))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def pack(version, ref_type):
        return relkit("pack", "--version", version, cwd=root, env={"PATH": path, "GITHUB_REF_TYPE": ref_type})

    pack("1.2.0-rc.1", "tag").exits(0)
    pack("0.1.0", None).exits(0)
    assert "the package says 1.2.0rc1" in pack("1.2.0", "tag").exits(3).stderr


def test_a_poetry_library_ships_its_packages_alone(tmp_path):
    pyproject = '[tool.poetry]\nname = "hello"\nversion = "1.2.0"\nlicense = "Apache 2.0"\n'
    config = drafted(tmp_path, {"pyproject.toml": pyproject})
    assert set(config["build"]) == {"command", "assets"}
    assert (config["project"]["license"], config["project"]["version-file"]) == (
        "Apache-2.0",
        "pyproject.toml",
    )


@pytest.mark.parametrize("version", ['dynamic = ["version"]', 'version = "1!1.0"'])
def test_a_version_that_cannot_be_read_is_left_to_the_tag(tmp_path, version):
    config = drafted(tmp_path, {"pyproject.toml": PYPROJECT.replace('version = "1.2.0"', version)})
    assert "version-file" not in config["project"]


@pytest.mark.parametrize(
    ("paths", "targets"),
    [
        (["dist/linux-x64/hello", "dist/windows-x64/hello.exe"], ["linux-x64", "windows-x64"]),
        (["out/hello_darwin_arm64/hello", "out/hello_linux_amd64_v1/hello"], ["macos-arm64", "linux-x64"]),
        (["build/x86_64-unknown-linux-musl/hello"], ["linux-x64-musl"]),
        (["dist/hello-linux-amd64", "dist/hello-windows-amd64.exe"], ["linux-x64", "windows-x64"]),
        (["bin/hello"], ["linux-x64", "linux-arm64", "macos-x64", "macos-arm64"]),
    ],
)
def test_prebuilt_programs_build(tmp_path, paths, targets):
    root = new_project(tmp_path, dict.fromkeys(paths, SCRIPT))
    binaries = {asset["target"]: asset["contents"]["binaries"] for asset in trial(root)["assets"]}
    assert binaries == {target: ["hello.exe" if "windows" in target else "hello"] for target in targets}


def test_an_old_copy_never_stands_in_for_a_missing_program(tmp_path):
    root = new_project(tmp_path, {"dist/a-linux-amd64": SCRIPT, "dist/b-linux-amd64": SCRIPT})
    trial(root)
    (root / "dist/a-linux-amd64").unlink()
    relkit("pack", "--version", "0.2.0", cwd=root).exits(3)


def test_prebuilt_packages_are_shipped_as_they_are(tmp_path):
    files = {
        "dist/hello-1.2.0.jar": "jar",
        "dist/hello.tar.gz": "tar",
        "dist/notes.txt": "",
        "VERSION": "1.2.0",
    }
    manifest = trial(new_project(tmp_path, files))
    assert [asset["name"] for asset in manifest["assets"]] == ["hello-1.2.0.jar", "hello.tar.gz"]
    assert manifest["version"] == "1.2.0"


@pytest.mark.parametrize(
    ("files", "said"), [({}, "set targets"), ({".gitignore": "dist", "dist/a.zip": ""}, "CI will lack it")]
)
def test_it_says_when_ci_would_have_nothing_to_ship(tmp_path, files, said):
    assert said in init(new_project(tmp_path, files)).exits(0).stdout


@pytest.mark.parametrize(
    ("files", "licence"),
    [
        ({"LICENSE.md": MIT.replace("\n", "\r\n")}, "MIT"),
        (
            {"LICENSE-MIT": MIT, "LICENSE-APACHE": "Apache License\n Version 2.0, January 2004"},
            "Apache-2.0 OR MIT",
        ),
        ({"LICENSE": f"{MIT}\nApache License Version 2.0, January 2004"}, None),
        ({"LICENSE": MIT, "LICENSE.vendor": "Apache License Version 2.0, January 2004"}, None),
        ({"COPYING": "GNU GENERAL PUBLIC LICENSE Version 3"}, None),
        ({"package.json": '{"name": "hello", "bin": "a", "license": "UNLICENSED"}', "LICENSE": MIT}, None),
    ],
)
def test_a_licence_is_stated_only_where_it_is_certain(tmp_path, files, licence):
    assert drafted(tmp_path, files)["project"].get("license") == licence


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": '{"name": "hello", "bin": "a.js", "dependencies": {"b": "^1"}}'},
        {"package.json": '{"name": "hello", "bin": "a.js"}', "bun.lockb": "binary"},
        {"package.json": '{"name": "hello", "bin": "a.js"}', "package-lock.json": "<<<<<<<"},
    ],
)
def test_dependencies_that_cannot_be_audited_never_turn_the_audit_off(tmp_path, files):
    root = new_project(tmp_path, files)
    assert "The gate cannot audit" in init(root).exits(0).stdout
    assert "relkit audit" in (root / ".github/workflows/release.yml").read_text()
    relkit("audit", "--offline", cwd=root).exits(3)


def test_with_nothing_to_audit_the_gate_says_so_and_does_not_try(tmp_path):
    root = new_project(tmp_path, {"bin/hello": SCRIPT})
    assert "audits nothing" in init(root).exits(0).stdout
    assert "relkit audit" not in (root / ".github/workflows/release.yml").read_text()


def test_a_lockfile_that_git_ignores_is_not_counted_on(tmp_path):
    files = {"Cargo.toml": crate("hello"), "src/main.rs": "", "Cargo.lock": "", ".gitignore": "Cargo.lock"}
    assert "--locked" not in drafted(tmp_path, files)["build"]["command"]


def test_a_projects_text_stays_text(tmp_path):
    description = "Say \"hi\" \\ ''' ] # é 😀\n[trust]"
    package = {"name": "hello", "bin": "a.js", "description": description}
    config = drafted(tmp_path, {"package.json": b"\xef\xbb\xbf" + json.dumps(package).encode()})
    assert config["project"]["description"] == description.replace("\n", " ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Cargo.toml", "[package"),
        ("Cargo.toml", "package = 1"),
        ("Cargo.toml", "[workspace]\nmembers = 1"),
        ("Cargo.toml", '[workspace]\nmembers = ["a**", 1]'),
        ("Cargo.toml", crate("hello", "[[bin]]\npath = 1")),
        ("go.mod", ""),
        ("go.mod", b"\xff"),
        ("pyproject.toml", '[project]\nname = "hello"\nscripts = { a = "b; import os" }'),
        ("pyproject.toml", '[project]\nname = "hello"\nrequires-python = "new"'),
        ("setup.cfg", "name = hello"),
        ("setup.py", "setup("),
        ("setup.py", "setup(name=1)"),
        ("package.json", ""),
        ("package.json", "[]"),
        ("package.json", '{"name": "hello", "bin": ["a"]}'),
        ("package.json", '{"name": "hello", "bin": {"../a": "a.js"}}'),
        ("package.json", '{"name": "hello", "bin": {"\\ud800": "a.js"}}'),
    ],
)
def test_a_broken_manifest_is_named(tmp_path, name, content):
    root = new_project(tmp_path, {name: content})
    assert name in init(root).exits(2).stderr
    assert not (root / "relkit.toml").exists()


KEYS = st.sampled_from(
    re.findall(
        r"\S+",
        "name version license repository description bin scripts urls classifiers dynamic text url type "
        "private members default-members exclude package workspace poetry path required-features default",
    )
)
VALUES = st.recursive(
    st.sampled_from(["hello", "a:b", "..", "/", "", "*", "\0", 1, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=300)
@given(
    place=st.sampled_from(["package.json", "project", "tool.poetry", "package", "workspace"]),
    fields=st.dictionaries(KEYS, VALUES, max_size=3),
)
def test_a_manifest_of_any_shape_gives_a_draft_or_a_message(tmp_path_factory, place, fields):
    root, table = tmp_path_factory.mktemp("fuzz"), {"name": "hello"} | fields
    name = {"package": "Cargo.toml", "workspace": "Cargo.toml", "package.json": place}.get(
        place, "pyproject.toml"
    )
    content = json.dumps(table) if name == place else to_toml({place: table})
    write_files(root, {name: content, "src/main.rs": ""})
    with suppress(UsageError):
        draft = detect_project(root)
        assert all(isinstance(text, str) for text in (draft.name, draft.license, draft.description))
