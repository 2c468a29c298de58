"""--shipped judges the SBOM's own lockfiles, less development dependencies."""

import pytest

from tests.support.locks import cargo_lock, crate, cyclonedx, npm_lock

FINE = {"requirements.txt": "fine==1.0\n"}
BAD = "bad==1.0.0\n"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/fixtures/requirements.txt": BAD},
        {"pkg/testdata/package.json": '{"dependencies": {"bad": "1"}}'},
        {"syntax-tests/Cargo.lock": "damaged"},
        {"requirements-dev.txt": BAD},
        {"package-lock.json": npm_lock({"bad": {"dev": True}})},
        {"third_party/lib/Cargo.lock": cargo_lock(crate("bad"))},
        {"other/relkit.toml": "", "other/requirements.txt": BAD},
        {
            "Cargo.lock": cargo_lock(crate("copied", source=None)),
            "crates/copied/Cargo.toml": 'package.name = "copied"',
            "crates/copied/Cargo.lock": cargo_lock(crate("bad")),
        },
        {
            "site/requirements.txt": BAD,
            "relkit.toml": 'sbom.exclude = [{ path = "site", reason = "a site" }]',
        },
        {"site/requirements.txt": BAD, "relkit.toml": 'sbom.lockfiles = ["requirements.txt"]'},
    ],
)
def test_what_does_not_ship_blocks_only_the_whole_audit(gate, files):
    gate.commit(FINE | files)
    assert gate.run().code in (1, 3)
    gate.run("--shipped").exits(0)


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"requirements.txt": BAD}, 1),
        ({"requirements/prod.txt": BAD}, 1),
        ({"deploy/pins.txt": BAD}, 1),
        ({"web/package-lock.json": npm_lock({"bad": {}})}, 1),
        ({"web/package.json": '{"dependencies": {"bad": "1"}}'}, 3),
        ({"web/Cargo.lock": "damaged"}, 3),
        ({"docs/requirements.txt": BAD, "relkit.toml": 'sbom.lockfiles = ["docs/requirements.txt"]'}, 1),
        (
            {"package-lock.json": npm_lock({"bad": {"dev": True}}), "relkit.toml": "sbom.development = true"},
            1,
        ),
        ({"relkit.toml": "sbom.lockfiles = []"}, 3),
    ],
)
def test_what_may_ship_is_audited(gate, files, code):
    gate.commit(FINE | files)
    gate.run("--shipped").exits(code)


def test_the_report_names_what_was_left_out(gate):
    outcome = gate.write(FINE | {"examples/a/requirements.txt": BAD}).run("--shipped").exits(0)
    assert any("do not ship (in examples/)" in line for line in outcome.json["not_asked"])


def test_a_sealed_sbom_adds_what_no_lockfile_holds_and_waivers_still_apply(gate):
    policy = 'exclude = [{ path = "environment.yml", reason = "reviewed" }]'
    gate.commit(FINE | {"environment.yml": "dependencies: [a]"}, policy)
    incomplete = {"compositions": [{"aggregate": "incomplete"}]}
    gate.write({"out.cdx.json": cyclonedx({"purl": "pkg:pypi/fine@1.0"}, **incomplete)})
    gate.run("--shipped", "out.cdx.json").exits(0)
    gate.write({"out.cdx.json": cyclonedx({"purl": "pkg:cargo/bad@1.0.0"}, **incomplete)})
    assert gate.run("--shipped", "out.cdx.json").exits(1).subjects("fail") == ["pkg:cargo/bad@1.0.0"]
    gate.run("--shipped", "requirements.txt").exits(2)
