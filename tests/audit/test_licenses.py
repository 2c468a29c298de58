import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relkit.model.spdx import is_allowed, spdx_expression
from tests.support.commands import run
from tests.support.locks import SHA, cargo_lock, crate, install, npm_lock, use_real_cargo
from tests.support.needs import program
from tests.support.repositories import commit
from tests.support.server import Response, Server

MIT = 'licenses.allow = ["mit"]\n'
ONE = {"requirements.txt": "one==1.0\n"}


def licensed(gate, declared, policy=MIT, **entry):
    return gate.write({"package-lock.json": npm_lock({"one": {"license": declared, **entry}})}, policy).run()


def ask(gate, answer):
    with Server(answer) as server:
        return gate.online("--only=license", "--deps-dev-url", server.url), server.requests


def deps_dev(*licenses):
    return lambda _: Response(body={"versionKey": {}, "licenses": licenses})


@pytest.mark.parametrize(
    ("expression", "allowed", "verdict"),
    [
        ("MIT OR GPL-3.0-only", "MIT", True),
        ("MIT AND GPL-3.0-only", "MIT", False),
        ("MIT OR ISC AND GPL-3.0-only", "MIT", True),
        ("(MIT OR ISC) AND GPL-3.0-only", "MIT,ISC", False),
        ("(MIT OR ISC) AND Zlib", "ISC,Zlib", True),
        ("MIT-0", "MIT", False),
        ("Apache-2.0 WITH LLVM-exception", "Apache-2.0", False),
        ("Apache-2.0", "Apache-2.0 WITH LLVM-exception", False),
        ("Apache-2.0 WITH LLVM-exception OR GPL-3.0-only", "Apache-2.0 WITH LLVM-exception", True),
        ("GPL-2.0", "GPL-2.0-only", True),
        ("GPL-2.0+", "GPL-3.0-only", True),
        ("GPL-3.0-or-later", "GPL-2.0-or-later", False),
        ("GPL-2.0-only", "GPL-3.0-only", False),
        ("LGPL-2.1-or-later", "GPL-3.0-only", False),
        ("Apache-1.1", "Apache-2.0", False),
        ("MIT+", "MIT+", True),
        ("LicenseRef-Own", "LicenseRef-Own", True),
    ],
)
def test_expressions(expression, allowed, verdict):
    assert is_allowed(expression, frozenset(allowed.split(","))) is verdict


TERMS = {
    "MIT": True,
    "ISC": False,
    "LicenseRef-A.1": True,
    "MIT WITH LLVM-exception": False,
    "Apache-1.1+": True,
}


@given(
    st.recursive(
        st.sampled_from(sorted(TERMS.items())),
        lambda part: st.one_of(
            st.builds(lambda a, b: (f"({a[0]}) and ({b[0]})", a[1] and b[1]), part, part),
            st.builds(lambda a, b: (f"{a[0]} OR {b[0]}", a[1] or b[1]), part, part),
        ),
        max_leaves=12,
    )
)
def test_any_expression_means_what_its_logic_says(case):
    text, verdict = case
    assert is_allowed(spdx_expression(text), frozenset({"MIT", "LicenseRef-A.1", "Apache-2.0"})) is verdict


def test_a_licence_that_is_not_allowed_fails(gate):
    licensed(gate, "(GPL-3.0-only OR MIT)").exits(0)
    assert licensed(gate, "MIT AND GPL-3.0-only").exits(1).subjects("fail", "license") == [
        "pkg:npm/one@1.0.0"
    ]
    licensed(gate, "MIT", "licenses.allow = []").exits(1)


@pytest.mark.parametrize("declared", ["BSD", "UNLICENSED", "SEE LICENSE IN LICENSE", "MIT (not for resale)"])
def test_an_unknown_licence_is_not_an_allowed_one(gate, declared):
    assert "unknown" in licensed(gate, declared).exits(1).detail("fail")
    licensed(gate, declared, MIT + 'licenses.unknown = "warn"').exits(0).detail("warn")


def test_an_exception_is_for_its_package_alone(gate):
    policy = (
        MIT + 'licenses.exceptions = [{ package = "one@1.*", allow = ["MPL-2.0"], reason = "unchanged" }]'
    )
    assert "unchanged" in licensed(gate, "MIT AND MPL-2.0", policy).exits(0).detail("ignored")
    licensed(gate, "MPL-2.0", policy, version="2.0.0").exits(1)
    licensed(gate, "GPL-3.0-only", policy).exits(1)


def test_an_override_is_judged_like_any_licence(gate):
    policy = MIT + 'licenses.overrides = [{{ package = "one", license = "{}", reason = "read it" }}]'
    licensed(gate, "BSD", policy.format("MIT")).exits(0)
    licensed(gate, "MIT", policy.format("ISC")).exits(1)


def test_development_dependencies_can_be_left_out(gate):
    licensed(gate, "ISC", dev=True).exits(1)
    licensed(gate, "ISC", MIT + "licenses.development = false", dev=True).exits(0)


def test_offline_a_licence_that_nothing_tells_is_unchecked(gate):
    assert gate.write(ONE, MIT).run().exits(3).subjects("unchecked", "license") == ["pkg:pypi/one@1.0"]


@pytest.mark.parametrize(
    ("version", "headers", "code"),
    [
        ("1.0", ["License-Expression: MIT", "License: GPL"], 0),
        ("1.0", ["License: The MIT License"], 0),
        ("1.0", ["License: UNKNOWN", "Classifier: License :: OSI Approved :: MIT License"], 0),
        ("1.0", ["License: Proprietary", "Classifier: License :: OSI Approved :: MIT License"], 1),
        ("1.0", ["Classifier: License :: OSI Approved :: MIT License", "Classifier: License :: Freeware"], 1),
        ("1.0", [], 1),
        ("2.0", ["License-Expression: MIT"], 3),
    ],
)
def test_installed_python_metadata(gate, version, headers, code):
    install(gate.root / ".venv/lib/python3.12/site-packages", "One", version, *headers)
    gate.write(ONE, MIT).run().exits(code)


def test_node_modules(gate):
    manifest = json.dumps({"name": "one", "version": "1.0.0", "license": {"type": "ISC"}})
    outcome = licensed(gate.write({"node_modules/one/package.json": manifest}), None).exits(1)
    assert "ISC (from node_modules)" in outcome.detail("fail")


def test_cargo_metadata_tells_licences_and_runs_nothing_of_the_project(gate, tmp_path, monkeypatch):
    use_real_cargo(monkeypatch, tmp_path)
    library = tmp_path / "library"
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nlicense = "ISC/Zlib"\n'
    commit(library, {"Cargo.toml": manifest.format("one"), "src/lib.rs": ""})
    wanted = f'[dependencies]\none = {{ git = "{library.as_uri()}" }}\n'
    gate.write({"Cargo.toml": manifest.format("app") + wanted, "src/main.rs": ""}, MIT)
    run(program("cargo"), "fetch", cwd=gate.root).exits(0)
    mark = tmp_path / "ran"
    gate.write(
        {
            "compiler": f'#!/bin/sh\ntouch "{mark}"\nexec rustc "$@"\n',
            ".cargo/config.toml": '[build]\nrustc = "./compiler"\n',
        }
    )
    assert "ISC OR Zlib (from cargo metadata)" in gate.run().exits(1).detail("fail")
    assert not mark.exists()
    run(program("cargo"), "metadata", "--frozen", cwd=gate.root).exits(0)
    assert mark.exists()


def test_deps_dev_is_asked_only_for_the_rest(gate):
    go = "module example.com/app\ngo 1.22\nrequire example.com/Lib v1.0.0\n"
    gate.write({"package-lock.json": npm_lock({"@a/b": {}, "told": {"license": "MIT"}}), "go.mod": go}, MIT)
    outcome, requests = ask(gate, deps_dev("MIT"))
    assert sorted(each.path for each in requests) == [
        "/v3/systems/go/packages/example.com/Lib/versions/v1.0.0",
        "/v3/systems/npm/packages/@a/b/versions/1.0.0",
    ]
    assert outcome.subjects("fail") == ["pkg:golang/stdlib@v1.22.99"]


@pytest.mark.parametrize("licenses", [(), ("non-standard",), ("MIT", "ISC"), ("MIT OR ISC", "Zlib")])
def test_all_that_deps_dev_lists_must_be_allowed(gate, licenses):
    ask(gate.write(ONE, MIT), deps_dev(*licenses))[0].exits(1)


@pytest.mark.parametrize(
    "reply", [None, Response(404), Response(500), Response(body=b"<"), Response(body={})]
)
def test_a_failed_look_up_is_unchecked(gate, reply):
    gate.write(ONE, MIT + 'licenses.unknown = "warn"')
    assert "look-up failed" in ask(gate, lambda _: reply)[0].exits(3).detail("unchecked")


def test_a_service_that_is_down_is_not_asked_for_every_package(gate):
    gate.write({"package-lock.json": npm_lock({f"p{n}": {} for n in range(200)})}, MIT)
    outcome, requests = ask(gate, lambda _: Response(503))
    outcome.exits(3)
    assert len(requests) < 100


def test_a_fork_does_not_borrow_the_published_licence(gate):
    gate.write({"Cargo.lock": cargo_lock(crate("one", source=f"git+https://git.example/one#{SHA}"))}, MIT)
    outcome, requests = ask(gate, deps_dev("MIT"))
    assert (outcome.code, requests) == (3, [])
