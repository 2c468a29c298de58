"""What is found, and that what is not audited never reads as clean."""

import json

import pytest

from tests.support.locks import DIGEST, cargo_lock, crate, cyclonedx, npm_lock

BAD = "bad==1.0.0\n"
FINE = {"fine/requirements.txt": "fine==1.0\n"}
APP = '[package]\nname = "app"\n[dependencies]\none = "1"\n'
APP_LOCK = cargo_lock(crate("app", needs=["one"], source=None), crate("one"))


def files_of(outcome, status):
    return sorted({each["file"] for each in outcome.results(status)})


def test_a_monorepo_less_what_git_ignores(gate):
    gate.commit({".gitignore": "build/\n", "a b/Requirements-Prod.TXT": BAD, "c/requirements/base.txt": BAD})
    gate.write({"build/requirements.txt": BAD, "nëw/package-lock.json": npm_lock({"bad": {}})})
    found = ["a b/Requirements-Prod.TXT", "c/requirements/base.txt", "nëw/package-lock.json"]
    assert files_of(gate.run().exits(1), "fail") == found
    assert files_of(gate.run("build").exits(1), "fail") == ["build/requirements.txt"]


def test_installed_and_vendored_packages_are_not_projects(gate):
    inner = {
        "node_modules/x/yarn.lock": "",
        "vendor/one/Cargo.toml": APP,
        "vendor/one/.cargo-checksum.json": "",
    }
    gate.write(FINE | inner | {"setup.cfg": "[flake8]\n", "app/setup.py": "x = 1\n"}).run().exits(0)
    gate.write({"app/.cargo-checksum.json": "", "app/requirements.txt": BAD}).run().exits(1)


def test_a_named_file_may_have_any_name(gate):
    gate.write({"pins.txt": BAD, "old.json": cyclonedx({"purl": "pkg:npm/bad@1.0.0"}), "notes.md": ""})
    assert files_of(gate.run("pins.txt", "old.json").exits(1), "fail") == ["old.json", "pins.txt"]
    gate.run("notes.md").exits(3)
    gate.run("missing.txt").exits(2)


@pytest.mark.parametrize(
    "files",
    [{}, {"requirements.txt": "# nothing\n"}, {"package.json": "{}"}, {"bom.json": cyclonedx()}],
    ids=["no file", "no line", "no dependency", "no component"],
)
def test_nothing_to_audit_is_unchecked(gate, files):
    assert "nothing to audit" in gate.write(files).run().exits(3).detail("unchecked")


def test_each_named_path_must_give_something(gate):
    gate.write(FINE | {"empty/README": ""})
    assert gate.run("fine", "empty").exits(3).subjects("unchecked") == ["empty"]


def test_a_lockfile_can_show_that_there_are_no_dependencies(gate):
    outcome = gate.write({"Cargo.lock": cargo_lock(crate("app", source=None))}).run().exits(0)
    assert outcome.detail("pass") == "it has no dependencies"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("yarn.lock", ""),
        ("Gemfile", ""),
        ("pom.xml", ""),
        ("App.csproj", ""),
        ("setup.py", "setup(install_requires=needs())"),
        ("package.json", '{"dependencies": {"a": "1"}}'),
        ("package.json", "{"),
        ("Cargo.toml", APP),
        ("pyproject.toml", '[project]\nname = "a"\ndynamic = ["dependencies"]\n'),
        ("pyproject.toml", '[project]\nname = "a"\ndependencies = ["b>=1"]\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nb = "^1"\n'),
        ("Cargo.lock", ""),
        ("uv.lock", "<<<<<<< HEAD\n"),
        ("go.mod", "module a\ngo 1.16\nrequire b v1.0.0\n"),
        ("requirements.txt", "a>=1\n"),
        ("requirements.txt", "a==1.*\n"),
        ("requirements.txt", "-e .\n"),
        ("requirements.txt", "a @ https://files.example/a.tar.gz\n"),
        ("requirements.txt", "-r gone.txt\n"),
        ("requirements.txt", "a = 1\n"),
        ("bom.json", cyclonedx({"name": "a", "version": "1"})),
        ("bom.json", cyclonedx({"name": "a", "purl": "pkg:deb/debian/a@1"})),
        ("bom.json", cyclonedx(compositions=[{"aggregate": "unknown"}])),
        (
            "bom.json",
            cyclonedx(
                {"purl": "pkg:npm/a@1.0.0"}, compositions=[{"aggregate": "incomplete_first_party_only"}]
            ),
        ),
    ],
)
def test_what_cannot_be_audited_is_unchecked_beside_a_clean_lock(gate, name, content):
    outcome = gate.write(FINE | {f"other/{name}": content}).run().exits(3)
    assert files_of(outcome, "unchecked") == [f"other/{name}"]


def test_an_sbom_can_show_that_there_are_no_dependencies(gate):
    gate.write({"bom.json": cyclonedx(compositions=[{"aggregate": "complete"}])})
    assert gate.run().exits(0).detail("pass") == "it has no dependencies"


def test_an_unreadable_lockfile_stands_for_its_manifests(gate):
    wants = '{"dependencies": {"a": "1"}}'
    gate.write({"yarn.lock": "", "package.json": wants, "packages/b/package.json": wants})
    assert gate.run().exits(3).subjects() == ["yarn.lock"]


def test_a_workspaces_lock_covers_its_members_and_no_others(gate):
    gate.write({"Cargo.lock": APP_LOCK, "Cargo.toml": "[workspace]\n", "app/Cargo.toml": APP}).run().exits(0)
    gate.write({"fuzz/Cargo.toml": APP.replace('"app"', '"fuzz"')})
    assert files_of(gate.run().exits(3), "unchecked") == ["fuzz/Cargo.toml"]


def test_a_dependency_that_the_lock_lacks_is_unchecked(gate):
    gate.write({"Cargo.lock": APP_LOCK, "Cargo.toml": APP}).run("Cargo.toml").exits(0)
    assert gate.write({"Cargo.toml": APP + 'two = "1"\n'}).run().exits(3).subjects("unchecked") == [
        "pkg:cargo/two"
    ]


MANIFESTS = {
    "cargo": lambda wanted: {
        "Cargo.toml": APP.replace('"1"', f'"{wanted}"'),
        "Cargo.lock": cargo_lock(crate("app", needs=["one"], source=None), crate("one", "1.4.2")),
    },
    "workspace": lambda wanted: {
        "Cargo.toml": APP.replace('"1"', "{ workspace = true }")
        + f'[workspace.dependencies]\none = {{ version = "{wanted}" }}\n',
        "Cargo.lock": cargo_lock(crate("app", needs=["one"], source=None), crate("one", "1.4.2")),
    },
    "npm": lambda wanted: {
        "package.json": json.dumps({"dependencies": {"one": wanted}}),
        "package-lock.json": npm_lock({"one": {"version": "1.4.2"}}),
    },
    "python": lambda wanted: {
        "pyproject.toml": f'[project]\nname = "app"\ndependencies = ["one{wanted}"]\n',
        "requirements.txt": "one==1.4.2\n",
    },
}


@pytest.mark.parametrize(
    ("kind", "held", "stale"),
    [
        ("cargo", "1.2", "=1.2.0"),
        ("workspace", "1.2", "0.9"),
        ("npm", "^1.2.0", "1.2.0"),
        ("npm", "npm:one@1", "npm:bad@1"),
        ("python", ">=1.2", "==1.2"),
        ("python", "<1; python_version < '3'", "<1"),
    ],
)
def test_a_version_that_the_lock_lacks_is_unchecked(gate, kind, held, stale):
    gate.write(MANIFESTS[kind](held)).run().exits(0)
    assert "holds" in gate.write(MANIFESTS[kind](stale)).run().exits(3).detail("unchecked")


def test_a_requirement_that_uv_overrides_is_held_at_any_version(gate):
    files = MANIFESTS["python"]("<1")
    files["pyproject.toml"] += '[tool.uv]\noverride-dependencies = ["One>=1"]\n'
    gate.write(files).run().exits(0)


@pytest.mark.parametrize(
    ("name", "content"),
    [("setup.py", 'setup(install_requires=["bad==1.0.0"])'), ("Pipfile", "["), ("pyproject.toml", "[")],
)
def test_a_manifest_that_was_not_compared_with_its_lock_is_named(gate, name, content):
    gate.write(FINE | {f"fine/{name}": content})
    for paths in ([], [f"fine/{name}"]):
        assert any(f"fine/{name}" in each for each in gate.run(*paths).exits(0).json["not_asked"])


@pytest.mark.parametrize(
    "policy", ['development = "skip"', 'exclude = [{ path = "requirements-docs.txt", reason = "docs" }]']
)
def test_a_lock_for_development_does_not_cover_what_ships(gate, policy):
    project = '[project]\nname = "app"\ndependencies = ["bad"]\n'
    gate.write(FINE | {"pyproject.toml": project, "requirements-docs.txt": BAD}, policy)
    assert gate.run().exits(3).subjects("unchecked") == ["pkg:pypi/bad"]


def test_an_included_file_is_judged_once_and_as_shipped(gate):
    gate.write(
        {"requirements.txt": BAD, "requirements-dev.txt": "-r requirements.txt\n"}, 'development = "warn"'
    )
    assert [each["status"] for each in gate.run().exits(1).results()] == ["fail"]
    gate.write({"requirements.txt": "-r requirements-dev.txt\n", "requirements-dev.txt": BAD}).run().exits(1)


def test_a_file_with_hashes_covers_the_projects_own_folder(gate):
    outcome = gate.write({"requirements.txt": f"-e .\nfine==1 --hash=sha256:{DIGEST}\n"}).run().exits(0)
    assert not any("need in turn" in each for each in outcome.json["not_asked"])


def test_an_exclusion_is_reported_with_its_reason(gate):
    policy = 'exclude = [{ path = "**/fixtures/", reason = "test data" }]'
    gate.write({"fixtures/requirements.txt": BAD, "a/fixtures/b/yarn.lock": ""}, policy).run().exits(3)
    outcome = gate.write(FINE).run().exits(0)
    assert {each["detail"] for each in outcome.results("ignored")} == {"excluded: test data"}
    assert len(outcome.results("ignored")) == 2


def test_the_policy_never_comes_from_the_audited_folder(gate):
    waiver = '[audit]\nignore = [{ id = "PYSEC-1", reason = "trust me" }]\n'
    gate.write({"theirs/requirements.txt": BAD, "theirs/relkit.toml": waiver}).run("theirs").exits(1)


def test_a_link_out_of_the_repository_or_to_itself_is_not_followed(gate, tmp_path):
    (tmp_path / "token").write_text("hunter2\n")
    gate.commit(FINE | {"requirements-b.txt": "-r requirements-a.txt\n"})
    (gate.root / "requirements.txt").symlink_to(tmp_path / "token")
    (gate.root / "requirements-a.txt").symlink_to("requirements-a.txt")
    outcome = gate.run().exits(3)
    assert len(outcome.results("unchecked")) == 3
    assert "hunter2" not in outcome.output


def test_a_committed_git_folder_runs_nothing(gate, tmp_path):
    mark = tmp_path / "ran"
    config = f'[core]\nrepositoryformatversion=0\nbare=false\nworktree=.\nfsmonitor="touch {mark}; false"\n'
    as_git = {"HEAD": "ref: refs/heads/main\n", "objects/x": "", "refs/x": "", "config": config}
    workspace = {"Cargo.toml": "[workspace]\n", "Cargo.lock": APP_LOCK}
    gate.commit({f"app/{name}": content for name, content in (as_git | workspace).items()})
    gate.run().exits(0)
    gate.run("app").exits(2)
    assert not mark.exists()
