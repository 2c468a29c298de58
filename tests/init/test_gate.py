"""What init leaves out of the gate, and what it says of the project's other workflows."""

import pytest

from tests.support.commands import relkit
from tests.support.scaffolds import GO_MAIN, config_of, drafted, init, new_project

GO = {"go.mod": "module hello\n", "main.go": GO_MAIN}
MAKES_A_RELEASE = "jobs: {a: {steps: [{run: gh release create}]}}"
TESTS = "jobs: {a: {steps: [{run: make test}]}}"


def test_only_what_nothing_installs_from_is_excluded(tmp_path):
    fixtures = ["tests/fixtures/a/requirements.txt", "pkg/testdata/go.mod", "test/e2e/data/[x]/package.json"]
    kept = ["tests/requirements.txt", "docs/requirements.txt", "examples/a/package.json", "data/package.json"]
    files = ["vendor/a/Cargo.lock", "docs/syntax_test_requirements.txt"]
    config = drafted(tmp_path, GO | dict.fromkeys([*fixtures, *kept, *files], "<<<"))
    paths = {rule["path"] for rule in config["audit"]["exclude"]}
    assert paths == {"tests/fixtures", "pkg/testdata", "test/e2e/data", *files}


def test_a_folder_that_ships_is_never_excluded(tmp_path):
    assert "audit" not in drafted(tmp_path, GO | {"corpus/package.json": '{"dependencies": {"a": "1"}}'})


def test_a_compiled_program_ships_no_gems_but_may_embed_javascript(tmp_path):
    root = new_project(tmp_path, GO | {"Gemfile": "gem 'a'", "package.json": '{"dependencies": {"a": "^1"}}'})
    assert "cannot audit package.json," in init(root).exits(0).stdout
    assert [rule["path"] for rule in config_of(root)["sbom"]["exclude"]] == ["Gemfile"]
    assert "Gemfile" in relkit("audit", "--offline", cwd=root).exits(3).stdout, "pull requests still see it"


def test_a_python_program_ships_only_what_its_lockfile_holds(tmp_path):
    project = '[project]\nname = "hello"\nscripts = { hello = "a:b" }'
    files = {
        "pyproject.toml": project,
        "uv.lock": "version = 1",
        "bundle/requirements.txt": "a @ https://a.example",
    }
    assert [rule["path"] for rule in drafted(tmp_path, files)["sbom"]["exclude"]] == ["bundle/*.txt"]


def test_a_bundled_package_ships_its_development_dependencies(tmp_path):
    package = '{"name": "hello", "bin": "a.js", "devDependencies": {"esbuild": "1", "chalk": "1"}}'
    assert drafted(tmp_path, {"package.json": package})["sbom"] == {"development": True}


@pytest.mark.parametrize(
    ("trigger", "jobs", "said"),
    [
        ("{push: {tags: ['v*']}}", MAKES_A_RELEASE, "A tag also starts ours.yml"),
        ("{push: {tags: ['**[0-9]+.[0-9]+.[0-9]+*']}}", MAKES_A_RELEASE, "A tag also starts ours.yml"),
        ("[push]", MAKES_A_RELEASE, "A tag also starts ours.yml"),
        ("{push: {tags-ignore: [nightly]}}", MAKES_A_RELEASE, "A tag also starts ours.yml"),
        ("{push: {tags: ['*', '!v*']}}", MAKES_A_RELEASE, "Releases are also made by ours.yml"),
        ("workflow_dispatch", MAKES_A_RELEASE, "Releases are also made by ours.yml"),
        ("{push: {tags: ['v*']}}", TESTS, "The same tags start ours.yml"),
        ("{release: {types: [published]}}", TESTS, "ours.yml will stop running"),
        ("release", TESTS, "ours.yml will stop running"),
        ("[", TESTS, "cannot read ours.yml"),
        ("push", TESTS, None),
        ("push", "jobs: {a: {steps: [{uses: goreleaser/goreleaser-action@v6, with: {args: check}}]}}", None),
        ("{push: {branches: [main], tags: ['docs-*']}}", TESTS, None),
    ],
)
def test_it_says_what_a_release_does_to_the_other_workflows(tmp_path, trigger, jobs, said):
    root = new_project(tmp_path, GO | {".github/workflows/ours.yml": f"on: {trigger}\n{jobs}"})
    output = init(root).exits(0).stdout
    assert output.count("ours.yml") == bool(said)
    assert (said or "") in output
