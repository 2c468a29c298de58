"""What `relkit doctor` reads from GitHub, and what --fix makes there."""

import copy
import os

import pytest

from relkit.config.load import load_workspace
from relkit.init.doctor.github import check_github
from relkit.provenance.keys import PrivateKey, PublicKey
from tests.support.github_openapi import operations_of
from tests.support.github_routes import TOKEN, refusal
from tests.support.github_settings import SELECTED_REFS
from tests.support.repositories import write_files
from tests.support.server import Response

TAGS, MAIN = ("tag", "v[0-9]*"), ("branch", "main")
NO_KEY = "fail secret RELKIT_KEY in release"


def channels(github, *, private=False):
    github.other_repositories["acme/tap"] = private
    return f'\n[channels]\nrepository = "{github.url}/acme/tap"\nurl = "https://example.com/tap"\n'


def stored_key(store):
    return PrivateKey.parse(store.values["RELKIT_KEY"], "the secret").public


def actions(ruleset):
    return [rule["type"] for rule in ruleset["rules"]]


def test_fix_makes_what_is_missing_says_so_and_then_changes_nothing(project, github):
    project.configure()
    assert set(project.findings()) == {"fail environment release", NO_KEY, "fail ruleset v[0-9]*"}
    assert not project.writes

    outcome = project.doctor("--fix", "--verbose").exits(0)
    release, public = github.environments["release"], PublicKey.read(project.root / "relkit.pub")
    assert (release.policy, release.rules, stored_key(release.secrets)) == (SELECTED_REFS, [TAGS], public)
    (ruleset,) = github.rulesets
    assert ruleset["conditions"]["ref_name"]["include"] == ["refs/tags/v[0-9]*"]
    assert actions(ruleset) == ["creation", "update", "deletion"]
    assert [actor["actor_id"] for actor in ruleset["bypass_actors"]] == [5, 2]
    assert f"stored the key {public.id} as RELKIT_KEY in release" in outcome.stdout
    sent = b"".join(request.body for request in project.writes).decode()
    for secret in (TOKEN, project.key.read_text().splitlines()[1]):
        assert secret not in outcome.output + sent

    github.server.requests.clear()
    assert "changed nothing" in project.doctor("--fix").exits(0).stdout
    assert not project.writes


@pytest.mark.system
@pytest.mark.parametrize("after", [False, True])
def test_fix_can_be_run_again_after_a_failure_at_any_request(project, github, after):
    workspace = load_workspace(project.configure(channels(github)).root)

    def start_again():
        github.reset()
        channels(github)

    def state():
        made = {
            name: (found.rules, list(found.secrets.values)) for name, found in github.environments.items()
        }
        return made, len(github.rulesets)

    with pytest.MonkeyPatch.context() as patch:
        for name, value in project.env.items():
            patch.setenv(name, str(value))
        check_github(workspace, fix=True)
        methods = [request.method for request in github.server.requests]
        last_write = len(methods) - methods[::-1].index("PUT")
        for number in range(1, last_write + 1):
            if after and methods[number - 1] == "GET":
                continue
            start_again()
            github.fail(number, after=after, status=403, lasting=True)
            assert not check_github(workspace, fix=True).ok
            assert all(rules == [TAGS] for rules, secrets in state()[0].values() if secrets)
            github.mend()
            check_github(workspace, fix=True)
            assert state() == ({"release": ([TAGS], ["RELKIT_KEY"]), "channels": ([TAGS, MAIN], [])}, 1), (
                number
            )


def test_limiting_an_open_environment_keeps_its_reviewers_timer_and_key(project, github):
    guards = {"reviewers": [{"type": "Team", "id": 7}], "wait_timer": 30, "prevent_self_review": True}
    release = github.add_environment("Release", secrets=["RELKIT_KEY"], **guards)
    project.configure().doctor("--fix").exits(0)
    assert {name: getattr(release, name) for name in guards} == guards
    assert (release.rules, release.secrets.values) == ([TAGS], {"RELKIT_KEY": b"stored earlier"})
    assert "repos/create-or-update-environment" in operations_of(github.server.requests)


@pytest.mark.parametrize(
    ("rules", "settings", "said"),
    [
        ([TAGS, MAIN], {}, "also admits the branch main"),
        ([("branch", "v[0-9]*")], {}, "also admits the branch v[0-9]*"),
        ([("tag", "*")], {}, "also admits the tag *"),
        ([TAGS, ("tag", "docs-*")], {}, "also admits the tag docs-*"),
        ([], {"policy": {"protected_branches": True, "custom_branch_policies": False}}, "are protected"),
        ([], {"can_admins_bypass": False}, "the API could reset"),
    ],
)
def test_an_environment_that_admits_more_is_left_alone_and_gets_no_key(
    project, github, rules, settings, said
):
    before = copy.deepcopy(github.add_environment("release", *rules, **settings))
    findings = project.configure().findings("--fix")
    assert set(findings) == {"fail environment release", NO_KEY}
    assert said in findings["fail environment release"]
    assert github.environments["release"] == before


@pytest.mark.parametrize(
    ("rule", "settings"),
    [(MAIN, {}), (TAGS, {"secrets": ["RELKIT_CHANNELS_TOKEN"]}), (TAGS, {"wait_timer": 5})],
)
def test_rules_that_a_person_chose_are_not_widened(project, github, rule, settings):
    environment = github.add_environment("channels", rule, **settings)
    findings = project.configure(channels(github)).findings("--fix")
    assert "does not admit" in findings["fail environment channels"]
    assert environment.rules == [rule]


def test_every_tag_that_reaches_the_key_needs_the_ruleset(project, github):
    github.add_environment("release", ("tag", "v*"))
    github.add_ruleset("refs/tags/v[0-9]*")
    assert "fail ruleset v[0-9]*, v*" in project.configure().findings()
    project.doctor("--fix").exits(0)
    assert "refs/tags/v*" in github.rulesets[1]["conditions"]["ref_name"]["include"]


def test_only_a_ruleset_that_guards_every_release_tag_counts(project, github):
    project.configure()
    github.page_size = 2
    github.add_ruleset("refs/tags/v*", enforcement="evaluate")
    github.add_ruleset("~ALL", target="branch")
    github.add_ruleset("refs/tags/v1.*")
    github.add_ruleset("refs/tags/v*.*.*")
    github.add_ruleset("~ALL", exclude=["refs/tags/v*-rc*"])
    github.add_ruleset("~ALL", roles=[4])
    github.add_ruleset("~ALL", actions=["deletion"])
    assert "may create or move these tags" in project.findings()["fail ruleset v[0-9]*"]
    before = copy.deepcopy(github.rulesets)
    project.doctor("--fix").exits(0)
    assert (github.rulesets[:-1], actions(github.rulesets[-1])) == (before, ["creation", "update"])

    github.rulesets[-1]["enforcement"] = "disabled"
    assert "restore the ruleset" in project.findings("--fix")["fail ruleset v[0-9]*"]


def test_a_ruleset_that_locks_the_maintainer_out_fails(project, github):
    github.add_ruleset("~ALL", roles=[])
    assert "keeps you from" in project.configure().findings("--fix")["fail ruleset Ruleset 0"]


def test_a_release_from_a_branch_can_still_make_its_tag(project, github):
    project.configure('branch = "stable"', project='version-file = "VERSION"', files={"VERSION": "1.0.0"})
    project.doctor("--fix").exits(0)
    assert github.environments["release"].rules == [("branch", "stable")]
    assert actions(github.rulesets[0]) == ["update", "deletion"]
    github.add_ruleset("refs/tags/v*")
    assert "keeps the release job" in project.findings()["fail ruleset Ruleset 1"]


def test_making_tags_is_restricted_only_once_the_nightly_has_a_token(project, github):
    project.configure(f'[ci.nightly]\nchannel = "alpha"\n{channels(github)}')
    assert "gh secret set RELKIT_TAG_TOKEN" in project.findings("--fix")["fail ruleset v[0-9]*"]
    assert [actions(ruleset) for ruleset in github.rulesets] == [["update", "deletion"]]
    nightly = github.environments["nightly"]
    assert nightly.rules == [MAIN]

    nightly.secrets.values["RELKIT_TAG_TOKEN"] = b"token"
    assert list(project.findings("--fix")) == ["fail secret RELKIT_CHANNELS_TOKEN in channels"]
    assert actions(github.rulesets[1]) == ["creation"]
    nightly.secrets.values.clear()
    assert any("keeps the nightly job" in detail for detail in project.findings().values())


def test_what_only_a_person_can_make_is_named_with_its_step(project, github):
    project.configure(
        'promote = [{ from = "beta", to = "latest", environment = "go live" }]\n'
        '[codesign.windows]\ncommand = ["sign", "{file}"]\nsecrets = ["SIGN_TOKEN"]\n'
        + channels(github, private=True)
    )
    findings = project.findings("--fix", env={"RELKIT_CHANNELS_TOKEN": TOKEN})
    assert set(findings) == {
        "fail approval go live",
        "fail secret SIGN_TOKEN in codesign",
        *(f"fail secret RELKIT_CHANNELS_TOKEN in {name}" for name in ("release", "channels", "go live")),
    }
    step = f"`gh secret set RELKIT_CHANNELS_TOKEN --repo {github.url[7:]}/acme/hello --env 'go live'`"
    assert step in findings["fail secret RELKIT_CHANNELS_TOKEN in go live"]

    github.environments["go live"].reviewers = [{"type": "User", "id": 1}]
    for environment in github.environments.values():
        environment.secrets.values |= {"SIGN_TOKEN": b"a", "RELKIT_CHANNELS_TOKEN": b"b"}
    project.doctor().exits(0)
    github.other_repositories.clear()
    assert list(project.findings()) == ["unchecked repository acme/tap"]


def test_a_trusted_publisher_cannot_be_read(project, github):
    project.configure('[packages.npm]\nname = "hello"')
    findings = project.findings("--fix")
    assert list(findings) == ["unchecked store npm"]
    assert "promote.yml with the environment channels" in findings["unchecked store npm"]
    github.environments["channels"].secrets.values["RELKIT_NPM_TOKEN"] = b"token"
    project.doctor().exits(0)


@pytest.mark.parametrize("store", ["secrets", "organization_secrets"])
def test_a_key_that_any_branch_can_read_fails(project, github, store):
    getattr(github, store).values["RELKIT_KEY"] = b"key"
    assert "any branch can read" in project.configure().findings("--fix")[NO_KEY]


def test_a_private_repository_on_the_free_plan_gets_a_way_that_works(project, github):
    github.private = github.free_plan = True
    assert "`environments = false`" in project.configure().findings("--fix")["fail environment acme/hello"]
    assert not project.writes

    project.configure("environments = false")
    assert set(project.findings("--fix")) == {"warn environment acme/hello", "warn ruleset v[0-9]*"}
    assert stored_key(github.secrets) == PublicKey.read(project.root / "relkit.pub")
    assert "actions/create-or-update-repo-secret" in operations_of(github.server.requests)


def test_the_config_must_agree_with_the_repository(project, github):
    project.configure(project="private = true")
    assert "project.private" in project.findings()["fail repository acme/hello"]
    project.configure(trust='workflow = ".github/workflows/release.yml"')
    github.private = True
    assert "public log" in project.findings()["fail repository acme/hello"]
    github.private = False
    github.rename("other/hello")
    assert "is now other/hello" in project.findings("--fix")["fail repository acme/hello"]
    assert not project.writes


def test_only_a_listed_key_is_stored_and_it_needs_no_password_there(project, github):
    key = PrivateKey.read(project.configure().key)
    project.key.unlink()
    assert "no private key" in project.findings("--fix")["unchecked fix acme/hello"]
    stranger = {"RELKIT_KEY": PrivateKey.generate().pem().decode()}
    assert "does not list" in project.findings("--fix", env=stranger)["unchecked fix acme/hello"]
    assert not github.environments["release"].secrets.values

    encrypted = {"RELKIT_KEY": key.pem(b"open sesame").decode(), "RELKIT_KEY_PASSWORD": "open sesame"}
    project.doctor("--fix", env=encrypted).exits(0)
    assert stored_key(github.environments["release"].secrets) == key.public


@pytest.mark.parametrize("reply", [refusal(404, "Not Found"), Response(body={})])
def test_what_cannot_be_read_is_unchecked_and_never_replaced(project, github, reply):
    project.configure().doctor("--fix").exits(0)
    for ending in (
        "/hello",
        "/environments",
        "-policies",
        "/secrets",
        "-secrets",
        "/rulesets",
        "/rulesets/0",
    ):
        github.server.requests.clear()
        github.watch = lambda request, ending=ending: reply if request.path.endswith(ending) else None
        project.doctor("--fix").exits(3)
        assert not project.writes


def test_someone_who_is_no_admin_gets_no_pass_for_what_is_hidden(project, github):
    project.configure().doctor("--fix").exits(0)
    github.is_admin = False
    findings = project.findings("--fix")
    assert {"unchecked fix acme/hello", "unchecked secret release", "unchecked ruleset v[0-9]*"} <= set(
        findings
    )


def test_without_a_token_in_the_environment_ghs_login_for_that_host_is_used(project, github, tmp_path):
    project.configure()
    env = {"GH_TOKEN": "", "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    write_files(tmp_path, {"bin/gh": "#!/bin/sh\nexit 1\n"})
    assert "gh auth login" in project.findings(env=env)["unchecked settings acme/hello"]
    project.doctor("--fix", env=env).exits(2)
    assert not github.server.requests

    asked = f"auth token --hostname {github.url[7:]}"
    write_files(tmp_path, {"bin/gh": f'#!/bin/sh\n[ "$*" = "{asked}" ] && echo {TOKEN}\n'})
    project.doctor("--fix", env=env).exits(0)
