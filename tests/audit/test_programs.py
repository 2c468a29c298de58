"""What shipped is read from the program, and Go raises no false alarm."""

import json
import struct
import zlib
from pathlib import Path

import pytest

from relkit.config.load import load_workspace
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.sbom import release_sbom
from relkit.system.errors import InputError
from tests.support.commands import relkit, run
from tests.support.locks import SHA, cargo_lock, crate, python_entry, read, uv_lock, versions
from tests.support.needs import program
from tests.support.osv import record

PROJECT = '[project]\nname = "app"\nrepository = "https://github.com/acme/app"\n'
GO_MOD = "module example.com/app\ngo 1.26\nrequire (\nexample.com/lib v1.0.0\nexample.com/bad v1.0.0\n)\n"


def elf(sections):
    """A 64-bit ELF file that holds only these sections."""
    sections = {**sections, ".shstrtab": "\0".join(["", *sections, ".shstrtab", ""]).encode()}
    body, table = b"", b""
    for name, data in sections.items():
        name_at = sections[".shstrtab"].index(f"\0{name}\0".encode()) + 1
        table += struct.pack("<I20xQQ24x", name_at, 64 + len(body), len(data))
        body += data
    header = struct.pack("<6s34xQ12xHH", b"\x7fELF\2\1", 64 + len(body), len(sections), len(sections) - 1)
    return header + body + table


def go_program(*functions, compiler="go1.26.3", lines="dep\texample.com/lib\tv1.0.0\t\n", flags=2):
    listing = f"\nmod\texample.com/app\t(devel)\t\n{lines}"
    strings = b"".join(bytes([len(text)]) + text.encode() for text in (compiler, listing))
    names = "\0".join(["runtime.main", *functions, ""]).encode()
    table = struct.pack("<8s24xQQ", b"\xf1\xff\xff\xff\0\0\1\x08", 48, 48 + len(names)) + names
    return elf(
        {".go.buildinfo": b"\xff Go buildinf:\x08" + bytes([flags, *[0] * 16]) + strings, ".gopclntab": table}
    )


def rust_program(*crates):
    packages = [{"name": "app", "version": "1.0.0", "source": "local", "dependencies": [1]}]
    packages += [{"name": name, "version": "1.0.0", "source": "crates.io"} for name in crates]
    return elf({".dep-v0": zlib.compress(json.dumps({"packages": packages}).encode())})


def go_advisory(identifier, module, *packages, **fields):
    entry = {"ecosystem_specific": {"imports": [{"path": path} for path in packages]}}
    return record(identifier, module, ecosystem="Go", entry=entry, **fields)


def seal(gate, files, *programs):
    gate.write(
        {"relkit.toml": PROJECT} | files | {f"out/{number}": data for number, data in enumerate(programs)}
    )
    paths = [gate.root / f"out/{number}" for number in range(len(programs))]
    data = release_sbom(load_workspace(gate.root), version="1.0.0", commit=SHA, programs=paths)
    gate.write({"out/app.cdx.json": data})
    return [component.get("purl") for component in json.loads(data)["components"]]


def test_a_real_go_program_lists_what_go_lists(tmp_path):
    inventory = read(tmp_path, {"actionlint": Path(program("actionlint")).read_bytes()})
    first, *lines = [
        line.split()
        for line in run(program("go"), "version", "-m", program("actionlint")).exits(0).stdout.splitlines()
    ]
    expected = [f"{words[1]} {words[2]}" for words in lines if words[0] == "dep"]
    assert versions(inventory) == sorted([*expected, f"stdlib v{first[1].removeprefix('go')}"])
    assert "os/exec" in inventory.dependencies[0].linked


@pytest.mark.system
@pytest.mark.parametrize("target", ["linux/mips", "darwin/arm64", "windows/amd64"])
def test_a_stripped_go_program_of_any_platform_tells_what_is_linked(gate, target, tmp_path):
    source = 'package main\nimport "unicode/utf16"\nfunc main() { println(utf16.Decode([]uint16{1})) }\n'
    gate.write({"go.mod": "module example.com/app\ngo 1.21\n", "main.go": source})
    system, processor = target.split("/")
    environment = {"GOOS": system, "GOARCH": processor, "CGO_ENABLED": "0", "GOCACHE": tmp_path / "go"}
    run(program("go"), "build", "-ldflags=-s -w", "-o", "app", cwd=gate.root, env=environment).exits(0)
    gate.knows(go_advisory("GO-1", "stdlib", "unicode/utf16"), go_advisory("GO-2", "stdlib", "net/http"))
    outcome = gate.run("app").exits(1)
    assert [(result["ids"], result["status"]) for result in outcome.results()] == [
        (["GO-1"], "fail"),
        (["GO-2"], "warn"),
    ]


def test_the_go_line_only_warns_and_in_one_line(gate):
    gate.knows(go_advisory("GO-1", "stdlib"), go_advisory("GO-2", "stdlib"))
    assert len(gate.write({"go.mod": "module a\ngo 1.25.0\n"}).run().exits(0).results("warn")) == 2
    text = relkit("audit", "--db", gate.database, cwd=gate.root).exits(0).stdout
    assert text.count("stdlib") == 1
    gate.write({"go.mod": "module a\ngo 1.25.0\ntoolchain go1.25.1\n"}).run().exits(1)


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ([go_advisory("GO-1", "example.com/lib", "example.com/lib/x.v2")], "fail"),
        ([go_advisory("GO-1", "example.com/lib", "example.com/lib")], "warn"),
        ([go_advisory("GO-1", "example.com/lib")], "fail"),
        ([go_advisory("MAL-1", "example.com/lib", "example.com/lib")], "fail"),
        ([go_advisory("GO-1", "stdlib", "slices")], "fail"),
        (
            [go_advisory("GO-1", "stdlib", "net/http"), go_advisory("GHSA-1", "stdlib", aliases=["GO-1"])],
            "warn",
        ),
    ],
)
def test_an_advisory_whose_packages_are_not_linked_only_warns(gate, records, status):
    functions = "example.com/lib/x%2ev2.(*T).Run", "slices.Sort[go.shape.[]net/http.Header]"
    gate.knows(*records).write({"app": go_program(*functions)})
    gate.run("app").detail(status)


def test_the_sbom_has_the_real_compiler_and_only_what_was_linked(gate):
    purls = seal(gate, {"go.mod": GO_MOD}, go_program("net.Dial"), go_program("os.Exit"), b"#!/bin/sh\n")
    assert purls == ["pkg:golang/example.com/lib@v1.0.0", "pkg:golang/stdlib@v1.26.3"]
    unlinked = (
        go_advisory("GO-1", "example.com/bad"),
        go_advisory("GO-2", "stdlib", "net/http", fixed="1.26.4"),
    )
    gate.knows(*unlinked).run("--shipped").exits(1)
    assert len(gate.run("--shipped", "out/app.cdx.json").exits(0).results("warn")) == 2
    for package in ("net", "os"):
        gate.knows(go_advisory("GO-3", "stdlib", package, fixed="1.26.4"))
        gate.run("out/app.cdx.json").exits(1)
        gate.run("--shipped", "out/app.cdx.json").exits(1)


@pytest.mark.parametrize("other", [elf({}), b"\0asm"], ids=["elf", "wasm"])
def test_beside_code_with_no_list_nothing_counts_as_unlinked(gate, other):
    assert "pkg:golang/example.com/bad@v1.0.0" in seal(gate, {"go.mod": GO_MOD}, go_program(), other)
    gate.knows(go_advisory("GO-1", "stdlib", "net/http", fixed="1.26.4"))
    gate.run("--shipped", "out/app.cdx.json").exits(1)


def test_a_replaced_module_is_audited_as_what_replaces_it(gate):
    lines = "dep\texample.com/lib\tv1.0.0\n=>\texample.com/bad\tv1.5.0\t\n"
    gate.knows(go_advisory("GO-1", "example.com/bad", "example.com/bad"))
    outcome = gate.write({"app": go_program("example.com/lib.Run", lines=lines)}).run("app").exits(1)
    assert outcome.subjects("fail") == ["pkg:golang/example.com/bad@v1.5.0"]


def test_cargo_auditables_list_decides_which_crates_ship(gate):
    lock = cargo_lock(crate("app", needs=["bad", "unused"], source=None), crate("bad"), crate("unused"))
    assert seal(gate, {"Cargo.lock": lock}, rust_program("bad")) == ["pkg:cargo/bad@1.0.0"]
    assert gate.run("out/0").exits(1).subjects("fail") == ["pkg:cargo/bad@1.0.0"]
    python = {"uv.lock": uv_lock(["web"], python_entry("web", f'source.registry = "{PYPI.public_index}"'))}
    assert "pkg:pypi/web@1.0.0" in seal(gate, python, rust_program("bad"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (go_program(flags=0), "older than 1.18"),
        (go_program(compiler="devel go1.27-abc"), "no released Go"),
        (elf({".dep-v0": b"junk"}), "damaged"),
        (elf({".dep-v0": zlib.compress(b" " * 9_000_000)}), "limit of 8 MiB"),
        (rust_program(), "does not hold"),
    ],
    ids=["old", "devel", "junk", "bomb", "edge"],
)
def test_a_list_that_cannot_be_read_is_unchecked_in_the_sbom_too(gate, content, words):
    seal(gate, {"go.mod": "module a\n"}, content)
    assert words in gate.run("out/0").exits(3).detail("unchecked")
    gate.run("--shipped", "out/app.cdx.json").exits(3)


def test_a_program_with_no_list_is_unchecked(gate):
    assert "holds neither" in gate.write({"app": elf({})}).run("app").exits(3).detail("unchecked")


def test_a_program_that_a_change_replaces_is_brought_in(gate):
    base = gate.commit({"app": rust_program("fine")})
    gate.write({"app": rust_program("bad")}).run("app", "--base", base).exits(1)


def test_no_damage_to_a_program_gives_a_crash(tmp_path):
    whole, refused = go_program("a.B"), 0
    for position in range(4, len(whole), 3):
        for damaged in (whole[:position], whole[:position] + b"\xff" + whole[position + 1 :]):
            try:
                assert read(tmp_path, {"app": damaged}).packages
            except InputError:
                refused += 1
    assert refused
