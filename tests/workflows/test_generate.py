import json
import re
import sys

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
    "another host": OWN_STEPS | {"release": {"url": "https://downloads.example.com/{tag}"}},
}


def configure(folder, tables=None, **more):
    tables = (tables or {}) | more
    merged = MINIMAL | {name: MINIMAL.get(name, {}) | table for name, table in tables.items()}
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


def test_the_manuals_example_generates_clean_workflows(top):
    example = re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs/ci.md").read_text(), re.DOTALL)[1]
    rest = {name: table for name, table in MINIMAL.items() if name != "ci"} | {"channels": CHANNELS}
    write_files(top, {"relkit.toml": to_toml(rest) + example})
    relkit("generate", cwd=top).exits(0)
    assert_linters_find_nothing(top)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_linters_find_nothing(top, shape):
    generate(top, SHAPES[shape]).exits(0)
    assert_linters_find_nothing(top)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_sealing_job_can_sign_and_it_runs_no_step_of_the_users(top, shape):
    generate(top, SHAPES[shape]).exits(0)
    jobs = {(name, key): job for name in NAMES for key, job in workflow(top, name)["jobs"].items()}
    sealing = jobs.pop(("release.yml", "publish"))
    assert all(workflow(top, name)["permissions"] == {} for name in NAMES)
    assert not re.search("id-token|RELKIT_KEY", json.dumps(list(jobs.values())))
    assert sealing["environment"] == "release" not in [job.get("environment") for job in jobs.values()]
    assert ("id-token" in sealing["permissions"]) == (shape != "branch and key")
    assert all(step["uses"].partition("@")[0] in PINS for step in sealing["steps"] if "uses" in step)
    commands = [step["run"].split()[:2] for step in sealing["steps"] if "run" in step]
    assert commands == [["mkdir", "relkit-tool"], ["relkit", "seal"], ["relkit", "publish"]]
    packs = [("release.yml", name) for name in sealing["needs"]]
    for place in (*packs, ("release.yml", "gate"), ("gate.yml", "gate")):
        assert jobs[place]["permissions"] == {"contents": "read"}
        assert "environment" not in jobs[place]
        assert not re.search(r"secrets\.|github\.token", json.dumps(jobs[place]))


def test_a_public_repository_registers_with_github_before_it_publishes(top):
    generate(top).exits(0)
    steps = workflow(top, "release.yml")["jobs"]["publish"]["steps"]
    seal, attest, publish = steps[-4:-1]
    assert (seal["name"], publish["id"]) == ("Seal", "publish")
    assert attest["uses"].startswith("actions/attest@")
    assert attest["with"] == {"subject-checksums": "${{ runner.temp }}/release/SHA256SUMS"}
    assert attest["if"] == "${{ !github.event.repository.private }}"


def test_installers_are_tried_on_each_system_before_a_channel_moves(top):
    generate(top).exits(0)
    jobs = workflow(top, "release.yml")["jobs"]
    assert jobs["install"]["strategy"]["matrix"]["runner"] == ["ubuntu-24.04", "macos-15", "windows-2025"]
    assert [step.get("shell") for step in jobs["install"]["steps"][2:]] == [None, "powershell", "pwsh"]
    assert jobs["promote"]["needs"] == ["publish", "install"]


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
    assert release["on"]["push"]["tags"] == ["hello/v[0-9]*"]
    assert release["jobs"]["publish"]["environment"] == "hello-release"
    assert release["jobs"]["pack-linux-x64"]["defaults"]["run"]["working-directory"] == "tools/hé llo"
    assert workflow(tmp_path, "c++filt-release.yml")["on"]["push"]["tags"] == [r"c\+\+filt/v[0-9]*"]
    assert_linters_find_nothing(tmp_path)


def test_a_folders_name_never_becomes_an_expression(top):
    assert "plain text" in generate(top / "${{ github.token }}").exits(2).stderr


def test_check_fails_on_any_difference_and_writes_nothing(top):
    assert "release.yml is missing" in check(configure(top)).exits(1).stdout
    assert not (top / ".github").exists()
    generate(top).exits(0)
    check(top).exits(0)
    edit(top / RELEASE, "needs: gate", "needs: []")
    assert "+    needs: gate" in check(top).exits(1).stdout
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
    assert (text.count(own), text.count(users), text.count(PINS["actions/checkout"])) == (7, 4, 0)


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
    assert re.findall("acme/tool@.*", (top / RELEASE).read_text()) == [f"acme/tool@{'e' * 40}"] * 4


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
    for name in jobs["publish"]["needs"]:
        (row,) = jobs[name]["strategy"]["matrix"]["include"]
        assert seal["env"][variables[row["target"]]] == f"${{{{ needs.{name}.outputs.digest }}}}"
    text = (top / RELEASE).read_text()
    assert text.count("--require-hashes --only-binary :all:") == text.count("name: Install relkit")
    assert text.count("retention-days: 7") == text.count("actions/upload-artifact@")


def test_pack_needs_none_of_the_packages_that_a_pack_job_may_lack(tmp_path):
    project = make_project(tmp_path, build={"targets": ["linux-x64"]})
    modules = [name.replace("-", "_") for name in NOT_FOR_PACKING]
    program = f"import sys; sys.modules.update(dict.fromkeys({modules})); import relkit.__main__"
    run(sys.executable, "-c", program, "pack", cwd=project.root).exits(0)


def test_a_pack_job_on_its_own_runner_keeps_the_rest_of_the_lock(top):
    generate(top, OWN_STEPS).exits(0)
    install = workflow(top, "release.yml")["jobs"]["pack-linux-x64"]["steps"][2]["run"]
    lock = (CHECKOUT / "requirements/runtime.txt").read_text()
    write_files(top, {"source/requirements/runtime.txt": lock})
    run("sh", "-ec", re.search("^awk .*", install, re.MULTILINE)[0], cwd=top).exits(0)
    entries = re.split(r"(?m)^(?=\w)", lock)
    kept = [entry for entry in entries if not entry.startswith(NOT_FOR_PACKING)]
    assert (top / "pack.txt").read_text() == "".join(kept)
    assert len(entries) - len(kept) == len(NOT_FOR_PACKING)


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


def reusable(job, env=""):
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
    ],
)
def test_a_config_that_could_not_release_safely_is_refused(top, tables, said):
    assert said in generate(top, tables).exits(2).stderr
    assert not (top / ".github").exists()
