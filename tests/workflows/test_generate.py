import json
import platform
import re
import sys
from fnmatch import fnmatchcase

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from relkit.render.templates import environment
from relkit.workflows.pipeline import NOT_FOR_PACKING, PINS
from relkit.workflows.render import KeptPins, as_steps
from tests.support.commands import relkit, run
from tests.support.git_server import GitServer
from tests.support.golden import assert_golden
from tests.support.needs import CHECKOUT
from tests.support.projects import make_project, to_toml
from tests.support.repositories import commit, write_files
from tests.support.scaffolds import SOURCE, assert_linters_find_nothing, workflow

NAMES = ["gate.yml", "promote.yml", "release.yml", "revert.yml"]
RELEASE = ".github/workflows/release.yml"
TESTS = ".github/workflows/test.yml"
TEST_JOB = "{runs-on: ubuntu-24.04, permissions: {}, steps: [{run: make test}]}"
ACTION = f"acme/tool@{'a' * 40} # v1.0.0"
MINIMAL = {
    "project": {"name": "hello", "repository": "https://github.com/acme/hello"},
    "build": {"targets": ["linux-x64", "linux-arm64", "macos-arm64", "windows-x64"], "binaries": ["hello"]},
    "trust": {"workflow": RELEASE, "keys": ["relkit.pub"]},
    "ci": {"relkit-source": SOURCE},
}
CHANNELS = {"repository": "https://github.com/acme/homebrew-tap"}
SAMPLE = {
    "channels": CHANNELS,
    "ci": {
        "channel": "alpha",
        "promote": [
            {"from": "alpha", "to": "beta", "cron": "0 9 * * 1"},
            {"from": "beta", "to": "latest", "environment": "production"},
        ],
    },
}
OWN_STEPS = {
    "channels": CHANNELS,
    "target.linux-x64": {
        "runner": ["self-hosted", "linux"],
        "setup": [{"run": "a\nb\n", "if": "${{ success() }}"}],
    },
    "ci": {
        "gate": [{"run": "make test"}],
        "setup": [{"uses": ACTION, "with": {"version": "3.10", "cache": False}}],
        "after-publish": {"docs": {"steps": [{"run": 'echo "$VERSION"'}]}},
        "after-promote": {"tell": {"uses": f"acme/shared/.github/workflows/tell.yml@{'b' * 40} # v2.0.0"}},
    },
}


AZURE = {
    "command": ["jsign", "{file}"],
    "secrets": ["ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_URL"],
    "setup": [{"uses": ACTION, "with": {"client": "${{ secrets.AZURE_CLIENT_ID }}"}}],
}
APPLE = {"command": ["codesign", "{file}"], "secrets": ["APPLE_PASSWORD"]}
STORES = {
    "packages.npm": {"name": "@acme/hello"},
    "packages.pypi": {"name": "hello-bin"},
    "packages.image": {"name": "ghcr.io/acme/hello"},
}
WITH_NIGHTLY = CHANNELS | {"names": ["nightly", "alpha", "beta", "latest"]}


def custom_targets(*names):
    machines = {f'target."{name}"': {"os": "linux", "arch": "x64"} for name in names}
    return {"build": {"targets": list(names)}} | machines


SHAPES = {
    "minimal": {},
    "sample": SAMPLE,
    "own steps": OWN_STEPS,
    "branch and key": {
        "project": {"version-file": "VERSION"},
        "trust": {"workflow": None},
        "ci": {"branch": "main", "audit": False},
    },
    "no targets": {
        "build": {"targets": None, "binaries": None, "assets": ["dist/*"]},
        "trust": {"keys": None},
    },
    "custom target": custom_targets("linux-glibc2.17+v3"),
    "code signing": {
        "build": {"targets": ["macos-arm64", "macos-x64", "windows-x64", "windows-arm64", "netbsd-x64"]},
        "codesign.windows": AZURE,
        "codesign.macos": APPLE,
    },
    "stores": SAMPLE | STORES,
    "an image elsewhere": {"packages.image": {"name": "quay.io/acme/hello"}},
    "nightly": {"channels": WITH_NIGHTLY, "ci": {"nightly": {}, "promote": SAMPLE["ci"]["promote"]}},
    "no environments": {
        "channels": CHANNELS,
        "trust": {"workflow": None},
        "codesign.windows": AZURE | {"setup": None},
        "ci": {"environments": False, "nightly": {"channel": "alpha"}},
    },
    "own runners": {
        "ci": {
            "runner": ["self-hosted", "linux"],
            "install": {
                "runners": [["self-hosted", "linux"], "macos-15"],
                "setup": [{"run": "./install-libraries"}],
                "skip": ["darwin/arm64"],
            },
        }
    },
    "another host": OWN_STEPS | {"release": {"url": "https://downloads.example.com/{tag}"}},
}


def configure(folder, tables=None, **more):
    tables = (tables or {}) | more
    merged = MINIMAL | {
        name: MINIMAL.get(name, {}) | table for name, table in tables.items() if table is not None
    }
    write_files(folder, {"relkit.toml": to_toml(merged)})
    return folder


def generate(folder, tables=None, **more):
    return relkit("generate", cwd=configure(folder, tables, **more))


def check(folder):
    return relkit("generate", "--check", cwd=folder)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def top(tmp_path):
    commit(tmp_path)
    return tmp_path


def test_golden_workflows(top):
    generate(top, SAMPLE).exits(0)
    for name in NAMES:
        assert_golden(f"workflows/{name}", (top / ".github/workflows" / name).read_bytes())


def test_a_config_written_by_hand_is_told_where_this_relkit_came_from(top, monkeypatch):
    monkeypatch.setattr("relkit.workflows.validate.installed_source", lambda: SOURCE)
    assert f'"{SOURCE}"' in generate(top, ci={"relkit-source": None}).exits(2).stderr


def test_the_manuals_examples_generate_clean_workflows(top):
    examples = re.findall(r"```toml\n(.*?)```", (CHECKOUT / "docs/ci.md").read_text(), re.DOTALL)
    rest = {name: table for name, table in MINIMAL.items() if name != "ci"}
    config = to_toml(rest) + "".join(examples).replace(
        '"nightly", "latest"', '"nightly", "alpha", "beta", "latest"'
    )
    write_files(top, {"relkit.toml": config, TESTS: reusable(TEST_JOB)})
    relkit("generate", cwd=top).exits(0)
    assert_linters_find_nothing(top)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_linters_find_nothing(top, shape):
    generate(top, SHAPES[shape]).exits(0)
    assert_linters_find_nothing(top)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_sealing_job_can_sign_and_it_runs_no_step_of_the_users(top, shape):
    generate(top, SHAPES[shape]).exits(0)
    names = [path.name for path in (top / RELEASE).parent.iterdir()]
    jobs = {(name, key): job for name in names for key, job in workflow(top, name)["jobs"].items()}
    sealing = jobs.pop(("release.yml", "publish"))
    assert all(workflow(top, name)["permissions"] == {} for name in names)
    assert "RELKIT_KEY" not in json.dumps(list(jobs.values()))
    assert "release" not in [job.get("environment") for job in jobs.values()]
    assert sealing.get("environment") == (None if shape == "no environments" else "release")
    is_keyless = shape not in ("branch and key", "no environments")
    assert ("id-token" in sealing["permissions"]) == is_keyless
    # The identity of any other job is another workflow's, or signs nothing that is trusted.
    with_identity = [place for place, job in jobs.items() if "steps" in job and "id-token" in json.dumps(job)]
    assert with_identity == {
        "code signing": [("codesign-windows.yml", "codesign")],
        "stores": [("promote.yml", "promote")],
        "no environments": [("release.yml", "codesign-windows")],
    }.get(shape, [])
    assert all(step["uses"].partition("@")[0] in PINS for step in sealing["steps"] if "uses" in step)
    commands = [" ".join(step["run"].split()[:2]) for step in sealing["steps"] if "run" in step]
    audit = ["relkit audit"] * (shape != "branch and key")
    assert commands == ["mkdir relkit-tool", "relkit seal", *audit, "relkit publish"]
    for (_, key), job in jobs.items():
        if key.startswith(("gate", "pack-", "rehearse")):
            assert job["permissions"] == {"contents": "read"}
            assert "environment" not in job
            assert not re.search(r"secrets\.|github\.token", json.dumps(job))


def test_a_public_repository_registers_with_github_before_it_publishes(top):
    generate(top).exits(0)
    steps = workflow(top, "release.yml")["jobs"]["publish"]["steps"]
    seal, audit, attest, publish = steps[-4:]
    assert (seal["name"], publish["id"]) == ("Seal", "publish")
    assert audit["run"] == 'relkit audit --shipped "$RUNNER_TEMP/release/hello.cdx.json"'
    assert attest["uses"].startswith("actions/attest@")
    assert attest["with"] == {"subject-checksums": "${{ runner.temp }}/release/SHA256SUMS"}
    assert attest["if"] == "${{ !github.event.repository.private }}"


def test_installers_are_tried_on_each_machine_before_a_channel_moves(top):
    generate(top).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    machines = ["ubuntu-24.04", "ubuntu-24.04-arm", "macos-15", "windows-2025"]
    assert jobs["install"]["strategy"]["matrix"]["runner"] == machines
    assert jobs["rehearse-install"]["strategy"] == jobs["install"]["strategy"]
    assert jobs["install"]["steps"][-1]["run"] == 'relkit try "$URL" --expect "$DIGEST"'
    assert jobs["promote"]["needs"] == ["publish", "install"]


@pytest.mark.parametrize(
    ("target", "packing", "installing"),
    [
        ("macos-universal", "macos-15", ["macos-15"]),
        ("macos-x64", "macos-15", ["macos-15-intel"]),
        ("i686-pc-windows-gnu", "windows-2025", ["windows-2025"]),
        ("windows-arm64", "windows-2025", ["windows-11-arm"]),
        ("linux-arm64-musl", "ubuntu-24.04-arm", ["ubuntu-24.04-arm"]),
        ("linux-armv6", "ubuntu-24.04", None),
        ("android-arm64", "ubuntu-24.04", None),
        ("openbsd-x64", "ubuntu-24.04", None),
    ],
)
def test_each_target_gets_its_runners(top, target, packing, installing):
    generate(top, build={"targets": [target]}).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    (pack,) = (job for name, job in jobs.items() if name.startswith("pack-"))
    assert pack["strategy"]["matrix"]["include"][0]["runner"] == packing
    assert ("install" in jobs and jobs["install"]["strategy"]["matrix"]["runner"]) == (installing or False)


def test_the_install_job_takes_the_users_runners_steps_and_exceptions(top):
    generate(top, SHAPES["own runners"]).exits(0)
    job = workflow(top, "release.yml")["jobs"]["install"]
    assert job["strategy"]["matrix"]["runner"] == [["self-hosted", "linux"], "macos-15"]
    assert job["steps"][0]["uses"].startswith("actions/checkout@")
    assert job["steps"][-2] == {"run": "./install-libraries"}
    assert job["steps"][-1]["run"].endswith(" --skip macos-arm64")


@pytest.mark.parametrize(
    ("tag", "starts"),
    [("v1", False), ("v12", False), ("v1.2", True), ("v1.2.3", True), ("v2-rc.1", True), ("v20260101", True)],
)
def test_a_floating_tag_starts_no_release(top, tag, starts):
    generate(top).exits(0)
    filters = workflow(top, "release.yml")["on"]["push"]["tags"]
    last_match = [pattern for pattern in filters if fnmatchcase(tag, pattern.removeprefix("!"))][-1]
    assert last_match.startswith("!") != starts


def test_a_rehearsal_skips_every_job_that_holds_a_secret_or_can_write(top):
    generate(top, SHAPES["code signing"] | OWN_STEPS | {"target.linux-x64": None}).exits(0)
    release = workflow(top, "release.yml")
    assert release["on"]["pull_request"]["paths"] == ["relkit.toml", RELEASE]
    assert "workflow_dispatch" in release["on"]
    skipped = set()
    for name, job in release["jobs"].items():
        if job.get("if") == "github.event_name == 'push'" or skipped & set(job.get("needs", [])):
            skipped.add(name)
        else:
            assert not re.search(r"secrets|github\.token|'write'|'environment'", str(job)), name
    assert {"rehearse", "rehearse-install"} < release["jobs"].keys() - skipped


def test_a_signing_job_runs_no_build_and_is_bound_by_digest_on_both_sides(top):
    generate(top, SHAPES["code signing"]).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    apple, call = jobs["codesign-macos"], jobs["codesign-windows"]
    azure = workflow(top, "codesign-windows.yml")["jobs"]["codesign"]
    assert (apple["runs-on"], azure["runs-on"]) == ("macos-15", "ubuntu-24.04")
    assert apple["environment"] == azure["environment"] == "codesign"
    assert "relkit pack" not in str([apple, azure])
    assert apple["steps"][-2]["env"] == {
        "PACK_DIGEST": "${{ needs.pack-macos-x64.outputs.digest }}",
        "APPLE_PASSWORD": "${{ secrets.APPLE_PASSWORD }}",
    }
    assert apple["steps"][-2]["run"].endswith('--expect "macos-x64=$PACK_DIGEST"')
    assert call["with"]["pack-windows-arm64"] == "${{ needs.pack-windows-arm64.outputs.digest }}"
    assert azure["steps"][-2]["env"] == {"PACK_DIGEST": "${{ inputs.pack-windows-arm64 }}"}
    assert list(call["secrets"]) == ["AZURE_CLIENT_ID"]
    assert [name for name, job in jobs.items() if "APPLE_PASSWORD" in str(job)] == ["codesign-macos"]
    seal = next(step for step in jobs["publish"]["steps"] if step.get("name") == "Seal")["env"]
    assert seal["PACK_MACOS_X64"] == "${{ needs.codesign-macos.outputs.pack-macos-x64 }}"
    assert seal["PACK_WINDOWS_X64"] == "${{ needs.codesign-windows.outputs.pack-windows-x64 }}"

    assert "Removed .github/workflows/codesign-windows.yml" in generate(top).exits(0).stdout


def test_stores_are_pushed_from_one_environment_of_a_workflow_that_cannot_sign(top):
    generate(top, SHAPES["stores"]).exits(0)
    release, promote, revert = (
        workflow(top, f"{kind}.yml")["jobs"] for kind in ("release", "promote", "revert")
    )
    assert release["promote"]["permissions"] == {"actions": "write"}
    assert not re.search("NPM|PYPI|REGISTRY|'packages'", str([release, promote["choose"]]))
    assert "promote.yml" in release["gate"]["steps"][-2]["run"]
    assert promote["promote"]["permissions"] == dict.fromkeys(["contents", "packages", "id-token"], "write")
    assert promote["promote"]["environment"] == revert["revert"]["environment"] == "channels"
    assert "== 'latest' && 'production'" in promote["approve"]["environment"]
    assert (promote["promote"]["needs"], "if" in promote["promote"]) == (["choose", "approve"], False)
    assert (revert["approve"]["environment"], revert["revert"]["needs"]) == ("production", "approve")
    assert re.findall(r"secrets\.(\w+)", str(revert)) == ["RELKIT_CHANNELS_TOKEN", "RELKIT_NPM_TOKEN"]


def test_a_release_does_not_wait_for_a_promotion_that_needs_an_approval(top):
    generate(top, STORES, channels=CHANNELS, ci={"promote": SAMPLE["ci"]["promote"]}).exits(0)
    wait = workflow(top, "release.yml")["jobs"]["promote"]["steps"][-1]
    assert wait["if"] == "needs.publish.outputs.channel != 'latest'"


def test_an_image_alone_is_pushed_by_the_release_itself(top):
    generate(top, SHAPES["an image elsewhere"]).exits(0)
    job = workflow(top, "release.yml")["jobs"]["promote"]
    assert (job["environment"], job["permissions"]) == ("channels", {"contents": "write"})
    assert re.findall(r"secrets\.(\w+)", str(job)) == ["RELKIT_REGISTRY_USER", "RELKIT_REGISTRY_TOKEN"]


def test_a_nightly_waits_only_for_the_approval_of_its_own_channel(top):
    generate(top, SHAPES["nightly"]).exits(0)
    environment = workflow(top, "release.yml")["jobs"]["promote"]["environment"]
    assert environment == "${{ needs.publish.outputs.channel == 'latest' && 'production' || 'channels' }}"


def test_the_builds_wait_for_each_workflow_that_the_gate_calls(top):
    write_files(top, {TESTS: reusable(TEST_JOB)})
    shared = {"uses": f"acme/shared/.github/workflows/test.yml@{'b' * 40} # v2.0.0", "with": {"quick": True}}
    generate(top, ci={"gate": [{"uses": f"./{TESTS} # ours"}, {"uses": ACTION}, shared]}).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    assert jobs["pack-linux-x64"]["needs"] == ["gate", "gate-test", "gate-test-again"]
    assert jobs["gate"]["steps"][-1] == {"uses": ACTION.partition(" ")[0]}
    assert jobs["gate-test-again"] == workflow(top, "gate.yml")["jobs"]["gate-test-again"]
    assert_linters_find_nothing(top)


def test_a_users_job_has_the_releases_variables_where_github_has_no_env(top):
    mine = {
        "if": "env.CHANNEL == 'latest' && env['mode'] != 'env.TAG' && github.event.env.TAG == ''",
        "name": "env.TAG is ${{ env.tag }}",
        "environment": {"name": "site-${{ env.CHANNEL }}"},
        "env": {"MODE": "it's", "PAGE": "${{ env.URL }}/index.html"},
        "needs": ["call", "install"],
        "steps": [{"if": "env.PAGE", "run": "true"}],
    }
    with_files = {"tag": "${{ env.TAG }}", "files": "${{ needs.publish.outputs.artifact }}"}
    call = OWN_STEPS["ci"]["after-promote"]["tell"] | {"needs": "publish", "with": with_files}
    generate(top, ci={"after-promote": {"mine": mine, "call": call}}).exits(0)
    for name, giver in (("release.yml", "publish"), ("promote.yml", "promote")):
        jobs = workflow(top, name)["jobs"]
        job = jobs["after-promote-mine"]
        assert job["if"] == (
            "needs.promote.outputs.channel == 'latest' && 'it''s' != 'env.TAG' && github.event.env.TAG == ''"
        )
        assert job["name"] == "env.TAG is ${{ needs.promote.outputs.tag }}"
        assert (job["steps"], job["needs"][:2]) == (mine["steps"], ["promote", "after-promote-call"])
        assert jobs["after-promote-call"]["with"]["files"] == f"${{{{ needs.{giver}.outputs.artifact }}}}"
        assert "artifact" in jobs[giver]["outputs"]
    assert_linters_find_nothing(top)


def test_files_for_another_host_are_uploaded_before_the_installers_are_tried(top):
    generate(top, SHAPES["another host"]).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    assert jobs["after-publish-docs"]["needs"] == ["publish"]
    assert jobs["install"]["needs"] == ["publish", "after-publish-docs"]


def test_a_release_waits_for_the_approval_of_its_first_channel(top):
    generate(top, channels=CHANNELS, ci={"promote": SAMPLE["ci"]["promote"]}).exits(0)
    assert workflow(top, "release.yml")["jobs"]["promote"]["environment"] == "production"


def test_the_users_steps_arrive_whole(top):
    generate(top, OWN_STEPS).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    assert jobs["pack-linux-x64"]["steps"][3:5] == [
        {"uses": f"acme/tool@{'a' * 40}", "with": {"version": "3.10", "cache": False}},
        {"run": "a\nb\n", "if": "${{ success() }}"},
    ]
    assert jobs["pack-macos-arm64"]["steps"][4]["name"] == "Build and pack"
    assert jobs["pack-linux-x64"]["strategy"]["matrix"]["include"][0]["runner"] == ["self-hosted", "linux"]
    assert (
        jobs["gate"]["steps"][-1]
        == workflow(top, "gate.yml")["jobs"]["gate"]["steps"][-1]
        == {"run": "make test"}
    )
    assert jobs["after-publish-docs"]["needs"] == ["publish", "install"]
    assert jobs["after-promote-tell"] == workflow(top, "promote.yml")["jobs"]["after-promote-tell"]


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\n\n\n  #:-'\"\r\x85\u2028\ufeff")))
def test_a_steps_text_never_becomes_yaml(text):
    steps = [{"run": text, "env": {"A": text}}, {"name": text, "run": "next"}]
    template = "steps:\n<< steps | indent(2, first=true) >>\nafter: 1\n"
    written = environment({}).from_string(template).render(steps=as_steps(steps, KeptPins({}, {})))
    assert yaml.safe_load(written) == {"steps": steps, "after": 1}


def test_projects_of_a_monorepo_keep_apart(tmp_path):
    commit(tmp_path)
    for name, folder in (("hello", "tools/hé llo"), ("c++filt", "filter")):
        project = {"name": name, "tag": "{name}/v{version}"}
        generate(tmp_path / folder, project=project, trust={"workflow": None}).exits(0)
    check(tmp_path / "tools/hé llo").exits(0)
    release = workflow(tmp_path, "hello-release.yml")
    assert release["on"]["push"]["tags"][:2] == ["hello/v[0-9]*", "!hello/v[0-9]"]
    assert release["on"]["pull_request"]["paths"][0] == "tools/hé llo/relkit.toml"
    assert release["jobs"]["publish"]["environment"] == "hello-release"
    assert release["jobs"]["pack-linux-x64"]["defaults"]["run"]["working-directory"] == "tools/hé llo"
    assert workflow(tmp_path, "c++filt-release.yml")["on"]["push"]["tags"][0] == r"c\+\+filt/v[0-9]*"
    assert workflow(tmp_path, "c++filt-release.yml")["on"]["pull_request"]["paths"][1].count(r"\+") == 2
    assert_linters_find_nothing(tmp_path)


def test_a_folders_name_never_becomes_an_expression(top):
    assert "plain text" in generate(top / "${{ github.token }}").exits(2).stderr


def test_check_fails_on_any_difference_and_writes_nothing(top):
    assert "release.yml is missing" in check(configure(top)).exits(1).stdout
    assert not (top / ".github").exists()
    generate(top).exits(0)
    check(top).exits(0)
    edit(top / RELEASE, "needs: [gate]", "needs: []")
    assert "+    needs: [gate]" in check(top).exits(1).stdout
    assert generate(top).exits(0).stdout == f"Wrote {RELEASE}\n"
    check(top).exits(0)
    check(configure(top, ci={"audit": False})).exits(1)


def test_a_windows_checkout_is_no_drift(top):
    generate(top).exits(0)
    (top / RELEASE).write_bytes(b"\xef\xbb\xbf" + (top / RELEASE).read_bytes().replace(b"\n", b"\r\n"))
    check(top).exits(0)


@pytest.mark.parametrize("content", [b"name: Ours\n", b"", b"\xff\xfe"])
def test_a_workflow_that_relkit_did_not_write_is_left_alone(top, content):
    write_files(top, {RELEASE: content})
    assert "left alone" in generate(top).exits(2).stderr
    check(top).exits(2)
    assert [path.read_bytes() for path in (top / RELEASE).parent.iterdir()] == [content]


def test_another_projects_workflow_is_left_alone(top):
    generate(top / "one").exits(0)
    assert "two/relkit.toml" in generate(top / "two").exits(2).stderr


def test_renaming_removes_only_relkits_old_files_and_keeps_their_pins(top):
    write_files(top, {".github/workflows/ci.yml": "name: Ours\n"})
    generate(top).exits(0)
    edit(top / ".github/workflows/gate.yml", PINS["actions/checkout"], f"{'c' * 40} # v99.0.0")
    check(configure(top, ci={"prefix": "x-"})).exits(1)
    assert "Removed .github/workflows/gate.yml" in relkit("generate", cwd=top).exits(0).stdout
    names = sorted(path.name for path in (top / RELEASE).parent.iterdir())
    assert names == ["ci.yml", "release.yml", "x-gate.yml", "x-promote.yml", "x-revert.yml"]
    assert "# v99.0.0" in (top / ".github/workflows/x-gate.yml").read_text()


def test_a_pin_that_dependabot_raised_is_kept_and_is_no_drift(top):
    generate(top, OWN_STEPS).exits(0)
    own, users = f"{'c' * 40} # v10.0.0", f"acme/tool@{'d' * 40} # v1.1.0"
    edit(top / RELEASE, PINS["actions/checkout"], own)
    edit(top / RELEASE, ACTION, users)
    check(top).exits(0)
    generate(top, OWN_STEPS, project={"tag": "{version}"}).exits(0)
    text = (top / RELEASE).read_text()
    assert (text.count(own), text.count(users), text.count(PINS["actions/checkout"])) == (6, 2, 0)


@pytest.mark.parametrize(
    "pin", ["v99", f"{'c' * 40}", f"{'c' * 40} # v7.0.1", f"{'c' * 40} # v6.0.0", f"{'c' * 7} # v99.0.0"]
)
def test_any_other_change_to_a_pin_is_drift(top, pin):
    generate(top).exits(0)
    edit(top / RELEASE, PINS["actions/checkout"], pin)
    check(top).exits(1)


@pytest.mark.parametrize("old", ["actions/checkout@", "acme/tool@"])
def test_another_action_in_a_pins_place_is_drift(top, old):
    generate(top, OWN_STEPS).exits(0)
    edit(top / RELEASE, old, "other/tool@")
    check(top).exits(1)


def test_a_new_pin_in_the_config_wins_over_a_kept_one(top):
    generate(top, ci={"setup": [{"uses": ACTION}]}).exits(0)
    edit(top / RELEASE, ACTION, f"acme/tool@{'d' * 40} # v1.1.0")
    generate(top, ci={"setup": [{"uses": f"acme/tool@{'e' * 40}"}]}).exits(0)
    assert re.findall("acme/tool@.*", (top / RELEASE).read_text()) == [f"acme/tool@{'e' * 40}"]


def test_what_relkit_pin_makes_of_a_users_step_is_kept(tmp_path):
    top = tmp_path / "top"
    commit(top)
    assert "relkit pin" in generate(top, ci={"setup": [{"uses": "acme/tool@v1.0.0"}]}).exits(0).stderr
    with GitServer(tmp_path / "server") as server:
        head = server.commit("acme/tool", {"action.yml": "runs: {using: node24}"}, tag="v1.0.0")
        relkit("pin", cwd=top, env={"GITHUB_SERVER_URL": server.url}).exits(0)
    assert f"acme/tool@{head} # v1.0.0" in (top / RELEASE).read_text()
    check(top).exits(0)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_pack_is_bound_to_a_job_of_its_own_and_relkit_is_installed_from_wheels(top, shape):
    generate(top, SHAPES[shape]).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    seal = next(step for step in jobs["publish"]["steps"] if step.get("name") == "Seal")
    variables = dict(re.findall(r'--expect "(.+?)=\$(\w+)"', seal["run"]))
    for name in (name for name in jobs if name.startswith("pack-")):
        (row,) = jobs[name]["strategy"]["matrix"]["include"]
        signer = f"codesign-{row['target'].partition('-')[0]}"
        output = f"{signer}.outputs.{name}" if signer in jobs else f"{name}.outputs.digest"
        assert seal["env"][variables[row["target"]]] == f"${{{{ needs.{output} }}}}"
    text = (top / RELEASE).read_text()
    assert "by_hash=(--quiet --require-hashes --only-binary :all: --no-deps)" in text
    installs = re.findall("pip install .*", text)
    assert [line for line in installs if "${by_hash[@]}" not in line and "--no-index" not in line] == []
    assert len(re.findall("retention-days: [17]\n", text)) == text.count("actions/upload-artifact@")


def test_pack_and_try_need_none_of_the_packages_that_their_jobs_may_lack(tmp_path):
    project = make_project(tmp_path, build={"targets": [f"{platform.system()}-{platform.machine()}"]})
    modules = [name.replace("-", "_") for name in NOT_FOR_PACKING]
    program = f"import sys; sys.modules.update(dict.fromkeys({modules})); import relkit.__main__"
    run(sys.executable, "-c", program, "pack", cwd=project.root).exits(0)
    project.relkit("seal", "--key", project.key).exits(0)
    run(sys.executable, "-c", program, "try", cwd=project.root).exits(0)


@pytest.mark.parametrize(
    ("machine", "left_out"),
    [("macOS-X64", NOT_FOR_PACKING), ("Windows-ARM64", NOT_FOR_PACKING), ("Linux-X64", ())],
)
def test_only_a_machine_with_no_wheels_for_signing_leaves_those_out(top, machine, left_out):
    generate(top, SHAPES["code signing"]).exits(0)
    install = workflow(top, "release.yml")["jobs"]["install"]["steps"][1]["run"]
    script = (
        re.search("^case .*^esac", install, re.MULTILINE | re.DOTALL)[0] + '; cat "${UV_EXCLUDE:-/dev/null}"'
    )
    env = dict(zip(("RUNNER_OS", "RUNNER_ARCH"), machine.split("-"), strict=True))
    assert tuple(run("sh", "-ec", script, cwd=top, env=env).exits(0).stdout.split()) == left_out


@pytest.mark.parametrize(
    ("attributes", "own_gate", "fetching"),
    [
        ("*.bin filter=lfs diff=lfs -text\r\n", [], ["pack-assets"]),
        ("*.bin filter=lfs\n", [{"run": "make test"}], ["gate", "pack-assets"]),
        ("# *.bin filter=lfs\n*.txt -filter=lfs\n", [{"run": "make test"}], []),
    ],
)
def test_the_jobs_that_run_the_projects_code_fetch_its_lfs_files(top, attributes, own_gate, fetching):
    write_files(top, {"assets/.gitattributes": attributes})
    generate(top, SHAPES["no targets"], ci={"gate": own_gate}).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    assert [name for name, job in jobs.items() if job["steps"][0]["with"].get("lfs")] == fetching


def test_a_users_job_takes_the_release_by_an_id_that_no_other_job_can_reuse(top):
    download = {"uses": f"actions/download-artifact@{'c' * 40}", "with": {"name": "release", "path": "files"}}
    generate(top, ci={"after-promote": {"mine": {"needs": "pack", "steps": [download]}}}).exits(0)
    job = workflow(top, "release.yml")["jobs"]["after-promote-mine"]
    by_id = "${{ needs.publish.outputs.artifact || 'missing' }}"
    assert job["steps"][0]["with"] == {"artifact-ids": by_id, "path": "files"}
    assert {"publish", "pack-windows-x64"} < set(job["needs"])


@pytest.mark.parametrize("link", [".github", ".github/workflows", RELEASE])
def test_nothing_is_written_through_a_link_out_of_the_repository(tmp_path, link):
    top, outside = tmp_path / "top", tmp_path / "outside"
    commit(top)
    (outside / ".github/workflows").mkdir(parents=True)
    (top / link).parent.mkdir(parents=True, exist_ok=True)
    (top / link).symlink_to(outside / link)
    generate(top).exits(2)
    assert not list((outside / ".github/workflows").iterdir())


def reusable(job, env="A: b"):
    return f"on: workflow_call\nenv: {{{env}}}\njobs:\n  a: {job}\n"


ANY_ENVIRONMENT = "environment: '${{ inputs.where }}'"


@pytest.mark.parametrize(
    ("inner", "said"),
    [
        (reusable("{environment: Release}"), "holds the signing key"),
        (reusable("{Environment: {name: release}}"), "holds the signing key"),
        (reusable(f"{{{ANY_ENVIRONMENT}, env: {{A: '${{{{ secrets.relkit_key }}}}'}}}}"), "could read"),
        (reusable(f"{{{ANY_ENVIRONMENT}}}", "A: '${{ toJSON(secrets) }}'"), "could read"),
        (reusable(f"{{{ANY_ENVIRONMENT}}}", "A: '${{ secrets[inputs.name] }}'"), "could read"),
        (reusable("{uses: a/b/.github/workflows/c.yml@v1, secrets: inherit}"), "inherit all secrets"),
        ("jobs: [", "not valid YAML"),
        ("on: push", "is not reusable"),
        (reusable(f"{{{ANY_ENVIRONMENT}}}", "A: '${{ secrets.NPM_TOKEN }}'"), None),
        (reusable("{environment: pypi, uses: ./.github/workflows/outer.yml, secrets: inherit}"), None),
    ],
)
def test_no_reusable_workflow_of_the_users_can_reach_the_key(top, inner, said):
    outer = reusable("{uses: $/.github/workflows/inner.yml, secrets: inherit}")
    write_files(top, {".github/workflows/outer.yml": outer, ".github/workflows/inner.yml": inner})
    job = {"uses": "./.github/workflows/outer.yml", "secrets": "inherit"}
    outcome = generate(top, ci={"after-promote": {"mine": job}})
    if said is None:
        outcome.exits(0)
    else:
        assert said in outcome.exits(2).stderr
        assert "inner.yml" in outcome.stderr


def later(**job):
    whole = {"steps": [{"run": "true"}], **job}
    return {"ci": {"after-publish": {"mine": {key: value for key, value in whole.items() if value}}}}


def promotion(*rules):
    return {
        "channels": CHANNELS,
        "ci": {"promote": [{"from": "alpha", "to": "beta"} | rule for rule in rules]},
    }


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"ci": {"relkit-source": None}}, "set relkit-source"),
        ({"ci": {"relkit-source": "https://example.com/acme/relkit@main"}}, "full commit"),
        ({"ci": {"relkit-source": SOURCE.replace("https", "http")}}, "full commit"),
        ({"ci": {"relkit-source": SOURCE.replace("//", "//me:word@")}}, "full commit"),
        ({"trust": {"workflow": None, "keys": None}}, "under [trust]"),
        ({"trust": {"workflow": ".github/workflows/gate.yml"}}, "another generated workflow"),
        ({"trust": {"ref": "refs/heads/main"}}, "runs on refs/tags/{tag}"),
        ({"build": {"targets": None}}, "list build.targets"),
        (custom_targets("a.b", "a_b"), "share a job"),
        ({"ci": {"branch": "main"}}, "version-file"),
        ({"ci": {"branch": "*"}}, "ci.branch"),
        ({"ci": {"channel": "alpha"}}, "add a [channels] repository"),
        ({"ci": {"environment": "a' || 'b"}}, "ci.environment"),
        ({"ci": {"setup": [{"name": "nothing"}]}}, "either run or uses"),
        ({"ci": {"setup": [{"uses": "a/b@v1\n- run: x"}]}}, "uses should be"),
        ({"ci": {"setup": [{"run": "x", "with": json.loads("[" * 30 + "]" * 30)}]}}, "nested deeper"),
        ({"ci": {"gate-cron": "0 25 * * *"}}, "minute, hour"),
        (promotion({"to": "gamma"}), "add it to channels.names"),
        (promotion({"to": "alpha"}), "both alpha"),
        (promotion({"cron": "weekly"}), "minute, hour"),
        (promotion({"cron": "0 9 * * mon"}, {"to": "latest", "cron": "0  9 * * MON"}), "share a cron"),
        (promotion({"environment": "a"}, {"environment": "b"}), "different environments"),
        (promotion({"environment": "release"}), "holds the signing key"),
        ({"channels": CHANNELS, "ci": {"environment": "channels"}}, "holds the signing key"),
        (later(permissions={"id-token": "write"}), "could sign as the release workflow"),
        (later(permissions="write-all"), "could sign as the release workflow"),
        (later(environment={"name": "Release"}), "holds the signing key"),
        (later(environment="${{ 'release' }}", env={"A": "${{ secrets.RELKIT_KEY }}"}), "could read"),
        (later(steps=None, uses=ACTION, secrets="inherit"), "inherit all secrets"),
        (later(steps=None, uses=ACTION, secrets={"A": "${{ secrets.RELKIT_KEY }}"}), "could read"),
        (later(uses="./.github/workflows/x.yml"), "either steps"),
        (later(steps=["true"]), "list of tables"),
        (later(steps=None, uses=f"./{TESTS}"), "does not exist"),
        (later(needs="tests"), "needs tests, but"),
        (later(needs="promote") | {"release": {"url": "https://example.com/{tag}"}}, "wait for each other"),
        (later(**{"if": "env.MODE == 'a'"}), "env.MODE has no value before the job starts"),
        (later(env={"TAG": "${{ vars.TAG }}"}, name="${{ env.TAG }}"), "env.TAG has no value"),
        (STORES | later(permissions={"id-token": "write"}, environment="Channels"), "publish to the stores"),
        ({"ci": {"gate": [{"uses": f"./{TESTS}"}]}}, "does not exist"),
        ({"ci": {"gate": [{"uses": f"a/b/{TESTS}@v1", "if": "false"}]}}, "not if"),
        ({"ci": {"gate": [{"uses": f"a/b/{TESTS}@v1", "secrets": "inherit"}]}}, "inherit all secrets"),
        ({"ci": {"install": {"skip": ["linux-s390x"]}}}, "not among build.targets"),
        ({"ci": {"nightly": {}}, "channels": CHANNELS}, "add it to channels.names"),
        ({"ci": {"nightly": {"channel": "latest"}}}, "latest never takes"),
        ({"ci": {"nightly": {}, "branch": "main"}}, "no tag can be released"),
        (
            {"ci": {"channel": "stable"}, "channels": CHANNELS | {"aliases": {"stable": "latest"}}},
            "write latest",
        ),
        ({"codesign.macos": APPLE | {"environment": "Release"}}, "holds the signing key"),
        ({"codesign.macos": APPLE | {"environment": "a"}, "ci": {"environments": False}}, "is false"),
        ({"ci": {"environments": False, "environment": "sealing"}}, "ci.environments is false"),
        ({"ci": SAMPLE["ci"] | {"environments": False}, "channels": CHANNELS}, "production is named"),
        ({"ci": {"environments": False, "setup": [{"run": "${{ toJSON(secrets) }}"}]}}, "could read"),
    ],
)
def test_a_config_that_could_not_release_safely_is_refused(top, tables, said):
    assert said in generate(top, tables).exits(2).stderr
    assert not (top / ".github").exists()
