import json
import os
import sys

import pytest

from relkit.pins.check import run
from tests.support import commands
from tests.support.commands import relkit
from tests.support.needs import shared_data
from tests.support.repositories import commit, write_files
from tests.support.workflows import (
    CI,
    DIGEST,
    NODE_ACTION,
    SHA,
    check,
    composite,
    job,
    only_result,
    statuses,
    workflow,
)

SLSA = "slsa-framework/slsa-github-generator/.github/workflows/generator_generic_slsa3.yml"


def check_text(folder, text, config=None):
    write_files(folder, {CI: text} | ({"relkit.toml": config} if config else {}))
    return check(folder)


def test_the_sample_repository_gives_exactly_its_expected_results(tmp_path):
    data = shared_data("workflows")
    expected = json.loads((data / "expected.json").read_text())
    results = check(tmp_path, data / "repo").exits(1).json["results"]
    for status in ("fail", "unchecked"):
        found = [result for result in results if result["status"] == status]
        places = [
            f"{result['file']}:{result['line']}" if "line" in result else result["file"] for result in found
        ]
        assert sorted(places) == sorted(expected[status])


def test_a_failure_has_its_file_line_and_fix(tmp_path):
    outcome = check_text(tmp_path, workflow("actions/checkout@v4")).exits(1)
    assert only_result(outcome) == {
        "check": "pin",
        "status": "fail",
        "subject": "actions/checkout@v4",
        "detail": "not pinned to a full commit SHA; run `relkit pin`",
        "file": CI,
        "line": 5,
    }
    assert "--online" in outcome.json["not_asked"][0]


@pytest.mark.parametrize(
    ("uses", "status"),
    [
        (f"a/b@{SHA}", "pass"),
        (f"a/b/c/d@{SHA.upper()}", "pass"),
        (f"a/b@{SHA[:-1]}", "fail"),
        (f"a/b@{SHA}0", "fail"),
        (f"a/b@{SHA}\u00a0", "fail"),
        (f"a/b@{'٣' * 40}", "fail"),
        (f"a/b@main@{SHA}", "fail"),
        (f"a/b@refs/heads/{SHA}", "fail"),
        (f"a/b/../../c/main@{SHA}", "fail"),
        (f"../b@{SHA}", "fail"),
        ("a/b", "fail"),
        ("''", "fail"),
        ("a/b@${{ inputs.ref }}", "unchecked"),
        (f"a/{'b' * 1000}@{SHA}", "unchecked"),
        (f"docker://localhost:5000/a/b:1@{DIGEST}", "pass"),
        (f"Docker://a@{DIGEST}", "pass"),
        ("docker://localhost:5000/a", "fail"),
        (f"docker://a@{DIGEST[:-1]}", "fail"),
        (f"docker://a:1 b@{DIGEST}", "fail"),
        (f"{SLSA}@v2.1.0", "ignored"),
        (f"{SLSA}@v2", "fail"),
        (f"{SLSA}@main", "fail"),
        ("slsa-framework/slsa-github-generator-fork@v2.1.0", "fail"),
    ],
    ids=lambda value: value[:60],
)
def test_only_a_whole_commit_or_digest_is_a_pin(tmp_path, uses, status):
    assert only_result(check_text(tmp_path, workflow(uses)))["status"] == status


@pytest.mark.parametrize(
    "text",
    [
        job("steps:", "  - uses: a/b@v1", f"    uses: a/b@{SHA}"),
        job("steps:", "  - uses: a/b@v1", "steps: []"),
        job("STEPS:", "  - Uses: a/b@v1"),
        job("steps:", '  - "\\x75ses": "a/b\\x40v1"'),
        job("steps:", "  - ? uses", "    : !!str a/b@v1"),
        job("env: &step {uses: a/b@v1}", "steps:", "  - <<: *step"),
        job(f"env: {{a: &it a/b@{SHA}, b: &it a/b@v1}}", "steps:", "  - uses: *it"),
        job("steps:", "  - parallel:", "      - parallel: [{uses: a/b@v1}]"),
        job("steps: []") + "---\n" + workflow("a/b@v1"),
    ],
)
def test_no_way_of_writing_yaml_hides_a_reference(tmp_path, text):
    assert ("a/b@v1", "fail") in statuses(check_text(tmp_path, text).exits(1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither `jobs` nor `runs`"),
        ("- a list\n", "neither `jobs` nor `runs`"),
        ("jobs: [a]\n", "line 1: `jobs` should be a mapping"),
        (job("steps: ${{ fromJSON(vars.STEPS) }}"), "line 4: steps should be a list"),
        (job("steps:", "  - uses: [a/b@v1]"), "line 5: `uses` should be text"),
        (job("steps:", "  - ${{ 'uses' }}: a/b@v1"), "line 5: a step should be a mapping"),
        (job("steps: *missing"), "line 4: *missing names no value"),
        (job("steps: &loop [{parallel: *loop}]"), "*loop names no value"),
        ("jobs:\n\ta: b\n", "line 2: not valid YAML"),
        ("jobs: \0\n", "not valid YAML"),
        (workflow("a/b@v1").encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_understood_is_unchecked(tmp_path, text, cause):
    result = only_result(check_text(tmp_path, text).exits(3))
    assert (result["status"], result["file"]) == ("unchecked", CI)
    assert cause in result["detail"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_line_endings_marks_and_odd_names_change_nothing(tmp_path, ending, mark):
    name = ".github/workflows/Prüfung 1.YML"
    commit(tmp_path / "my repo", {name: mark + workflow("a/b@v1").replace("\n", ending)})
    result = only_result(check(tmp_path, "my repo").exits(1))
    assert (result["file"], result["line"], result["subject"]) == (name, 5, "a/b@v1")


def test_finding_no_workflow_is_not_a_pass(tmp_path):
    write_files(tmp_path, {"good/" + CI: workflow(f"a/b@{SHA}"), "empty/README.md": ""})
    assert "found no workflow" in only_result(check(tmp_path / "empty").exits(3))["detail"]
    check(tmp_path, "good").exits(0)
    check(tmp_path, "good", "empty").exits(3)


def test_a_path_that_does_not_exist_is_a_usage_error(tmp_path):
    assert "nowhere does not exist" in check(tmp_path, "nowhere").exits(2).stderr


def test_a_workflow_with_only_scripts_passes(tmp_path):
    assert statuses(check_text(tmp_path, job("steps: [{run: make}]")).exits(0)) == [(CI, "pass")]


def test_what_git_ignores_is_left_out_and_what_is_not_yet_added_is_not(tmp_path):
    commit(tmp_path, {".gitignore": "node_modules\n", CI: workflow(f"a/b@{SHA}")})
    write_files(
        tmp_path, {"node_modules/x/action.yml": composite("c/d@v1"), "x/action.yaml": composite("e/f@v1")}
    )
    assert statuses(check(tmp_path)) == [(f"a/b@{SHA}", "pass"), ("e/f@v1", "fail")]


def test_a_workflow_that_is_a_broken_link_is_unchecked(tmp_path):
    write_files(tmp_path, {CI: workflow(f"a/b@{SHA}")})
    (tmp_path / ".github/workflows/link.yml").symlink_to("gone.yml")
    commit(tmp_path)
    assert (".github/workflows/link.yml", "unchecked") in statuses(check(tmp_path).exits(3))


def test_only_a_plain_folder_named_workflows_holds_workflows_itself(tmp_path):
    write_files(tmp_path / "workflows", {"loose.yml": workflow("a/b@v1")})
    assert statuses(check(tmp_path, "workflows")) == [("a/b@v1", "fail")]
    write_files(tmp_path / "workflows", {CI: workflow(f"c/d@{SHA}")})
    assert statuses(check(tmp_path, "workflows")) == [(f"c/d@{SHA}", "pass")]


def test_a_subfolder_means_its_whole_repository_unless_it_is_named(tmp_path):
    commit(tmp_path, {CI: workflow("a/b@v1"), "tools/action.yml": composite(f"c/d@{SHA}")})
    assert [result["file"] for result in check(tmp_path / "tools").json["results"]] == [
        CI,
        "tools/action.yml",
    ]
    assert only_result(check(tmp_path / "tools", ".").exits(0))["file"] == "tools/action.yml"


def test_several_repositories_are_told_apart_and_keep_their_own_exceptions(tmp_path):
    exception = '[pins]\nignore = [{ uses = "a/b", reason = "ours" }]\n'
    commit(tmp_path / "one", {CI: workflow("a/b@v1"), "relkit.toml": exception})
    commit(tmp_path / "two", {CI: workflow("a/b@v1")})
    results = check(tmp_path, "one", "two").exits(1).json["results"]
    assert [(result["file"], result["status"]) for result in results] == [
        (f"one/{CI}", "ignored"),
        (f"two/{CI}", "fail"),
    ]


def test_a_named_file_is_checked_alone_and_the_report_says_so(tmp_path):
    write_files(
        tmp_path, {"any name.txt": workflow(f"a/b@{SHA}", "./x"), "x/action.yml": composite("c/d@v1")}
    )
    outcome = check(tmp_path, "any name.txt").exits(0)
    assert statuses(outcome) == [(f"a/b@{SHA}", "pass")]
    assert any("local actions" in item for item in outcome.json["not_asked"])


def test_a_named_file_can_be_followed_to_what_it_calls_and_no_further(tmp_path):
    other = {".github/workflows/other.yml": workflow("e/f@v1")}
    commit(tmp_path, {CI: workflow("./x"), "x/action.yml": composite("c/d@v1")} | other)
    assert statuses(check(tmp_path, "--follow", CI).exits(1)) == [("./x", "pass"), ("c/d@v1", "fail")]


def test_a_workflow_that_github_never_runs_is_ignored_unless_it_is_named(tmp_path):
    nested = f"vendor/crate/{CI}"
    commit(tmp_path, {CI: workflow(f"a/b@{SHA}"), nested: workflow("c/d@v1")})
    assert statuses(check(tmp_path).exits(0)) == [(nested, "ignored"), (f"a/b@{SHA}", "pass")]
    assert "Pinned 0 references" in relkit("pin", cwd=tmp_path).exits(0).stdout
    for named in ("vendor/crate", nested):
        assert statuses(check(tmp_path, named).exits(1)) == [("c/d@v1", "fail")]
    assert "unchecked" in dict(statuses(check(tmp_path, "vendor").exits(3))).values()


def test_outside_a_repository_every_folders_workflows_count(tmp_path):
    write_files(tmp_path, {f"one/{CI}": workflow("c/d@v1")})
    assert statuses(check(tmp_path).exits(1)) == [("c/d@v1", "fail")]


def test_local_calls_are_followed_out_of_a_named_folder(tmp_path):
    commit(tmp_path, {CI: workflow(".\\x\\"), "x/action.yml": composite("$/x", "c/d@v1")})
    found = statuses(check(tmp_path, ".github/workflows").exits(1))
    assert found == [(".\\x\\", "pass"), ("$/x", "pass"), ("c/d@v1", "fail")]


@pytest.mark.parametrize("uses", ["./checked-out-later", "./ignored", "./../beside"])
def test_a_local_action_that_is_not_in_the_repository_is_unchecked(tmp_path, uses):
    write_files(tmp_path, {"beside/action.yml": NODE_ACTION})
    commit(
        tmp_path / "repo", {CI: workflow(uses), ".gitignore": "ignored\n", "ignored/action.yml": NODE_ACTION}
    )
    assert statuses(check(tmp_path / "repo").exits(3)) == [(uses, "unchecked")]


def checkout(inputs="", more=""):
    return f"  - {{uses: actions/checkout@{SHA}, with: {{{inputs}}}{more}}}"


LOCAL = "  - uses: ./tools/x"
PULL_REQUEST_HEAD = "ref: '${{ github.event.pull_request.head.sha }}'"


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([checkout(), LOCAL], "pass"),
        ([checkout("repository: '${{ github.repository }}', ref: '${{github.sha}}'"), LOCAL], "pass"),
        ([checkout(PULL_REQUEST_HEAD), LOCAL], "pass"),
        ([checkout("repository: c/d"), LOCAL], "unchecked"),
        ([checkout("Ref: main"), LOCAL], "unchecked"),
        ([checkout("ref: '${{ inputs.ref }}'"), LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: ./Tools/"), LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: tools\\x"), LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: '${{ github.workspace }}/tools'"), LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: '${{ inputs.path }}'"), LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: /home/runner/work/a/a"), LOCAL], "unchecked"),
        ([checkout("'${{ insert }}': '${{ fromJSON(vars.A) }}'"), LOCAL], "unchecked"),
        ([f"  - parallel: [{checkout('repository: c/d')[4:]}]", LOCAL], "unchecked"),
        ([checkout("repository: c/d, path: tool"), LOCAL], "pass"),
        ([checkout("repository: c/d, path: 'other/${{ inputs.path }}'"), LOCAL], "pass"),
        ([checkout("repository: c/d"), "  - uses: $/tools/x"], "pass"),
        ([LOCAL, checkout("repository: c/d")], "pass"),
        ([checkout("repository: c/d"), checkout(), LOCAL], "pass"),
        ([checkout("repository: c/d"), checkout(more=", if: inputs.a"), LOCAL], "unchecked"),
        ([checkout("path: own"), "  - uses: ./own/tools/x"], "pass"),
        ([checkout("path: tools"), LOCAL], "unchecked"),
    ],
)
def test_a_local_action_under_another_checkout_is_unchecked(tmp_path, steps, status):
    write_files(tmp_path, {"tools/x/action.yml": NODE_ACTION})
    found = statuses(check_text(tmp_path, job("steps:", *steps)))
    assert [status for subject, status in found if subject.endswith("tools/x")] == [status]


@pytest.mark.parametrize(
    "on", ["pull_request_target", "[push, pull_request_target]", "{pull_request_target: }"]
)
def test_a_strangers_pull_request_is_not_the_files_that_were_checked(tmp_path, on):
    write_files(tmp_path, {"tools/x/action.yml": NODE_ACTION})
    text = job("steps:", checkout(PULL_REQUEST_HEAD), LOCAL).replace("push", on)
    assert "line 5 checks out another repository or ref" in check_text(tmp_path, text).exits(3).stdout


def test_worker_processes_import_nothing_from_the_checkout(tmp_path):
    """Windows and macOS start each worker as a new Python, which looks in its current folder first."""
    program = """if __name__ == "__main__":
        import multiprocessing
        from relkit.pins.check import run as pins
        multiprocessing.set_start_method("spawn")
        pins.SMALLEST_BATCH, pins.cores = 1, lambda: 2
        raise SystemExit(pins.check_workflows([]).exit_code)"""
    planted = f"open({str(tmp_path / 'ran')!r}, 'w')"
    files = {CI: workflow(f"a/b@{SHA}"), "action.yml": NODE_ACTION, "multiprocessing.py": planted}
    write_files(tmp_path / "checkout", files)
    write_files(tmp_path, {"program.py": program})
    commands.run(sys.executable, tmp_path / "program.py", cwd=tmp_path / "checkout").exits(0)
    assert not (tmp_path / "ran").exists()


def test_no_program_of_the_checkout_is_run(tmp_path):
    commit(tmp_path, {CI: workflow(f"a/b@{SHA}"), "git": "#!/bin/sh\ntouch ran\n"})
    (tmp_path / "git").chmod(0o755)
    check(tmp_path, env={"PATH": f".::{os.environ['PATH']}"}).exits(0)
    assert not (tmp_path / "ran").exists()


def test_files_shared_among_processes_give_the_same_report(tmp_path, monkeypatch):
    files = {f".github/workflows/{number}.yml": workflow(f"a/b@v{number}", "./x") for number in range(7)}
    config = '[pins]\nignore = [{ uses = "a/b@v3", reason = "ours" }]\n'
    write_files(tmp_path, files | {CI: "[", "x/action.yml": composite("c/d@v1"), "relkit.toml": config})
    alone = check(tmp_path, ".github").exits(1).json
    monkeypatch.setattr(run, "SMALLEST_BATCH", 2)
    monkeypatch.setattr(run, "cores", lambda: 3)
    assert check(tmp_path, ".github").exits(1).json == alone
    assert len(alone["results"]) == 16


def test_an_actions_lock_is_named_but_is_no_pin(tmp_path):
    write_files(tmp_path, {".github/workflows/actions.lock": "version: v0.0.2\n"})
    assert "actions.lock" in check_text(tmp_path, workflow("a/b@v1")).exits(1).json["not_asked"][1]


@pytest.mark.parametrize(
    ("pattern", "uses", "status"),
    [
        ("acme/tool", "acme/tool@v1", "ignored"),
        ("acme/tool", "Acme/Tool/sub@v1", "ignored"),
        ("acme/tool", f"acme/tool@{SHA}", "pass"),
        ("acme/tool", "acme/tool-kit@v1", "fail"),
        ("acme/tool", "other/acme/tool@v1", "fail"),
        ("acme/tool/sub", "acme/tool/other@v1", "fail"),
        ("acme/tool@v1", "acme/tool@main", "fail"),
        ("acme/*", "acme/tool@v1", "ignored"),
        ("acme/*", "docker://acme/tool:1", "fail"),
        ("docker://acme/tool", "docker://acme/tool:1", "ignored"),
        ("ghcr.io/acme/*", "docker://ghcr.io/acme/tool:1", "ignored"),
        ("alpine", "docker://alpine:3", "ignored"),
        ("./made", "./made", "ignored"),
        ("docker://${{ vars['A'] }}", "docker://${{ vars['A'] }}", "ignored"),
    ],
)
def test_an_exception_covers_only_what_it_names(tmp_path, pattern, uses, status):
    config = f'[pins]\nignore = [{{ uses = "{pattern}", reason = "our own tags" }}]\n'
    result = only_result(check_text(tmp_path, workflow(uses), config))
    assert result["status"] == status
    assert ("our own tags" in result["detail"]) == (status == "ignored")


def test_an_exception_can_name_files(tmp_path):
    write_files(tmp_path, {"fixtures/bad/action.yml": "[", "action.yml": composite("a/b@v1")})
    config = f"""[pins]
    ignore = [
      {{ file = "fixtures/", reason = "test data" }},
      {{ file = "{CI}", uses = "a/b", reason = "trial" }},
    ]"""
    results = check_text(tmp_path, workflow("a/b@v1", "c/d@v1"), config).json["results"]
    assert [(result["file"], result["status"]) for result in results] == [
        (CI, "ignored"),
        (CI, "fail"),
        ("action.yml", "fail"),
        ("fixtures/bad/action.yml", "ignored"),
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('uses = "a/b"', "reason: is required"),
        ('uses = "a/b", reason = " "', "reason"),
        ('reason = "all of it"', "needs `uses`, `file` or both"),
    ],
)
def test_an_exception_needs_a_subject_and_a_reason(tmp_path, entry, cause):
    outcome = check_text(tmp_path, workflow("a/b@v1"), f"[pins]\nignore = [{{ {entry} }}]\n")
    assert cause in outcome.exits(2).stderr
