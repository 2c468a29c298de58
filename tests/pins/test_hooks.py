import re
import shlex

import yaml

from tests.support.commands import relkit
from tests.support.needs import CHECKOUT
from tests.support.repositories import commit
from tests.support.workflows import CI, workflow

HOOKS = {hook["id"]: hook for hook in yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())}


def test_one_hook_fails_until_the_other_has_pinned(tmp_path, server):
    def run_hook(name):
        return relkit(*shlex.split(HOOKS[name]["entry"])[1:], cwd=tmp_path)

    server.commit("a/b", tag="v1")
    commit(tmp_path, {CI: workflow("a/b@v1")})
    run_hook("relkit-check-pins").exits(1)
    run_hook("relkit-pin").exits(0)
    run_hook("relkit-check-pins").exits(0)


def test_the_hooks_run_for_the_files_that_bear_on_pins():
    names = [
        CI,
        "action.yml",
        "tools/a/action.yaml",
        "relkit.toml",
        "a/Dockerfile",
        "a/lint.dockerfile",
        "Dockerfile.ci",
        "compose.yml",
        "transaction.yml",
    ]
    for hook in HOOKS.values():
        assert [name for name in names if re.search(hook["files"], name)] == names[:7]
