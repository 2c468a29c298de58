import pytest

from relkit.pins.check import online
from tests.support.repositories import commit, git, write_files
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


def check_online(folder, text, exception=None, env=None):
    config = f'[pins]\nignore = [{{ uses = "{exception}", reason = "known" }}]\n' if exception else ""
    write_files(folder, {CI: text, "relkit.toml": config})
    return check(folder, "--online", env=env)


def action(server, name, text=NODE_ACTION, tag=None):
    return f"{name}@{server.commit(name, {'action.yml': text}, tag=tag)}"


def forked(server, name):
    """A commit that the server hands out, although only a pull request leads to it."""
    action(server, name)
    sha = server.commit(name, {"index.js": "from a fork"})
    git(server.root / name, "update-ref", "refs/pull/1/head", sha)
    git(server.root / name, "reset", "--hard", "HEAD~")
    return f"{name}@{sha}"


def test_offline_nobody_is_asked(tmp_path, server):
    write_files(tmp_path, {CI: workflow(f"a/b@{SHA}")})
    check(tmp_path).exits(0)
    assert server.requests == []


def test_a_commit_of_any_branch_or_tag_passes(tmp_path, server):
    below_tag = action(server, "a/b")
    action(server, "a/b")
    git(server.root / "a/b", "tag", "--annotate", "--message", "Release", "v1.0.0")
    tag_object = git(server.root / "a/b", "rev-parse", "v1.0.0")
    git(server.root / "a/b", "switch", "--orphan", "other")
    git(server.root / "a/b", "branch", "--delete", "--force", "main")
    below_branch, tip = action(server, "a/b", NODE_ACTION + "\n"), action(server, "a/b")
    uses = [below_tag, below_branch.upper(), tip, f"a/b@{tag_object}"]
    outcome = check_online(tmp_path, workflow(*uses)).exits(0)
    assert statuses(outcome) == [(text, "pass") for text in uses]
    assert outcome.json["not_asked"] == []


@pytest.mark.parametrize("exception", [None, "a/b"])
@pytest.mark.parametrize("over", ["http", "folder"])
def test_a_forks_commit_fails_although_the_server_has_it(tmp_path, server, exception, over):
    env = {"GITHUB_SERVER_URL": server.root} if over == "folder" else None
    outcome = check_online(tmp_path, workflow(forked(server, "a/b")), exception, env)
    assert "on no branch or tag of a/b" in only_result(outcome.exits(1))["detail"]


def test_a_repository_that_cannot_be_asked_is_unchecked_and_asked_once(tmp_path, server):
    uses = [f"a/gone@{SHA}", f"a/gone/sub@{SHA}"]
    assert statuses(check_online(tmp_path, workflow(*uses)).exits(3)) == [
        (text, "unchecked") for text in uses
    ]
    assert server.connections("a/gone") == 1
    assert statuses(check_online(tmp_path, workflow(uses[0]), "a/gone").exits(0)) == [(uses[0], "ignored")]


@pytest.mark.parametrize("answered", range(1, 12))
def test_a_server_that_fails_at_any_point_never_gives_a_pass(tmp_path, server, answered):
    uses = action(server, "a/b", composite("c/d@v1"))
    server.commit("a/b")
    answer = server.answer
    server.answer = lambda request: answer(request) if len(server.requests) <= answered else None
    assert check_online(tmp_path, workflow(uses)).code in (1, 3)


def test_an_exact_comment_must_be_true_and_a_floating_one_only_warns(tmp_path, server):
    old = action(server, "a/b", tag="v1.0.0")
    action(server, "a/b", tag="v1.1.0")
    for tag in ("v1", "v1.1", "cli/v3.0.0"):
        git(server.root / "a/b", "tag", tag)
    expected = {
        "# v1.0.0": "pass",
        "#1.0.0 (keep)": "pass",
        "# see the notes": "pass",
        "# v1.1.0": "fail",
        "# 1.1.0": "fail",
        "# tag=v1.1.0": "fail",
        "# v1.1.0, the latest": "fail",
        "# v1.1.0.": "fail",
        "# cli/v3.0.0": "fail",
        "# v7.7.7": "fail",
        "# v1": "warn",
        "# v1.1": "warn",
    }
    outcome = check_online(tmp_path, workflow(*(f"{old} {comment}" for comment in expected)), "a/b").exits(1)
    assert dict(zip(expected, (status for _, status in statuses(outcome)), strict=True)) == expected


def test_what_an_action_uses_in_turn_is_checked_with_the_chain_shown(tmp_path, server):
    inner = action(server, "c/inner", composite("e/loose@v1", "docker://alpine:3"))
    outer = action(server, "a/outer", composite(inner))
    action(server, "c/inner", composite(f"e/loose@{SHA}"))
    outcome = check_online(tmp_path, workflow(outer)).exits(1)
    assert statuses(outcome) == [
        (outer, "pass"),
        (inner, "pass"),
        ("e/loose@v1", "fail"),
        ("docker://alpine:3", "fail"),
    ]
    loose = outcome.json["results"][2]
    assert (loose["file"], loose["line"]) == (CI, 5)
    assert f"{outer} (action.yml:4) -> {inner} (action.yml:4) -> e/loose@v1" in loose["detail"]
    assert "relkit pin" not in loose["detail"]
    assert ("e/loose@v1", "ignored") in statuses(check_online(tmp_path, workflow(outer), "e/loose"))
    assert ("e/loose@v1", "fail") in statuses(check_online(tmp_path, workflow(outer), "a/outer"))


def test_a_forks_commit_further_down_fails(tmp_path, server):
    inner = forked(server, "c/inner")
    assert (inner, "fail") in statuses(
        check_online(tmp_path, workflow(action(server, "a/b", composite(inner))))
    )


def test_a_reusable_workflows_local_calls_are_read_at_its_commit(tmp_path, server):
    files = {
        ".github/workflows/outer.yml": job("uses: ./.github/workflows/inner.yml"),
        ".github/workflows/inner.yml": workflow("$/tool", "./tool"),
        "tool/action.yaml": composite("$/tool", "c/d@v1"),
    }
    uses = f"a/ci/.github/workflows/outer.yml@{server.commit('a/ci', files)}"
    assert statuses(check_online(tmp_path, job(f"uses: {uses}")).exits(1)) == [
        (uses, "pass"),
        ("./.github/workflows/inner.yml", "pass"),
        ("$/tool", "pass"),
        ("./tool", "unchecked"),
        ("c/d@v1", "fail"),
    ]


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"README.md": ""}, "unchecked"),
        ({"action.yml": "runs: ["}, "unchecked"),
        ({"action.yml": NODE_ACTION + "#" * 3_000_000}, "unchecked"),
        ({"Dockerfile": "RUN true"}, "unchecked"),
        ({"action.yml": "runs: {image: Dockerfile}"}, "unchecked"),
    ],
    ids=["missing", "broken", "oversized", "broken dockerfile", "missing dockerfile"],
)
def test_an_action_that_cannot_be_read_is_no_pass(tmp_path, server, files, status):
    uses = f"a/b@{server.commit('a/b', files)}"
    assert (uses, status) in statuses(check_online(tmp_path, workflow(uses)))


@pytest.mark.parametrize("metadata", [{}, {"sub/action.yml": "runs: {using: docker, image: ./Dockerfile}"}])
def test_the_images_of_a_remote_actions_dockerfile_are_judged(tmp_path, server, metadata):
    files = {"sub/Dockerfile": f"FROM alpine@{DIGEST}\nFROM node:latest\n"} | metadata
    uses = f"a/b/sub@{server.commit('a/b', files)}"
    outcome = check_online(tmp_path, workflow(uses)).exits(1)
    assert statuses(outcome) == [(uses, "pass"), (f"alpine@{DIGEST}", "pass"), ("node:latest", "fail")]
    assert f"{uses} (sub/Dockerfile:2) -> node:latest" in outcome.json["results"][2]["detail"]
    check_online(tmp_path, workflow(uses), "node").exits(0)


@pytest.mark.parametrize("limit", ["CHAIN_LIMIT", "FOLLOWED_LIMIT"])
def test_a_chain_past_a_limit_is_unchecked(tmp_path, server, monkeypatch, limit):
    monkeypatch.setattr(online, limit, 1)
    inner = action(server, "c/inner")
    outcome = check_online(tmp_path, workflow(action(server, "a/b", composite(inner)))).exits(3)
    assert (inner, "unchecked") in statuses(outcome)


def test_a_private_action_is_read_with_the_token(tmp_path, server):
    uses = action(server, "a/b", composite("c/d@v1"))
    server.token = "private-token"
    assert ("c/d@v1", "fail") in statuses(
        check_online(tmp_path, workflow(uses), env={"GH_TOKEN": server.token})
    )


def test_run_from_a_git_hook_it_leaves_the_users_repository_alone(tmp_path, server):
    uses = action(server, "a/b")
    server.commit("a/b")
    commit(tmp_path, {CI: workflow(uses)})

    def snapshot():
        return {path: path.read_bytes() for path in (tmp_path / ".git").rglob("*") if path.is_file()}

    before = snapshot()
    hook = {
        "GIT_DIR": tmp_path / ".git",
        "GIT_WORK_TREE": tmp_path,
        "GIT_INDEX_FILE": tmp_path / ".git/index",
    }
    check(tmp_path, "--online", env=hook).exits(0)
    assert snapshot() == before
