"""Each format, with the forms that the shared lockfiles lack."""

import base64
import json

import pytest

from relkit.dependencies.addresses import PackageSource, SourceKind, is_same_place
from relkit.dependencies.ecosystems import NPM, PYPI
from relkit.model.spdx import spdx_expression
from tests.support.locks import DIGEST, SHA, cargo_lock, crate, cyclonedx, npm_lock, read, versions
from tests.support.repositories import commit


def by_name(inventory):
    return {each.name: each for each in inventory.packages}


def test_requirements_for_every_platform_with_includes_and_hashes(tmp_path):
    files = {
        "requirements.txt": "-r sub/base.in\n-c limits.txt\n"
        f"A_b[x] == 1.0 \\\n  --hash=sha256:{DIGEST}  # why\n",
        "sub/base.in": "-r ../requirements.txt\nwin==2 ; sys_platform == 'nowhere'\n",
        "limits.txt": "unused==3\n",
    }
    inventory = read(tmp_path, files)
    assert (versions(inventory), inventory.skipped, inventory.constraints) == (
        ["a-b 1.0", "win 2"],
        (),
        ("unused==3",),
    )
    found = by_name(inventory)
    assert (found["a-b"].line, found["a-b"].hashes) == (3, (f"sha256:{DIGEST}",))
    assert found["win"].file.endswith("sub/base.in")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_as_windows_saves_them(tmp_path, encoding):
    content = f"a==1 \\\r\n\t--hash=sha256:{DIGEST}\r\n# café\r\nb==2\r\n".encode(encoding)
    assert versions(read(tmp_path, {"requirements.txt": content})) == ["a 1", "b 2"]


def test_requirements_include_nothing_from_outside_and_quote_no_line(tmp_path):
    (tmp_path / "outside.txt").write_text("secret==1\n")
    commit(tmp_path / "repo", {".env": "PASSWORD=hunter2 x\n"})
    lines = "-r ../outside.txt\n-r https://files.example/r.txt\n-r .env\n"
    inventory = read(tmp_path / "repo", {"requirements.txt": lines})
    assert (inventory.dependencies, len(inventory.skipped)) == ((), 3)
    assert "hunter2" not in repr(inventory)


def test_cargo_takes_development_dependencies_from_the_manifests(tmp_path):
    lock = cargo_lock(
        crate("app", needs=["both", "builder", "tester", "log 2.0.0"], source=None),
        crate("both"),
        crate("builder"),
        crate("tester", needs=["both", "log 1.0.0"]),
        crate("log"),
        crate("log", "2.0.0"),
    )
    member = """
        package.name = "app"
        dependencies = { log = "2" }
        build-dependencies = { builder = "1" }
        dev-dependencies = { both = "1", check.workspace = true }
        target.'cfg(windows)'.dependencies.renamed = { package = "both" }
    """
    workspace = '[workspace.dependencies]\ncheck = { package = "tester" }\n'
    inventory = read(tmp_path, {"Cargo.lock": lock, "Cargo.toml": workspace, "app/Cargo.toml": member})
    assert versions(inventory, development=True) == ["log 1.0.0", "tester 1.0.0"]
    assert inventory.members == {"app"}
    assert inventory.graph["pkg:cargo/tester@1.0.0"] == {"pkg:cargo/both@1.0.0", "pkg:cargo/log@1.0.0"}


def test_uv_extras_that_only_development_asks_for(tmp_path):
    lock = f"""
        version = 1
        [[package]]
        name = "app"
        source = {{ editable = "." }}
        dependencies = [{{ name = "web" }}]
        optional-dependencies = {{ fast = [{{ name = "fork" }}] }}
        dev-dependencies = {{ dev = [{{ name = "web", extra = ["debug"] }}] }}
        [[package]]
        name = "web"
        version = "1"
        source = {{ registry = "{PYPI.public_registry}/simple" }}
        optional-dependencies = {{ debug = [{{ name = "tracer" }}] }}
        [[package]]
        name = "tracer"
        version = "2"
        source = {{ url = "https://user:word@files.example/tracer.whl?token=1" }}
        [[package]]
        name = "fork"
        version = "3"
        source = {{ git = "https://git.example/fork?branch=main#{SHA}" }}
    """
    inventory = read(tmp_path, {"uv.lock": lock})
    assert (versions(inventory, development=False), versions(inventory, development=True)) == (
        ["fork 3", "web 1"],
        ["tracer 2"],
    )
    assert {name: each.source for name, each in by_name(inventory).items()} == {
        "web": PackageSource(),
        "tracer": PackageSource(SourceKind.URL, "https://files.example/tracer.whl"),
        "fork": PackageSource(SourceKind.REPOSITORY, "https://git.example/fork", commit=SHA),
    }


@pytest.mark.parametrize(
    ("shipped", "tool"),
    [('groups = ["main", "dev"]', 'groups = ["dev"]'), ('category = "main"', 'category = "dev"'), ("", "")],
)
def test_poetry_in_each_generation(tmp_path, shipped, tool):
    entry = '[[package]]\nname = "{}"\nversion = "1"\n{}\n'
    lock = entry.format("Web", shipped) + entry.format("tool", tool) + '[metadata]\ncontent-hash = "0"\n'
    project = '[tool.poetry]\ndependencies.web = "*"\ngroup.lint.dependencies.tool = "*"\n'
    inventory = read(tmp_path, {"poetry.lock": lock, "pyproject.toml": project})
    assert (versions(inventory, development=False), versions(inventory, development=True)) == (
        ["web 1"],
        ["tool 1"],
    )


def test_pylock_groups_and_entries_with_no_version(tmp_path):
    wheel = (
        f'wheels = [{{ url = "https://files.example/{{0}}-1-py3-none-any.whl", hashes.sha256 = "{DIGEST}" }}]'
    )
    markers = {"tool": "'dev' in dependency_groups", "both": "'dev' in dependency_groups or os_name == 'nt'"}
    lock = 'lock-version = "1.0"\ncreated-by = "test"\n' + "".join(
        f'[[packages]]\nname = "{name}"\nversion = "1"\nmarker = "{marker}"\n{wheel.replace("{0}", name)}\n'
        for name, marker in markers.items()
    )
    lock += '[[packages]]\nname = "fork"\n'
    lock += f'vcs = {{ type = "git", url = "https://git.example/f", commit-id = "{SHA}" }}\n'
    inventory = read(tmp_path, {"pylock.toml": lock})
    assert (versions(inventory, development=False), versions(inventory, development=True)) == (
        ["both 1"],
        ["tool 1"],
    )
    assert [(each.name, each.source.commit) for each in inventory.skipped] == [("fork", SHA)]


def test_npm_workspaces_nesting_and_git(tmp_path):
    packages = {
        "": {"workspaces": ["libs/*"]},
        "libs/ui": {"dependencies": {"a": "*", "fork": f"github:acme/fork#{SHA}"}},
        "node_modules/ui": {"link": True, "resolved": "libs/ui"},
        "node_modules/a": {"version": "1.0.0", "dependencies": {"b": "*"}},
        "node_modules/a/node_modules/b": {"version": "2.0.0"},
        "node_modules/b": {"version": "1.0.0", "dev": True},
        "node_modules/fork": {"version": "3.0.0", "resolved": f"git+ssh://git@git.example/fork.git#{SHA}"},
    }
    inventory = read(
        tmp_path, {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})}
    )
    assert versions(inventory, development=False) == ["a 1.0.0", "b 2.0.0", "fork 3.0.0"]
    assert (inventory.members, inventory.graph["pkg:npm/a@1.0.0"]) == ({".", "libs/ui"}, {"pkg:npm/b@2.0.0"})
    assert by_name(inventory)["fork"].source.names_commit


def test_npm_goes_by_the_tarball_that_would_be_installed(tmp_path):
    lock = npm_lock({"a": {"version": "9.9.9", "resolved": f"{NPM.public_registry}/@x/b/-/b-1.0.0-rc.1.tgz"}})
    (found,) = read(tmp_path, {"package-lock.json": lock}).dependencies
    assert (found.purl, found.source) == ("pkg:npm/%40x/b@1.0.0-rc.1", PackageSource())


def test_npm_first_version(tmp_path):
    nested = {
        "a": {"version": "1.0.0", "requires": {"b": "*"}, "dependencies": {"b": {"version": "2.0.0"}}},
        "old": {"version": "npm:@x/real@3.0.0", "dev": True},
        "fork": {"version": f"github:acme/fork#{SHA}"},
    }
    inventory = read(
        tmp_path, {"package-lock.json": json.dumps({"lockfileVersion": 1, "dependencies": nested})}
    )
    assert versions(inventory) == ["@x/real 3.0.0", "a 1.0.0", "b 2.0.0"]
    assert [each.name for each in inventory.skipped] == ["fork"]


def test_go_replacements_toolchain_and_hashes(tmp_path):
    module = """module "example.com/app" // ours
        go 1.21.3
        toolchain go1.22rc1
        require (
            example.com/a v1.0.0
            example.com/b v1.0.0 // indirect
            example.com/c v1.0.0
            example.com/own v0.0.0
        )
        exclude example.com/a v0.9.0
        retract [v1.0.0, v1.1.0]
        replace (
            example.com/a v1.0.0 => example.com/fork v1.5.0
            example.com/a => example.com/never v9.0.0
            example.com/c v0.1.0 => example.com/never v9.0.0
            example.com/own => "../my own"
        )
    """
    sums = f"example.com/b v1.0.0 h1:{base64.b64encode(bytes.fromhex(DIGEST)).decode()}\n"
    inventory = read(tmp_path, {"go.mod": module.replace("\n", "\r\n"), "go.sum": sums})
    assert versions(inventory) == [
        "example.com/b v1.0.0",
        "example.com/c v1.0.0",
        "example.com/fork v1.5.0",
        "stdlib v1.22.0-rc.1",
    ]
    indirect = by_name(inventory)["example.com/b"]
    assert (indirect.hashes, indirect.purl in inventory.direct) == ((f"sha256:{DIGEST}",), False)


def test_cyclonedx_from_other_tools(tmp_path):
    inner = {"bom-ref": "x", "name": "JSONStream", "purl": "pkg:npm/jsonstream@1.0.0"}
    sbom = cyclonedx(
        {"bom-ref": "x", "purl": "pkg:golang/example.com/a@1.0.0?type=module", "components": [inner]},
        {
            "purl": "pkg:pypi/A_b",
            "version": "2",
            "scope": "excluded",
            "licenses": [{"license": {"id": "MIT"}}, {"license": {"id": "ISC"}}],
        },
        {"type": "file", "name": "README"},
    )
    inventory = read(tmp_path, {"bom.json": sbom})
    assert (versions(inventory, development=False), inventory.skipped) == (
        ["JSONStream 1.0.0", "example.com/a v1.0.0"],
        (),
    )
    assert spdx_expression(by_name(inventory)["a-b"].license) == "(MIT) AND (ISC)"


@pytest.mark.parametrize(
    ("declared", "expression"),
    [
        ("mit or apache-2.0", "MIT OR Apache-2.0"),
        ("MIT/Apache-2.0", "MIT OR Apache-2.0"),
        ("Apache 2.0", "Apache-2.0"),
        ("Apache, Version 2.0", "Apache-2.0"),
        ("Apache License v2", "Apache-2.0"),
        ("BSD 3-Clause License", "BSD-3-Clause"),
        ("License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)", "MPL-2.0"),
        ("License :: OSI Approved :: Apache Software License", None),
        ("License :: Freeware AND License :: OSI Approved :: MIT License", None),
        ("BSD", None),
        ("", None),
        ("(" * 400 + "MIT" + ")" * 400, None),
    ],
)
def test_licence_spellings(declared, expression):
    assert spdx_expression(declared) == expression


def test_gits_short_address_is_the_same_repository_in_every_reader():
    source = PackageSource.repository("git@git.example:acme/fork.git", locked="", requested="")
    assert source.describe() == "the repository ssh://git.example/acme/fork.git"
    assert is_same_place(source.url, "https://git.example/acme/fork")
