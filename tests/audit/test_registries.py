"""Registries that the repository puts in the public one's place, and what must not leave the machine."""

import os
import time

import pytest

from relkit.dependencies.addresses import printable
from relkit.dependencies.ecosystems import NPM, PYPI
from relkit.system import http
from relkit.system.files import cache_folder
from tests.support.audits import RECORDS
from tests.support.commands import relkit
from tests.support.locks import (
    CRATES,
    SHA,
    cargo_lock,
    crate,
    cyclonedx,
    npm_lock,
    poetry_lock,
    public_python_file,
    pylock,
    python_entry,
    uv_lock,
)
from tests.support.osv import Osv
from tests.support.server import Response, Server, trickling_server

CORP = "https://corp.example"
TOKEN = "s3cr3tT0ken"
ONLY_PUBLIC = 'sources.allow = ["default"]'
PUBLIC_SOURCE = f'source = {{ registry = "{PYPI.public_index}" }}'
NPM_LOCK = {
    "package-lock.json": npm_lock({"@a/b": {"resolved": f"{NPM.public_registry}/@a/b/-/b-1.0.0.tgz"}})
}
CARGO_LOCK = {"app/Cargo.lock": cargo_lock(crate("one"))}
PINS = {"requirements.txt": "one==1\n"}
REPLACE = '[source.crates-io]\nreplace-with = "m"\n'


@pytest.fixture
def osv():
    with Osv(RECORDS) as server:
        yield server


def from_registry(name, registry=CORP):
    return {"package-lock.json": npm_lock({name: {"resolved": f"{registry}/{name}/-/{name}-1.0.0.tgz"}})}


def sent(server):
    return " ".join(f"{request.path} {request.body.decode()}" for request in server.requests)


@pytest.mark.parametrize(
    ("lock", "settings"),
    [
        (NPM_LOCK, {".npmrc": f"registry={CORP}/\n"}),
        (
            NPM_LOCK,
            {".npmrc": f'\ufeff; a\r\n registry = "{CORP}" ; b\r\n[x]\r\nregistry={NPM.public_registry}'},
        ),
        (NPM_LOCK, {".npmrc": f"@a:registry={CORP}\n"}),
        (NPM_LOCK, {".npmrc": f"${{UNSET?}}registry[]={CORP}\n"}),
        (CARGO_LOCK, {".cargo/config.toml": f'{REPLACE}[source.m]\nregistry = "sparse+{CORP}/"'}),
        (CARGO_LOCK, {"app/.cargo/config": f'{REPLACE}[registries.m]\nindex = "{CORP}"'}),
        (
            CARGO_LOCK,
            {
                ".cargo/config.toml": 'include = ["more.toml"]',
                ".cargo/more.toml": f'{REPLACE}[source.m]\nregistry = "{CORP}"',
            },
        ),
        (
            CARGO_LOCK,
            {
                ".cargo/config.toml": f'[source.a]\nregistry = "{CRATES.removeprefix("registry+")}"\n'
                f'replace-with = "m"\n[source.m]\nregistry = "{CORP}"'
            },
        ),
        (PINS, {"pip.conf": f"[global]\nindex_url = {CORP}\n"}),
        (PINS, {"uv.toml": f'[pip]\nextra-index-url = ["{CORP}"]'}),
        (PINS, {"pyproject.toml": f'[[tool.rye.sources]]\nname = "x"\nurl = "{CORP}"'}),
        (
            {"uv.lock": uv_lock(["one"], python_entry("one", PUBLIC_SOURCE))},
            {"pyproject.toml": f'[[tool.uv.index]]\nurl = "{CORP}"\ndefault = true'},
        ),
        (
            {"poetry.lock": poetry_lock(python_entry("one"))},
            {"pyproject.toml": f'[[tool.poetry.source]]\nname = "x"\nurl = "{CORP}"'},
        ),
    ],
)
def test_a_registry_that_the_repository_sets_is_the_source(gate, lock, settings):
    base = gate.commit(lock, ONLY_PUBLIC)
    gate.run().exits(0)
    assert "corp.example" in gate.write(settings).run().exits(1).detail("fail", "source")
    gate.write({}, f'sources.allow = ["default", "{CORP}"]').run().exits(0)
    assert f"by the policy of {base}" in gate.run("--base", base).exits(1).detail("fail")


def test_settings_that_replace_nothing_pass(gate):
    settings = {
        ".npmrc": f"# registry={CORP}\n@other:registry={CORP}\nregistry={NPM.public_registry}/\n",
        ".cargo/config.toml": f'{REPLACE}[source.m]\ndirectory = "vendor"',
        "uv.toml": f'[[index]]\nname = "x"\nurl = "{CORP}"\nexplicit = true',
    }
    gate.write(NPM_LOCK | CARGO_LOCK | PINS | settings, ONLY_PUBLIC).run().exits(0)


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (NPM_LOCK | {".npmrc": "registry=${REGISTRY}\n"}, 1),
        (NPM_LOCK | {".npmrc": "userconfig=./other\n"}, 3),
        (NPM_LOCK | {".npmrc": b"\xff"}, 3),
        (CARGO_LOCK | {".cargo/config.toml": REPLACE}, 1),
        (CARGO_LOCK | {".cargo/config.toml": f'{REPLACE}[source.m]\nreplace-with = "m"'}, 3),
        (CARGO_LOCK | {".cargo/config.toml": 'include = ["config.toml"]'}, 3),
        (CARGO_LOCK | {".cargo/config.toml": "["}, 3),
        (PINS | {"pip.conf": f"index-url = {CORP}/{TOKEN}"}, 3),
        (PINS | {"uv.toml": "["}, 3),
    ],
)
def test_settings_that_cannot_be_followed_never_pass(gate, files, code):
    assert TOKEN not in gate.write(files, ONLY_PUBLIC).run().exits(code).output


def locks_with_file(url):
    entry = python_entry("one", PUBLIC_SOURCE, f'wheels = [{{ url = "{url}" }}]')
    return [{"uv.lock": uv_lock(["one"], entry)}, {"pylock.toml": pylock(url=url, one="")}]


@pytest.mark.parametrize("kind", [0, 1], ids=["uv", "pylock"])
def test_each_file_of_a_python_package_is_judged(gate, kind):
    wheel = "one-1.0.0-py3-none-any.whl"
    base = gate.commit(locks_with_file(public_python_file(wheel))[kind], ONLY_PUBLIC)
    gate.run().exits(0)
    gate.write(locks_with_file(f"{CORP}/{wheel}")[kind])
    assert CORP in gate.run("--base", base).exits(1).detail("fail", "source")
    for other in ("one-0.9-py3-none-any.whl", "bad-1.0.0-py3-none-any.whl"):
        gate.write(locks_with_file(public_python_file(other))[kind]).run().exits(3)


@pytest.mark.parametrize(
    ("files", "env"),
    [
        (from_registry("bad"), {}),
        ({"package-lock.json": npm_lock({"bad": {}}), ".npmrc": f"registry={CORP}"}, {}),
        ({"package-lock.json": npm_lock({"bad": {"resolved": f"{CORP}/download/1"}})}, {}),
        ({"Cargo.lock": cargo_lock(crate("bad", source=f"git+{CORP}/bad#{SHA}"))}, {}),
        ({"requirements.txt": f"--extra-index-url {CORP}\nbad==1.0.0\n"}, {}),
        ({"requirements.txt": "bad==1.0.0\n"}, {"PIP_EXTRA_INDEX_URL": CORP}),
        ({"go.mod": "module a\ngo 1.21\nrequire example.com/bad v1.0.0\n"}, {"GOPRIVATE": "x,*.com"}),
        ({"bom.json": cyclonedx({"purl": "pkg:npm/bad@1.0.0"})}, {}),
    ],
)
def test_a_name_from_elsewhere_goes_to_no_service_and_is_still_audited(gate, osv, files, env):
    gate.write(files, 'licenses.allow = ["MIT", "BSD-3-Clause"]\nyanked = "fail"')
    outcome = gate.online(*osv.options, env=env).exits(1)
    assert "bad" in outcome.detail("fail", "advisory")
    assert outcome.results("unchecked", "license")
    assert "bad" not in sent(osv)


def test_a_bundled_package_is_as_secret_as_its_holder(gate, osv):
    holder = {"resolved": f"{CORP}/own/-/own-1.0.0.tgz", "dependencies": {"secret": "1"}}
    lock = npm_lock(
        {"own": holder, "own/node_modules/secret": {"inBundle": True}}, {"dependencies": {"own": "1"}}
    )
    gate.write({"package-lock.json": lock}).online(*osv.options).exits(0)
    assert "secret" not in sent(osv)


def test_the_database_is_downloaded_once_a_day_and_must_be_there(gate, osv):
    gate.write(from_registry("secret"))
    for _ in range(2):
        outcome = gate.online(*osv.options).exits(0)
    assert "at most a day old" in outcome.json["facts"]["judged_by"]["advisories"]
    assert [request.path for request in osv.requests] == ["/npm/all.zip"]
    (archive,) = cache_folder().rglob("all.zip")
    os.utime(archive, (time.time() - 25 * 3600,) * 2)
    osv.answer = lambda _: Response(404)
    assert "not refreshed" in gate.online(*osv.options).exits(3).detail("unchecked")


def test_a_mirrors_names_are_sent_once_the_base_lists_it_too(gate, osv):
    base = gate.commit(from_registry("bad"), "")
    gate.write({}, f'sources.mirrors = ["{CORP}"]').online(*osv.options, "--base", base).exits(0)
    assert "bad" not in sent(osv)
    osv.requests.clear()
    gate.online(*osv.options).exits(1)
    assert "bad" in sent(osv)
    assert "all.zip" not in sent(osv)


def test_pip_is_not_made_to_ask_the_public_index_for_a_private_name(gate):
    gate.write({"requirements.txt": f"--extra-index-url {CORP}\nsecret\n"})
    assert "several indexes" in gate.online().exits(3).detail("unchecked")


@pytest.mark.parametrize("report_format", ["text", "json", "markdown", "sarif"])
def test_no_token_in_an_address_is_printed(gate, report_format):
    files = from_registry("a", f"{CORP}/{TOKEN}/npm") | {
        "package.json": f'{{"dependencies": {{"a": "{CORP}/{TOKEN}/a.tgz?k={TOKEN}"}}}}',
        "requirements.txt": f"-i {CORP}/{TOKEN}/simple?k={TOKEN}\na==1\nb @ {CORP}/{TOKEN}/b.zip\n",
        "requirements-b.txt": f"-i https://me:{TOKEN}/x@corp.example\na==1\nc @ git+https://me:{TOKEN}/x@g.example/c\n",
        "pyproject.toml": f'[project]\ndependencies = ["@ {CORP}/{TOKEN}"]',
        "Cargo.lock": cargo_lock(crate("a", source=f"registry+{CORP}/{TOKEN}/index.git")),
        "bom.json": cyclonedx(
            {"bom-ref": "a", "purl": f"pkg:npm/a@1.0.0?repository_url={CORP}/{TOKEN}"},
            dependencies=[{"ref": "a", "dependsOn": [f"{CORP}/{TOKEN}"]}],
        ),
    }
    gate.write(files, ONLY_PUBLIC)
    outcome = relkit("audit", "-v", "--db", gate.database, "--format", report_format, cwd=gate.root).exits(1)
    assert "corp.example" in outcome.output
    assert TOKEN not in outcome.output


def test_a_registrys_error_does_not_give_its_token_away(gate):
    with Server(lambda request: Response(404, request.path.encode())) as index:
        gate.write({"requirements.txt": f"-i {index.url}/asked{TOKEN}/simple\na==1\n"}, 'yanked = "fail"')
        outcome = gate.online("--only=yanked", "-v").exits(3)
    assert [request.path for request in index.requests] == [f"/asked{TOKEN}/simple/a/"]
    assert TOKEN not in outcome.output


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "https://u:p@h.example:8443/api/pypi/team/simple?k=1#f",
            "https://h.example:8443/api/pypi/***/simple",
        ),
        ("sparse+https://h.example/a/b/", "sparse+https://h.example/***"),
        ("https://tok/en@h.example", "https://***"),
        ("token@h.example", "***"),
    ],
)
def test_printable_addresses(url, shown):
    assert printable(url) == shown


@pytest.mark.parametrize(
    "arguments",
    [
        ("--only=advisory", "--osv-url"),
        ("--only=license", "--deps-dev-url"),
        ("--only=advisory", "--db=new", "--refresh-db", "--osv-export-url"),
    ],
)
def test_a_service_that_trickles_is_given_up(gate, monkeypatch, arguments):
    monkeypatch.setattr(http, "PACE_SECONDS", 0.2)
    gate.write(PINS, 'licenses.allow = ["MIT"]')
    with trickling_server() as url:
        assert "gave up" in gate.online(*arguments, url).exits(3).detail("unchecked")
