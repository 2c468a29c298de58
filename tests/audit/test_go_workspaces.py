"""go.work decides what its modules are built with."""

import pytest

from tests.support.osv import record

MODULE = "module example.com/{}\ngo 1.22\n{}\n"
FIXED = MODULE.format("app", "require example.com/bad v2.0.0")
OLDER = "replace example.com/bad => example.com/bad v1.0.0\n"
BAD = ["pkg:golang/example.com/bad@v1.0.0"]


@pytest.mark.parametrize("path", [".", "app", "app/go.mod", "go.work"])
def test_a_replacement_in_go_work_is_audited(gate, path):
    base = gate.commit({"app/go.mod": FIXED, "go.work": "go 1.22\nuse ./app\n"})
    gate.run(path).exits(0)
    gate.write({"go.work": f"go 1.22\nuse (\n\t./app\n)\n{OLDER}"})
    (result,) = gate.run(path, "--base", base).exits(1).results("fail")
    assert ([result["subject"]], result["file"], result["line"]) == (BAD, "go.work", 5)


def test_another_members_replacement_and_requirements_count(gate):
    gate.write(
        {"app/go.mod": FIXED, "lib/go.mod": MODULE.format("lib", OLDER), "go.work": "use ./app\nuse ./lib\n"}
    )
    assert gate.run("app").exits(1).subjects("fail") == BAD
    gate.write(
        {
            "app/go.mod": MODULE.format("app", ""),
            "lib/go.mod": MODULE.format("lib", "require example.com/bad v1.0.0"),
        }
    )
    assert gate.run("app").exits(1).subjects("fail") == BAD
    assert gate.run().exits(1).subjects("fail") == BAD


def test_the_workspaces_toolchain_counts(gate):
    gate.knows(record("GO-2", "stdlib", ecosystem="Go", fixed="1.22.5"))
    gate.write({"go.mod": FIXED, "go.work": "go 1.22\ntoolchain go1.22.1\nuse .\n"})
    assert gate.run().exits(1).subjects("fail") == ["pkg:golang/stdlib@v1.22.1"]


def test_go_work_hides_nothing_that_the_module_alone_would_use(gate):
    work = "use .\nreplace example.com/bad => example.com/bad v2.0.0\n"
    gate.write({"go.mod": FIXED.replace("v2", "v1"), "go.work": work})
    assert gate.run().exits(1).subjects("fail") == BAD


def test_a_module_outside_the_workspace_is_left_alone(gate):
    gate.write(
        {"app/go.mod": FIXED, "lib/go.mod": MODULE.format("lib", ""), "go.work": f"use ./lib\n{OLDER}"}
    )
    gate.run().exits(0)


@pytest.mark.parametrize("work", ["use .\nuse ./gone\n", "use .\nuse ../outside\n", "use (\n", b"\xff"])
def test_a_workspace_that_cannot_be_read_whole_is_unchecked(gate, work):
    gate.write({"go.mod": FIXED, "../outside/go.mod": MODULE.format("lib", ""), "go.work": work})
    gate.run("go.mod").exits(3)
