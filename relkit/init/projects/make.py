"""A Makefile, or Autotools' Makefile.am: the programs that it links. Neither is run."""

import re
from pathlib import Path, PurePosixPath

from relkit import git
from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    helpers_note,
    read_source,
    release_name,
    without_helpers,
)
from relkit.model.names import is_portable

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
AUTOCONF = "configure.ac"
# make builds for the machine that it runs on, and Windows has none.
_TARGETS = ("linux-x64", "linux-arm64", "macos-arm64")
_ASSIGNMENT = re.compile(r"^(\w+)[ \t]*(\+|\?|::?)?=(.*)", re.MULTILINE)
_RULE = re.compile(r"^([^\s:=][^:=\n]*):(?!=)([^\n]*)\n?((?:\t.*\n?)*)", re.MULTILINE)
_OUTPUT = re.compile(r"(?:\s-o\s*|\s--output[= ])(\S+)")
_LONGEST_VALUE = 10_000
_DEEPEST_VARIABLE = 5
_GET_AUTOTOOLS = {"name": "Get Autotools", "run": "brew install autoconf automake libtool"}
_AUTOTOOLS_OUTPUTS = """
*.o *.lo *.la *.a *~ .deps/ .libs/ .dirstamp Makefile Makefile.in aclocal.m4 autom4te.cache/ ar-lib compile
config.guess config.h config.h.in config.log config.status config.sub configure depcomp install-sh libtool
ltmain.sh missing stamp-h1 test-driver ylwrap
"""


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a project whose Makefile's default goal links a program."""
    source = _read_makefile(next(root / name for name in MAKEFILES if (root / name).is_file()))
    found = _linked_programs(source)
    if not found:
        return None
    shipped = without_helpers(found, root.name)
    paths = [found[name] for name in shipped]
    built = [*(f"/{path}" for path in found.values()), "*.o", "*.a", "*.d"]
    return ConfigDraft(
        kind="a Makefile",
        is_compiled=True,
        name=release_name(shipped, ""),
        # Without -B, objects from an earlier build with other flags would be shipped.
        build={"targets": list(_TARGETS), "command": ["make", "-B"], "binaries": paths},
        outputs=tuple(IgnoreRule(root, pattern) for pattern in built),
        notes=helpers_note(found, shipped),
    )


def read_autotools(root: Path) -> ConfigDraft | None:
    """Draft the config of a project whose Makefile.am, at the top or one folder down, installs programs."""
    built = []
    for name in sorted(git.unignored_files(root)):
        path = PurePosixPath(name)
        if path.name == "Makefile.am" and len(path.parts) <= 2:
            source = _read_makefile(root / path)
            listed = _expand(_variables(source).get("bin_PROGRAMS", ""), _variables(source)).split()
            built += [path.parent / program for program in listed if _is_plain_path(program)]
    if not built:
        return None
    programs = list(dict.fromkeys(path.name for path in built))
    patterns = [f"/{OUT}/", *(f"/{path}" for path in built), *_AUTOTOOLS_OUTPUTS.split()]
    return ConfigDraft(
        kind="an Autotools project",
        is_compiled=True,
        name=release_name(programs, ""),
        build={
            "targets": list(_TARGETS),
            "before": [
                ["autoreconf", "--install"],
                ["./configure", "--disable-shared", "--prefix=/usr/local"],
            ],
            "command": ["make", "install", f"DESTDIR={{root}}/{OUT}/{{target}}"],
            "binaries": binaries_in(f"{OUT}/{{target}}/usr/local/bin", programs),
        },
        overrides={"macos-arm64": {"setup": [_GET_AUTOTOOLS]}},
        outputs=tuple(IgnoreRule(root, pattern) for pattern in patterns),
    )


def _read_makefile(path: Path) -> str:
    return re.sub(r"#.*", "", read_source(path).replace("\\\n", " "))


def _linked_programs(source: str) -> dict[str, str]:
    """Return by name the path of each file with no ending that the default goal has a compiler write."""
    variables = _variables(source)
    rules: dict[str, tuple[list[str], str]] = {}
    for goals, needs, recipe in _RULE.findall(source):
        for goal in _expand(goals, variables).split():
            if goal.startswith("./") or not goal.startswith("."):
                earlier_needs, earlier_recipe = rules.get(goal, ([], ""))
                rules[goal] = (earlier_needs + _expand(needs, variables).split(), earlier_recipe + recipe)
    default = re.search(r"^\.DEFAULT_GOAL\s*:?=\s*(\S+)", source, re.MULTILINE)
    pending = [default[1]] if default else list(rules)[:1]
    found = {}
    for goal in pending:
        needs, recipe = rules.get(goal, ([], ""))
        pending += [need for need in needs if need in rules and need not in pending]
        outputs = _OUTPUT.findall(_expand(recipe, variables).replace("$@", goal))
        if not recipe and f"{goal}.o" in needs:
            # make's own rule links it.
            outputs.append(goal)
        for output in outputs:
            path = PurePosixPath(output.strip("\"'"))
            if _is_plain_path(str(path)) and not path.suffix:
                found[path.name] = str(path)
    return found


def _variables(source: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name, operator, value in _ASSIGNMENT.findall(source):
        if operator == "+":
            variables[name] = f"{variables.get(name, '')} {value.strip()}"
        else:
            # A later value usually stands under a condition, such as one for Windows.
            variables.setdefault(name, value.strip())
    return {name: value[:_LONGEST_VALUE] for name, value in variables.items()}


def _expand(text: str, variables: dict[str, str]) -> str:
    """Fill in plain variables. As in make, one that is not set is empty."""
    for _ in range(_DEEPEST_VARIABLE):
        text = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], ""), text[:_LONGEST_VALUE])
    return text


def _is_plain_path(path: str) -> bool:
    return all(map(is_portable, path.split("/")))
