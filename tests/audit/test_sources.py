"""Bans, allowed sources, git dependencies and yanked versions."""

import json

import pytest

from tests.support.locks import SHA, cargo_lock, crate, cyclonedx, npm_lock
from tests.support.repositories import write_files
from tests.support.server import Response, Server


@pytest.mark.parametrize(
    ("pattern", "banned"),
    [
        ("Left_Pad", ["pkg:pypi/left-pad@1.0"]),
        ("left-*", ["pkg:npm/left-pad@1.0.0", "pkg:pypi/left-pad@1.0"]),
        ("pkg:npm/left-pad", ["pkg:npm/left-pad@1.0.0"]),
        ("left-pad@1.0.0", ["pkg:npm/left-pad@1.0.0", "pkg:pypi/left-pad@1.0"]),
        ("left-pad@2.*", []),
        ("left", []),
        ("@old/kit", ["pkg:npm/%40old/kit@1.0.0"]),
        ("pkg:npm/%40old/kit@1.0.0", ["pkg:npm/%40old/kit@1.0.0"]),
    ],
)
def test_bans(gate, pattern, banned):
    lock = npm_lock({"alias": {"name": "left-pad"}, "@old/kit": {}})
    gate.write({"requirements.txt": "left.pad==1.0\n", "package-lock.json": lock})
    outcome = (
        gate.write({}, f'ban = [{{ package = "{pattern}", reason = "use ours" }}]').run().exits(bool(banned))
    )
    assert outcome.subjects("fail", "ban") == banned


def test_a_ban_needs_no_version(gate):
    gate.write({"requirements.txt": "left-pad>=1\n"}, 'ban = [{ package = "left-pad", reason = "no" }]')
    gate.run().exits(1)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://git.example/acme/lib", 0),
        ("https://GIT.example/Acme/lib.git", 0),
        ("https://git.example/acme-evil/lib", 1),
        ("https://git.example/acme/../evil/lib", 1),
        ("https://git.example/acme/%2e%2e/evil/lib", 1),
        ("https://git.example.evil.example/acme/lib", 1),
        ("https://git.example@evil.example/acme/lib", 1),
        ("http://git.example/acme/lib", 1),
    ],
)
def test_allowed_sources_go_by_whole_segments(gate, url, code):
    lock = cargo_lock(crate("public"), crate("lib", source=f"git+{url}?rev={SHA}#{SHA}"))
    gate.write({"Cargo.lock": lock}, 'sources.allow = ["default", "https://git.example/acme"]').run().exits(
        code
    )


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"requirements.txt": "--extra-index-url https://index.example/simple\na==1\n"}, 1),
        ({"requirements.txt": "-i https://index.example/simple\na==1\n"}, 1),
        ({"requirements.txt": "--find-links https://files.example\na==1\n"}, 1),
        ({"package-lock.json": npm_lock({"a": {"resolved": "https://npm.example/a/-/a-1.0.0.tgz"}})}, 1),
        ({"package-lock.json": npm_lock({"a": {"resolved": "https://files.example/a.tgz"}})}, 1),
        ({"Cargo.lock": cargo_lock(crate("a", source="sparse+https://crates.example/"))}, 1),
        ({"bom.json": cyclonedx({"name": "a", "purl": "pkg:pypi/a@1"})}, 3),
    ],
)
def test_only_the_public_registries(gate, files, code):
    gate.write(files).run().exits(0)
    gate.write(files, 'sources.allow = ["default"]').run().exits(code)


def test_the_public_registry_is_not_allowed_unless_listed(gate):
    gate.write({"requirements.txt": "a==1\n"}, 'sources.allow = ["https://index.example"]').run().exits(1)
    gate.write({"requirements.txt": "-i https://index.example/simple\na==1\n"}).run().exits(0)


def test_no_password_reaches_the_report(gate):
    requirements = "-i https://token1234@index.example/simple?key=token1234\na==1\n"
    outcome = gate.write({"requirements.txt": requirements}, 'sources.allow = ["default"]').run().exits(1)
    assert "https://index.example/simple is not" in outcome.detail("fail")
    assert "token1234" not in outcome.output


def test_a_git_dependency_with_no_commit_fails(gate):
    gate.write({"requirements.txt": "lib @ git+https://git.example/lib@main\n"})
    assert "not fixed to a commit" in gate.run().exits(1).detail("fail", "source")
    gate.write({"requirements.txt": f"lib @ git+ssh://git@git.example/lib@{SHA}\n"}).run().exits(3)
    gate.write({}, 'ignore = [{ check = "input", package = "lib", reason = "ours" }]').run().exits(0)


@pytest.mark.parametrize(
    ("query", "policy", "code"),
    [
        ("branch=main", "locked", 0),
        ("branch=main", "commit", 1),
        ("rev=v1.0.0", "commit", 1),
        (f"rev={SHA[:8]}", "commit", 0),
    ],
)
def test_a_policy_can_ask_that_the_manifest_name_the_commit(gate, query, policy, code):
    lock = cargo_lock(crate("lib", source=f"git+https://git.example/lib?{query}#{SHA}"))
    gate.write({"Cargo.lock": lock}, f'sources.git = "{policy}"').run().exits(code)


FILES = {
    "a-1.0.tar.gz": "broken",
    "a-1.0-py3-none-any.whl": True,
    "a-2.0.tar.gz": True,
    "a-2.0-py3-none-any.whl": False,
}
LINKS = "".join(
    f'<a href="/f/{name}#sha256=0" {"data-yanked" if mark else ""}>x</a>' for name, mark in FILES.items()
)
PAGES = [
    Response(body={"files": [{"filename": name, "yanked": mark} for name, mark in FILES.items()]}),
    Response(body=LINKS.encode(), headers={"Content-Type": "text/html"}),
]


@pytest.mark.parametrize("page", PAGES, ids=["json", "html"])
@pytest.mark.parametrize(
    ("version", "policy", "code"),
    [("1.0.0", "fail", 1), ("1.0", "warn", 0), ("2.0", "fail", 0), ("3.0", "fail", 3)],
)
def test_yanked_python_releases(gate, page, version, policy, code):
    gate.write({"requirements.txt": f"A=={version}\n"}, f'yanked = "{policy}"')
    with Server(lambda request: page if request.path == "/simple/a/" else Response(404)) as index:
        gate.online("--only=yanked", env={"PIP_INDEX_URL": f"{index.url}/simple/"}).exits(code)


def test_yanked_crates_through_the_users_mirror_and_a_registry_of_the_lock(gate, tmp_path):
    lines = "\n".join(json.dumps({"vers": f"{n}.0.0", "yanked": n == 1}) for n in (1, 2)).encode()
    with Server(lambda _: Response(body=lines)) as index:
        mirror = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{index.url}/m/"\n'
        write_files(tmp_path, {"cargo/config.toml": mirror})
        crates = crate("Serde"), crate("log", "2.0.0"), crate("io", source=f"sparse+{index.url}/own/")
        gate.write({"Cargo.lock": cargo_lock(*crates)}, 'yanked = "fail"')
        outcome = gate.online("--only=yanked", env={"CARGO_HOME": tmp_path / "cargo"}).exits(1)
    assert outcome.subjects("fail") == ["pkg:cargo/Serde@1.0.0", "pkg:cargo/io@1.0.0"]
    assert sorted(each.path for each in index.requests) == ["/m/3/l/log", "/m/se/rd/serde", "/own/2/io"]


def test_yanked_is_unchecked_offline(gate):
    gate.write({"requirements.txt": "a==1\n"}, 'yanked = "warn"').run().exits(3).detail("unchecked", "yanked")
