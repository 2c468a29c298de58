"""--base: a change answers for what it brings in, and cannot waive that itself."""

import pytest

from tests.support.locks import SHA, cargo_lock, crate, npm_lock
from tests.support.osv import Osv
from tests.support.repositories import git

FINE = {"requirements.txt": "fine==1.0\n"}
WITH_BAD = {"requirements.txt": "fine==1.0\nbad==1.0.0\n"}


def test_what_is_brought_in_fails_and_what_was_there_warns(gate):
    base = gate.commit({"requirements.txt": "bad==1.0.0\nfine==1.0\ngone==1.0\n"})
    assert f"already in {base}" in gate.run("--base", base).exits(0).detail("warn")
    gate.commit({"requirements.txt": "worse==1.0.0\nfine==1.1\nbad==1.0.0\n"})
    outcome = gate.run("--base", base).exits(1)
    assert (outcome.subjects("fail"), outcome.subjects("warn")) == (
        ["pkg:pypi/worse@1.0.0"],
        ["pkg:pypi/bad@1.0.0"],
    )
    assert outcome.json["facts"]["changes"] == {
        "base": f"{base}, at {base[:12]}",
        "added": ["pkg:pypi/worse@1.0.0 in requirements.txt"],
        "removed": ["pkg:pypi/gone@1.0 in requirements.txt"],
        "changed": ["pkg:pypi/fine 1.0 -> 1.1 in requirements.txt"],
    }


@pytest.mark.parametrize(
    "waiver",
    [
        'ignore = [{ id = "CVE-1", reason = "trust me" }]',
        'exclude = [{ path = "requirements.txt", reason = "trust me" }]',
        'private = [{ package = "bad", reason = "trust me" }]',
    ],
)
def test_a_change_cannot_waive_its_own_findings(gate, waiver):
    base = gate.commit(FINE)
    gate.commit(WITH_BAD | {"other/requirements.txt": "fine==1.0\n"}, waiver)
    gate.run().exits(0)
    assert f"by the policy of {base}" in gate.run("--base", base).exits(1).detail("fail")


@pytest.mark.parametrize(
    "loosened",
    [
        "",
        'licenses.allow = ["MIT", "ISC"]',
        'licenses.allow = ["MIT"]\nlicenses.overrides = [{ package = "*", license = "MIT", reason = "r" }]',
        'licenses.allow = ["MIT"]\ndevelopment = "skip"',
        None,
    ],
)
def test_a_change_cannot_loosen_or_delete_the_policy(gate, loosened):
    base = gate.commit(FINE, 'licenses.allow = ["MIT"]')
    (gate.root / "relkit.toml").unlink()
    gate.commit({"package-lock.json": npm_lock({"new": {"license": "ISC", "dev": True}})}, loosened)
    assert gate.run("--base", base).exits(1).subjects("fail", "license") == ["pkg:npm/new@1.0.0"]


@pytest.mark.parametrize("cover", ["checksums", "link"])
def test_a_change_cannot_hide_a_lockfile_from_the_search(gate, cover):
    base = gate.commit(FINE | {"app/requirements.txt": "fine==1.0\n"})
    gate.write({"app/requirements.txt": "bad==1.0.0\n"})
    if cover == "checksums":
        gate.write({"app/.cargo-checksum.json": "{}", "app/Cargo.toml": ""})
    else:
        (gate.root / "app").rename(gate.root / "site-packages")
        (gate.root / "app").symlink_to("site-packages")
    gate.commit({})
    assert gate.run("--base", base).exits(1).subjects("fail") == ["pkg:pypi/bad@1.0.0"]


def test_a_change_cannot_ship_and_waive_a_file_that_the_base_excludes(gate):
    excluded = 'exclude = [{ path = "fixtures", reason = "test data" }]'
    base = gate.commit(FINE | {"fixtures/requirements.txt": "bad==1.0.0\n"}, excluded)
    waiver = 'ignore = [{ id = "CVE-1", reason = "trust me" }]'
    gate.commit({"requirements.txt": "-r fixtures/requirements.txt\n"}, waiver)
    assert gate.run("--base", base).exits(1).subjects("fail") == ["pkg:pypi/bad@1.0.0"]


@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url", "--find-links"])
def test_an_index_counts_for_the_files_that_are_included_beside_it(gate, option):
    base = gate.commit(
        FINE | {"requirements-prod.txt": "-r requirements.txt\n"}, 'sources.allow = ["default"]'
    )
    gate.commit({"requirements-prod.txt": f"{option} https://other.example\n-r requirements.txt\n"})
    assert "https://other.example is not" in gate.run("--base", base).exits(1).detail("fail")


@pytest.mark.parametrize("version", ["1.2", "1.2.0.0", "01.02", "v1.2.0", "1.2.0+cpu", "0!1.2.0"])
@pytest.mark.parametrize("banned", ["1.2.0", "1.2.*"])
def test_no_spelling_of_a_python_version_passes_its_ban(gate, banned, version):
    base = gate.commit(FINE, f'ban = [{{ package = "fine@{banned}", reason = "no" }}]')
    gate.write({"requirements.txt": f"fine=={version}\nfine==1.20\n"})
    assert [each["line"] for each in gate.run("--base", base).exits(1).results("fail", "ban")] == [1]


def test_a_change_cannot_put_a_policy_nearer_to_the_project(gate):
    base = gate.commit({"app/requirements.txt": "fine==1.0\n"}, 'ban = [{ package = "new", reason = "no" }]')
    gate.commit({"app/requirements.txt": "new==1.0\n", "app/relkit.toml": ""})
    gate.run("--base", base, cwd="app").exits(1)


def test_online_a_newly_private_package_is_neither_sent_nor_passed(gate):
    base = gate.commit(FINE)
    gate.commit(WITH_BAD, 'private = [{ package = "bad", reason = "ours" }]')
    with Osv([]) as osv:
        assert gate.online("--base", base, "--osv-url", osv.url).exits(3).subjects("unchecked") == [
            "pkg:pypi/bad@1.0.0"
        ]
    assert not any(b"bad" in each.body for each in osv.requests)


def test_a_change_cannot_exclude_an_unreadable_lockfile_that_it_edits(gate):
    base = gate.commit(FINE | {"yarn.lock": "old"})
    gate.run("--base", base).exits(3)
    gate.write({}, 'exclude = [{ path = "yarn.lock", reason = "audited elsewhere" }]').run(
        "--base", base
    ).exits(0)
    gate.write({"yarn.lock": "new"}).run("--base", base).exits(3)


def test_a_waiver_of_the_base_holds_and_so_does_a_stricter_rule_of_the_change(gate):
    base = gate.commit(FINE, 'ignore = [{ id = "CVE-1", reason = "reviewed" }]')
    gate.write(WITH_BAD).run("--base", base).exits(0).detail("ignored")
    gate.write({}, "").run("--base", base).exits(1)


def test_a_change_may_waive_what_was_there(gate):
    base = gate.commit(WITH_BAD)
    gate.write({}, 'ignore = [{ id = "CVE-1", reason = "reviewed" }]').run("--base", base).exits(0).detail(
        "ignored"
    )


def test_an_expired_ignore_fails_only_the_change_that_adds_it(gate):
    base = gate.commit(FINE)
    later = gate.commit({}, 'ignore = [{ id = "CVE-1", reason = "soon", until = 2020-01-01 }]')
    gate.run("--base", base).exits(1)
    gate.run("--base", later).exits(0).detail("warn", "policy")
    gate.write(WITH_BAD).run("--base", later).exits(1)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "bad==1.0.0\n", "bad==1.1.0\n"),
        ("package-lock.json", npm_lock({"bad": {"dev": True}}), npm_lock({"bad": {}})),
        (
            "Cargo.lock",
            cargo_lock(crate("bad")),
            cargo_lock(crate("bad", source=f"git+https://git.example/a#{SHA}")),
        ),
    ],
    ids=["version", "use", "source"],
)
def test_a_changed_package_is_brought_in(gate, name, before, after):
    base = gate.commit({name: before})
    outcome = gate.write({name: after}).run("--base", base).exits(1)
    assert len(outcome.json["facts"]["changes"]["changed"]) == 1


def test_a_moved_lockfile_brings_nothing_in_but_a_copy_does(gate):
    base = gate.commit(WITH_BAD)
    gate.write({"app/requirements.txt": WITH_BAD["requirements.txt"]}).run("--base", base).exits(1)
    (gate.root / "requirements.txt").unlink()
    gate.run("--base", base).exits(0)


def test_the_base_is_read_with_its_own_includes_and_links(gate):
    gate.write({"pins/all.in": "bad==1.0.0\n", "pins/real": "-r pins/all.in\n"})
    (gate.root / "requirements.txt").symlink_to("pins/real")
    base = gate.commit({})
    outcome = gate.write({"pins/all.in": "bad==1.0.0\nworse==1.0.0\n"}).run("--base", base).exits(1)
    assert outcome.subjects("fail") == ["pkg:pypi/worse@1.0.0"]


def test_a_branch_is_compared_with_where_it_left_but_under_todays_policy(gate):
    gate.commit(WITH_BAD)
    git(gate.root, "branch", "topic")
    gate.commit(FINE, 'ban = [{ package = "new", reason = "no" }]')
    git(gate.root, "switch", "--quiet", "topic")
    gate.commit({"requirements.txt": "bad==1.0.0\nnew==1.0\n"})
    assert gate.run("--base", "main").exits(1).subjects("fail") == ["pkg:pypi/new@1.0"]


def test_a_base_that_a_shallow_clone_lacks_is_exit_3_with_the_remedy(gate):
    base = gate.commit(FINE)
    gate.commit(WITH_BAD)
    git(gate.root, "clone", "--quiet", "--depth=1", gate.root.as_uri(), "shallow")
    assert "fetch-depth: 0" in gate.run("--base", base, cwd="shallow").exits(3).stderr
    git(gate.root / "shallow", "fetch", "--quiet", "--depth=1", "origin", base)
    gate.run("--base", base, cwd="shallow").exits(1)


def test_a_base_whose_policy_cannot_be_read_stops_the_run(gate):
    base = gate.commit(FINE, "severity = 7")
    assert "base's [audit]" in gate.write({}, "").run("--base", base).exits(3).stderr


def test_a_base_needs_a_repository_and_a_name(gate):
    gate.write(FINE).run("--base", "main").exits(2)
    gate.commit({})
    gate.run("--base", "").exits(2)
