"""The text of a release's page."""

import re

import pytest

from tests.support.commands import run
from tests.support.github import TOKEN
from tests.support.github_routes import StoredAsset
from tests.support.needs import program
from tests.support.publishing import open_world
from tests.support.server import Response


def test_githubs_notes_start_at_this_projects_last_full_release(plain):
    for version in ("1.0.0", "2.0.0-rc.1", "1.1.0", "1.2.0"):
        plain.build(version)
    with plain.configured(release={"notes": "github"}):
        plain.publish("1.0.0").exits(0)
        plain.publish("1.1.0").exits(0)
        plain.relkit("revert", "--reason", "bad").exits(0)
        plain.publish("2.0.0-rc.1").exits(0)
        plain.github.add_release("other/v1.1.5", {"a": b"a"})
        plain.publish("1.2.0").exits(0)
    notes = {release.tag_name: release.body for release in plain.github.releases}
    assert "/commits/v1.0.0" in notes["v1.0.0"]
    assert "/compare/v1.1.0...v2.0.0-rc.1" in notes["v2.0.0-rc.1"]
    assert "/compare/v1.0.0...v1.2.0" in notes["v1.2.0"]
    assert "Greets twice" not in notes["v1.1.0"] and "## Verify" in notes["v1.1.0"]


def test_githubs_notes_are_asked_for_before_anything_is_written_and_not_in_a_dry_run(plain):
    plain.build("1.0.0")
    plain.github.watch = lambda request: Response(502) if request.path.endswith("/generate-notes") else None
    with plain.configured(release={"notes": "github"}):
        plain.publish("1.0.0", "--dry-run", env={"GH_TOKEN": ""}).exits(0)
        assert "generate-notes" in plain.publish("1.0.0").exits(3).stderr
    assert plain.github.releases == []


def test_a_changelog_under_docs_is_found_behind_one_that_only_points_to_it(tmp_path):
    files = {"CHANGELOG.md": "See the docs.", "Docs/changelog.md": "## 1.0.0\n\n- From the docs.\n"}
    with open_world(tmp_path, lambda _urls: {"files": files}) as world:
        assert "no section" not in world.publish("1.0.0").exits(0).stderr
        assert "- From the docs." in world.github.latest.body


@pytest.mark.parametrize(
    ("language", "shell", "runner"), [("sh", "sh", " | sh"), ("powershell", "pwsh", " | iex")]
)
def test_a_private_repositorys_commands_fetch_the_installer_with_a_token(plain, language, shell, runner):
    plain.github.private = True
    assert "set project.private = true" in plain.publish("1.0.0").exits(0).stderr
    release = plain.github.latest
    with_login, with_token = re.findall(rf"```{language}\n(.*)\n```", release.body)[:2]
    assert "releases/download" not in release.body
    assert with_login.startswith("gh release download") and with_token.endswith(runner)
    fetched = run(program(shell), "-c", with_token.removesuffix(runner), env={"GH_TOKEN": TOKEN}).exits(0)
    name = {"sh": "install.sh", "powershell": "install.ps1"}[language]
    assert fetched.stdout.split() == release.files[name].decode().split()


def test_promote_and_revert_name_a_file_that_was_added_since(tapped):
    tapped.github.private = True
    tapped.host("1.0.0", "1.1.0")
    release = tapped.github.published("v1.0.0")
    assert "also holds" not in tapped.relkit("promote", "1.0.0", "--to", "beta").exits(0).stderr
    release.assets.append(StoredAsset(999, "manual.pdf", b"pdf"))
    for options in (["--dry-run"], []):
        said = tapped.relkit("promote", "beta", "--to", "latest", *options).exits(0).stderr
        assert "also holds manual.pdf" in said and "`relkit verify` fails" in said
    assert "manual.pdf" in tapped.relkit("verify", "github:acme/hello@v1.0.0").exits(1).output
    tapped.promote("1.1.0", "latest")
    assert "also holds manual.pdf" in tapped.relkit("revert", "--reason", "bad").exits(0).stderr
