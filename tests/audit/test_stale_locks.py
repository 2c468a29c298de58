"""A lockfile that lacks what its graph or its manifest names is unchecked."""

import json

import pytest

from tests.support.locks import (
    SHA,
    cargo_lock,
    crate,
    cyclonedx,
    npm_lock,
    poetry_lock,
    pylock,
    python_entry,
    uv_lock,
)

GIT = "https://git.example/one"
APP = '[project]\nname = "app"\nrequires-python = ">=3.10"\n'


def outcome_of(gate, files):
    return gate.write(files).run()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Cargo.lock", cargo_lock(crate("one", needs=["gone"]))),
        ("Cargo.lock", cargo_lock(crate("app", needs=["gone 2.0.0"], source=None), crate("gone"))),
        ("package-lock.json", npm_lock({"one": {"dependencies": {"gone": "1"}}})),
        ("package-lock.json", npm_lock({"one": {}}, {"devDependencies": {"gone": "1"}})),
        ("package-lock.json", npm_lock({"one": {}, "gone": {"link": True, "resolved": "nowhere"}})),
        (
            "package-lock.json",
            json.dumps(
                {"lockfileVersion": 1, "dependencies": {"a": {"version": "1.0.0", "requires": {"gone": "1"}}}}
            ),
        ),
        ("uv.lock", uv_lock(["gone"])),
        ("uv.lock", uv_lock([], python_entry("one", 'optional-dependencies.x = [{ name = "gone" }]'))),
        ("poetry.lock", poetry_lock(python_entry("one", 'dependencies.Gone = "*"'))),
        (
            "poetry.lock",
            poetry_lock(
                python_entry("one", 'groups = ["main"]', "dependencies.gone.markers = \"os_name == 'nt'\"")
            ),
        ),
        ("pylock.toml", pylock(one='dependencies = [{ name = "gone" }]')),
        (
            "bom.json",
            cyclonedx(
                {"bom-ref": "a", "purl": "pkg:npm/a@1.0.0"},
                dependencies=[{"ref": "a", "dependsOn": ["gone"]}],
            ),
        ),
    ],
)
def test_an_edge_to_a_package_that_the_lock_lacks_is_unchecked(gate, name, content):
    (result,) = outcome_of(gate, {name: content}).exits(3).results("unchecked")
    assert result["subject"].endswith("gone")
    assert "does not hold it" in result["detail"]


def test_what_a_package_manager_rightly_leaves_out_is_not_missed(gate):
    entry = {
        "dependencies": {"inside": "1", "maybe": "1"},
        "bundleDependencies": ["inside"],
        "optionalDependencies": {"maybe": "1"},
        "peerDependencies": {"peer": "1"},
    }
    edges = "dependencies.old.markers = \"python_version < '3.8'\"", "dependencies.more.optional = true"
    locks = {
        "package-lock.json": npm_lock({"one": entry}),
        "poetry.lock": poetry_lock(python_entry("one", 'groups = ["main"]', *edges)),
    }
    outcome_of(gate, locks).exits(0)


def npm(spec, entry=None, locked_spec="*", **manifest):
    nested = {"two": {"dependencies": {"one": "*"}}, "two/node_modules/one": {"version": "2.0.0"}}
    root = {"dependencies": {"one": locked_spec, "two": "*"}}
    return {
        "package.json": json.dumps({"dependencies": {"one": spec}, **manifest}),
        "package-lock.json": npm_lock({"one": entry or {}, **nested}, root),
    }


def npm_git(spec):
    return npm(spec, {"resolved": f"git+ssh://git@github.com/acme/one.git#{SHA}"}, "github:acme/one#main")


def cargo(spec, more="", version="1.0.0", **source):
    return {
        "Cargo.toml": f'[package]\nname = "app"\n[dependencies]\none = {spec}\n{more}',
        "Cargo.lock": cargo_lock(crate("app", needs=["one"], source=None), crate("one", version, **source)),
    }


def cargo_git(spec, more=""):
    return cargo(spec, more, source=f"git+{GIT}?branch=main#{SHA}")


def uv(requirement, more="", source='{ registry = "https://i.example/simple" }'):
    return {
        "pyproject.toml": f'{APP}dependencies = ["{requirement}"]\n{more}',
        "uv.lock": uv_lock(["one"], python_entry("one", f"source = {source}")),
    }


def uv_git(source):
    return uv("one", f"[tool.uv.sources]\none = {source}", f'{{ git = "{GIT}?tag=v1#{SHA}" }}')


def poetry(spec, *entry):
    sources = '[[tool.poetry.source]]\nname = "own"\nurl = "https://i.example"\npriority = "explicit"\n'
    return {
        "pyproject.toml": f'[tool.poetry.dependencies]\npython = "^3.10"\none = {spec}\n{sources}',
        "poetry.lock": poetry_lock(python_entry("one", *entry)),
    }


def compiled(requirement):
    return {
        "requirements.in": requirement,
        "requirements.txt": "one==1.0.0\n",
        "requirements-b.txt": "one==2\n",
    }


POETRY_GIT = f'source = {{ type = "git", url = "{GIT}", reference = "main", resolved_reference = "{SHA}" }}'
PATCH = f'[patch.crates-io]\none = {{ git = "{GIT}", branch = "main" }}'
INDEX = '[[tool.uv.index]]\nname = "own"\nurl = "{}"\nexplicit = true\n[tool.uv.sources]\none.index = "own"'
PAIRS = {
    "npm git for a registry's": (npm("^1"), npm("github:someone/one#main")),
    "npm short git": (npm("latest"), npm("someone/one")),
    "npm archive": (npm("1.x"), npm("https://files.example/one.tgz")),
    "npm folder": (npm("*"), npm("file:../one")),
    "npm nested copy": (npm("1"), npm("2")),
    "npm prerelease": (npm("^1.0.0-rc.1"), npm("^2.0.0-rc.1")),
    "npm branch": (npm_git("acme/one#main"), npm_git("acme/one#next")),
    "npm git under another name": (
        npm("acme/one", {"name": "real", "resolved": f"git+ssh://git@github.com/acme/one.git#{SHA}"}),
        npm("acme/one", {"name": "real"}),
    ),
    "npm repository": (npm_git("git+https://github.com/acme/one.git#main"), npm_git("evil/one#main")),
    "npm registry for git's": (npm_git(f"github:acme/one#{SHA}"), npm_git("^1")),
    "npm override": (npm("1", overrides={"two": "1"}), npm("1", overrides={"two": "0.1.0"})),
    "npm nested override": (
        npm("1", overrides={"x": {"two": "3"}}),
        npm("1", overrides={"x": {"two": "a/b"}}),
    ),
    "npm peer": (npm("1", peerDependencies={"two": "1"}), npm("1", peerDependencies={"bad": "1"})),
    "cargo git": (cargo('"1"'), cargo(f'{{ git = "{GIT}" }}')),
    "cargo path": (cargo('{ version = "1" }'), cargo('{ path = "../one" }')),
    "cargo registry": (
        cargo('{ registry = "own" }', source="sparse+https://c.example/"),
        cargo('{ registry = "own" }'),
    ),
    "cargo branch": (
        cargo_git(f'{{ git = "{GIT}", branch = "main" }}'),
        cargo_git(f'{{ git = "{GIT}", tag = "v2" }}'),
    ),
    "cargo patch": (cargo_git('"1"', PATCH), cargo('"1"', PATCH)),
    "cargo patch in config": (cargo('"1"'), cargo('"1"') | {".cargo/config.toml": PATCH}),
    "cargo prerelease": (cargo('"1.0.0-rc.1"', version="1.0.0-rc.2"), cargo('"1"', version="1.0.0-rc.2")),
    "uv marker": (uv("one<1; python_version < '3.9'"), uv("one<1; sys_platform == 'win32'")),
    "uv Python marker": (uv("one>=1; python_version < '3.11'"), uv("one<1; python_full_version == '3.11.4'")),
    "uv address": (uv("one"), uv(f"one @ git+{GIT}@{SHA}")),
    "uv tag": (uv_git(f'{{ git = "{GIT}", tag = "v1" }}'), uv_git(f'{{ git = "{GIT}", tag = "v2" }}')),
    "uv index": (
        uv("one", INDEX.format("https://i.example/simple")),
        uv("one", INDEX.format("https://j.example")),
    ),
    "uv override": (
        uv("one>2", '[tool.uv]\noverride-dependencies = ["one==1"]'),
        uv("one", '[tool.uv]\noverride-dependencies = ["one==0.1"]'),
    ),
    "poetry range": (poetry('"^1.0"'), poetry('"^0.9"')),
    "poetry table": (
        poetry('{ version = "0.9", python = "<3.9" }'),
        poetry('{ version = "0.9", python = "<3.11" }'),
    ),
    "poetry list": (
        poetry('[{ version = "1" }]'),
        poetry('[{ version = "1" }, { version = "2", platform = "win32" }]'),
    ),
    "poetry git": (
        poetry(f'{{ git = "{GIT}" }}', POETRY_GIT),
        poetry(f'{{ git = "{GIT}", tag = "v2" }}', POETRY_GIT),
    ),
    "poetry source": (
        poetry('{ source = "own" }', 'source = { type = "legacy", url = "https://i.example" }'),
        poetry('{ source = "own" }'),
    ),
    "pip-compile": (compiled("one<2\nwin; os_name == 'nt'\n"), compiled("one>=2\n")),
}


@pytest.mark.parametrize("case", PAIRS)
def test_a_manifest_and_a_lock_that_disagree_are_unchecked(gate, case):
    agreeing, disagreeing = PAIRS[case]
    outcome_of(gate, agreeing).exits(0)
    base = gate.commit({}, "")
    assert "holds" in gate.write(disagreeing).run("--base", base).exits(3).detail("unchecked")


def test_a_stale_requirement_is_not_resolved_in_place_of_the_lock(gate):
    outcome = gate.write(uv("one>=2")).online("--only=source").exits(3)
    assert "out of date" in outcome.detail("unchecked")


def test_a_copy_for_development_does_not_stand_for_one_that_ships(gate):
    packages = {
        "one": {"dev": True},
        "two": {"dependencies": {"one": "2"}},
        "two/node_modules/one": {"version": "2.0.0"},
    }
    root = {"dependencies": {"two": "1"}, "devDependencies": {"one": "1"}}
    gate.write({"package-lock.json": npm_lock(packages, root), "package.json": json.dumps(root)}).run().exits(
        0
    )
    gate.write({"package.json": json.dumps({"dependencies": {"one": "1", "two": "1"}})}).run().exits(3)


def test_an_unused_patch_is_no_disagreement(gate):
    files = cargo('"1"', PATCH)
    files["Cargo.lock"] += (
        f'[[patch.unused]]\nname = "one"\nversion = "9.0.0"\nsource = "git+{GIT}?branch=main#{SHA}"\n'
    )
    outcome_of(gate, files).exits(0)


def test_a_workspaces_member_may_share_its_name_with_a_package(gate):
    packages = {
        "": {"dependencies": {"core": "^2"}, "devDependencies": {"lint": "1"}},
        "node_modules/core": {"resolved": "packages/core", "link": True},
        "node_modules/lint": {"version": "1.0.0", "dev": True, "dependencies": {"core": "^1"}},
        "node_modules/lint/node_modules/core": {"version": "1.0.0", "dev": True},
        "packages/core": {"version": "2.0.0"},
    }
    lock = json.dumps({"lockfileVersion": 3, "packages": packages})
    outcome_of(gate, {"package.json": json.dumps(packages[""]), "package-lock.json": lock}).exits(0)
