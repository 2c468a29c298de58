"""Projects that ship a real program in every format."""

import struct

from tests.support import binaries, needs
from tests.support.commands import run
from tests.support.projects import make_project

PROGRAM = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void stop(int number) { dprintf(1, "signal %d\n", number); _exit(42); }

int main(int count, char **words) {
    const char *verb = count > 1 ? words[1] : "";
    if (!strcmp(verb, "exit")) return atoi(words[2]);
    if (!strcmp(verb, "raise")) raise(atoi(words[2]));
    if (!strcmp(verb, "wait")) {
        signal(atoi(words[2]), stop);
        dprintf(1, "ready\n");
        sleep(30);
    }
    if (!strcmp(verb, "data")) {
        char path[4096] = "";
        if (readlink("/proc/self/exe", path, 3000) < 0) return 3;
        strcpy(strrchr(path, '/') + 1, words[2]);
        if (!freopen(path, "r", stdin)) return 4;
    }
    if (!strcmp(verb, "data") || !strcmp(verb, "cat")) {
        for (int byte; (byte = getchar()) != EOF;) putchar(byte);
        fputs("done\n", stderr);
        return 0;
    }
    printf("%s", BUILD);
    for (int index = 1; index < count; index++) printf(" [%s]", words[index]);
    puts("");
}
"""
LICENCE = "Copyright (c) 2026 Acme\n\nPermission is hereby granted to test this.\n"
DOCUMENTS = {
    "LICENSE": LICENCE,
    "README.md": "# hello\n\nPrints a greeting.\n",
    "hello.1": ".TH HELLO 1\n.SH NAME\nhello \\- print a greeting\n",
    "hello.bash": "complete -W cat hello\n",
    "hello.zsh": "#compdef hello\n",
    "hello.fish": "complete -c hello\n",
}
DOCUMENTED = {"man": ["hello.1"], "completions": ["hello.bash", "hello.zsh", "hello.fish"]}
ALL_FORMATS = {
    "deb": {},
    "rpm": {},
    "npm": {"name": "@acme/hello"},
    "pypi": {"name": "hello-bin"},
    "image": {"name": "ghcr.io/acme/hello"},
}


def compile_c(path, source, *flags):
    run(needs.program("gcc"), "-s", "-x", "c", "-", "-o", path, *flags, stdin=source).exits(0)
    return path.read_bytes()


def packaged_project(folder, programs, packages, *, files=None, build=None, **tables):
    """A project with a prebuilt program for each target of `programs`, and these tables below [packages]."""
    recipe = {"targets": list(programs), "command": None} | (build or {})
    project = make_project(folder, files=DOCUMENTS | (files or {}), build=recipe, packages=packages, **tables)
    for target, program in programs.items():
        path = project.root / "out" / target / ("hello.exe" if target.startswith("windows") else "hello")
        path.parent.mkdir(parents=True)
        path.write_bytes(program or binaries.executable_for(target))
    return project


def add_data(project, target="linux-x64"):
    """Put the folder `runtime` beside a program, with a link to a file and one to a folder."""
    runtime = project.root / "out" / target / "runtime"
    (runtime / "deep").mkdir(parents=True)
    (runtime / "deep" / f"{'long' * 30} é.txt").write_text("long\n")
    (runtime / "deep/greeting.txt").write_text("from data\n")
    (runtime / "alias.txt").symlink_to("deep/greeting.txt")
    (runtime / "current").symlink_to("deep")


def assets(project, kind):
    return [asset for asset in project.manifest["assets"] if asset["kind"] == kind]


def file_of(project, kind, target="linux-x64"):
    (asset,) = [asset for asset in assets(project, kind) if asset["target"] == target]
    return project.release / asset["name"]


def mach_o_needing(arch, macos, *libraries):
    """A Mach-O header with LC_BUILD_VERSION, and an LC_LOAD_DYLIB for each library."""
    commands = [struct.pack("<6I", 0x32, 24, 1, macos[0] << 16 | macos[1] << 8, 0, 0)]
    for library in libraries:
        commands.append(struct.pack("<6I64s", 0x0C, 88, 24, 0, 0, 0, library.encode()))
    sizes = struct.pack("<II", len(commands), sum(map(len, commands)))
    header = binaries.mach_o(arch)
    return header[:16] + sizes + header[24:32] + b"".join(commands)
