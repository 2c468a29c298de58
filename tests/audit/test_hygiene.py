"""Several versions of one package, and wildcard requirements."""

import json

from tests.support.locks import cargo_lock, crate, npm_lock

TWICE = {"Cargo.lock": cargo_lock(crate("syn", "1.0.0"), crate("syn", "2.0.0"), crate("once"))}
WILD = {
    "Cargo.toml": 'package.name = "app"\n[dependencies]\nany = "*"\nsome = "1"\nown = { path = "own" }',
    "Cargo.lock": cargo_lock(
        crate("app", needs=["any", "some", "own"], source=None),
        crate("own", source=None),
        crate("any"),
        crate("some"),
    ),
}


def test_both_are_off_by_default(gate):
    gate.write(WILD | {"other/Cargo.lock": TWICE["Cargo.lock"]}).run().exits(0)
    gate.run("--only=duplicate").exits(3)
    gate.run("--only=wildcard").exits(3)


def test_each_version_is_named_until_an_ignore_covers_one(gate):
    outcome = gate.write(TWICE, 'duplicates = "fail"').run().exits(1)
    assert outcome.subjects("fail", "duplicate") == ["pkg:cargo/syn@1.0.0", "pkg:cargo/syn@2.0.0"]
    ignore = 'ignore = [{ check = "duplicate", package = "syn@1.*", reason = "an old macro" }]'
    outcome = gate.write({}, f'duplicates = "fail"\n{ignore}').run().exits(0)
    assert outcome.subjects("ignored") == ["pkg:cargo/syn@1.0.0"]


def test_a_copy_for_development_does_not_count_against_what_ships(gate):
    lock = npm_lock({"a": {}, "old": {"name": "a", "version": "0.1.0", "dev": True}})
    outcome = gate.write({"package-lock.json": lock}, 'duplicates = "warn"').run().exits(0)
    assert outcome.subjects("warn") == ["pkg:npm/a@0.1.0"]


def test_a_wildcard_fails_unless_it_is_for_the_projects_own_package(gate):
    packages = {
        "": {"dependencies": {"member": "*", "loose": "latest"}},
        "member": {},
        "node_modules/member": {"link": True, "resolved": "member"},
        "node_modules/loose": {"version": "1.0.0"},
    }
    node = {
        "package.json": json.dumps(packages[""]),
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}),
    }
    outcome = gate.write(WILD | node, 'wildcards = "fail"').run().exits(1)
    assert outcome.subjects("fail", "wildcard") == ["pkg:cargo/any", "pkg:npm/loose"]


def test_a_change_fails_only_for_the_wildcard_that_it_brings(gate):
    base = gate.commit(WILD, 'wildcards = "fail"')
    gate.run("--base", base).exits(0)
    gate.commit({"Cargo.toml": WILD["Cargo.toml"].replace('"1"', '"*"')})
    assert gate.run("--base", base).exits(1).subjects("fail") == ["pkg:cargo/some"]
