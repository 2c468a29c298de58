"""Files and set-ups that people really have, which must be neither refused nor misjudged."""

import json

import pytest

from tests.support.commands import RELKIT, run
from tests.support.locks import DIGEST, cyclonedx
from tests.support.osv import record


@pytest.mark.parametrize(
    "line",
    [
        "bad==1.0.0 --config-settings key=value",
        'bad==1.0.0 --config-settings="key=a b" -C other=1 --hash=sha256:00',
        "bad==1.23ubuntu1",
        "bad==1.0.1-0ubuntu2 ; os_name == 'posix'",
        "bad===1.1build1",
    ],
)
def test_a_requirement_that_pip_installs_is_audited(gate, line):
    assert not gate.write({"requirements.txt": f"{line}\n"}).run().exits(1).results("unchecked")
    gate.write({"requirements.txt": f"{line.replace('=1.', '=2.')}\n"}).run().exits(0)


def test_a_pylock_whose_files_have_only_names(gate):
    wheel = f'{{ name = "bad-1.0-py3-none-any.whl", hashes.sha256 = "{DIGEST}" }}'
    lock = 'lock-version = "1.0"\ncreated-by = "pdm"\n'
    lock += f'[[packages]]\nname = "bad"\nversion = "1.0"\nwheels = [{wheel}]'
    gate.write({"pylock.toml": lock}).run().exits(1)


@pytest.mark.parametrize(
    ("content", "code"), [("bad==1.0.0\n", 1), (cyclonedx({"purl": "pkg:npm/bad@1.0.0"}), 1), ("", 3)]
)
def test_standard_input(gate, content, code):
    run(*RELKIT, "audit", "-", "--db", gate.database, cwd=gate.root, stdin=content).exits(code)


def test_a_database_needs_no_cache_that_can_be_written(gate):
    gate.write({"requirements.txt": "bad==1.0.0\n", "file": ""})
    gate.run(env={"RELKIT_CACHE_DIR": gate.root / "file/cache"}).exits(1)


def test_a_manifest_that_no_database_covers_is_named_once_and_does_not_block(gate):
    gate.write({"build.zig.zon": ".{}"})
    for options in ([], ["--shipped"]):
        (result,) = gate.run(*options).exits(0).results()
        assert (result["status"], result["file"]) == ("warn", "build.zig.zon")
    assert len(gate.write({"shard.yml": "", "shard.lock": ""}).run().exits(0).results()) == 2


SETUP_CFG = """[metadata]
name = app
[options]
install_requires =
    # why
    fine>=1  # and why
    old; python_version < "3"
[options.extras_require]
fast = {}
all = app[fast]
"""


@pytest.mark.parametrize(("extra", "code"), [("fine", 0), ("fine<1", 3), ("fine; other", 3)])
def test_setup_cfg_is_compared_with_its_lock(gate, extra, code):
    files = {"setup.cfg": SETUP_CFG.format(extra), "setup.py": "setup()", "requirements.txt": "fine==1.0\n"}
    assert "setup.py" not in gate.write(files).run().exits(code).output


def spdx(*relationships, **fields):
    packages = [
        {
            "SPDXID": name,
            "name": name,
            "licenseDeclared": "MIT",
            "licenseConcluded": "NOASSERTION",
            "externalRefs": [{"referenceType": "purl", "referenceLocator": f"pkg:npm/{name}@1.0.0"}],
        }
        for name in ("app", "web", "bad")
    ]
    keys = ("spdxElementId", "relationshipType", "relatedSpdxElement")
    stated = [dict(zip(keys, line.split(), strict=True)) for line in ("doc DESCRIBES app", *relationships)]
    return json.dumps(
        {"spdxVersion": "SPDX-2.3", "SPDXID": "doc", "packages": packages, "relationships": stated} | fields
    )


@pytest.mark.parametrize("name", ["app.spdx.json", "sbom.json", "any.json"])
def test_spdx_gives_its_graph_and_licences(gate, name):
    gate.write({name: spdx("app DEPENDS_ON web", "bad DEPENDENCY_OF web")}, 'licenses.allow = ["MIT"]')
    outcome = gate.run(name).exits(1)
    assert "through web@1.0.0 > bad@1.0.0" in outcome.detail("fail")
    assert "2 of 2" in outcome.detail("pass", "license")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (spdx("bad DEV_DEPENDENCY_OF app"), 0),
        (spdx("web DEV_DEPENDENCY_OF app", "web DEPENDS_ON bad"), 0),
        (spdx("bad DEV_DEPENDENCY_OF app", "web DEPENDS_ON bad"), 1),
        (spdx(documentDescribes=["web", "bad"]), 1),
        (spdx("bad DEV_DEPENDENCY_OF app", "web DEPENDS_ON gone"), 3),
        (spdx(packages=[]), 3),
        (spdx(spdxVersion="SPDX-3.0"), 3),
    ],
)
def test_what_an_spdx_document_ships(gate, content, code):
    gate.write({"app.spdx.json": content}, 'development = "warn"').run().exits(code)


def test_an_advisory_of_another_maven_repository_counts(gate):
    advisory = record("X-1", "a:b", ecosystem="Maven")
    advisory["affected"] += record("X-1", "c:d", ecosystem="Maven:https://maven.example")["affected"]
    gate.knows(advisory).write({"gradle.lockfile": "c:d:1.0.RELEASE=runtimeClasspath\n"}).run().exits(1)
