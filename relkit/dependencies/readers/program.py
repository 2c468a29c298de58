"""What a compiled program says it was built from: Go's build information, and cargo-auditable's list."""

import io
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from relkit.dependencies.addresses import PUBLIC_REGISTRY, UNSTATED
from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import CARGO, GO
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat
from relkit.dependencies.readers.go import compiler_library, module_hashes
from relkit.dependencies.sections import MAGIC_NUMBERS, WRITABLE_SEGMENT, ProgramFile, ProgramSection
from relkit.dependencies.shape import MalformedError, as_table, items, required_text, tables, text
from relkit.git.tree import CommitTree, Tree
from relkit.system.files import MIB, format_size, label, open_regular
from relkit.system.parsing import parse_json

LIST_LIMIT = 8 * MIB

_BUILD_INFO_SECTIONS = (b".go.buildinfo", b"__go_buildinfo", b".data", b"__data", WRITABLE_SEGMENT)
_BUILD_INFO = re.compile(rb"\xff Go buildinf:[\x04\x08][\x00-\x03]")
_BUILD_INFO_HEADER_SIZE = 32
_HAS_INLINE_STRINGS = 2
_FUNCTION_SECTIONS = (b".gopclntab", b".data.rel.ro.gopclntab", b"__gopclntab", b".data.rel.ro", b".rdata")
# The header of the function table since Go 1.18, in both byte orders.
_FUNCTION_TABLE = re.compile(
    rb"(?:[\xf0\xf1]\xff\xff\xff|\xff\xff\xff[\xf0\xf1])\0\0[\x01\x02\x04][\x04\x08]"
)
_PACKAGE_OF_FUNCTION = re.compile(rb"\0((?:[^\0/(\[]++/)*+[^\0./(\[]++)\.")
_MOST_CANDIDATES = 10
_NO_LIST = "it holds neither Go's build information nor cargo-auditable's list; audit its lockfile or SBOM"


def read(path: Path, tree: Tree) -> Inventory:
    """Read a program that the user names."""
    file = label(path)
    if isinstance(tree, CommitTree):
        inventories = read_lists(io.BytesIO(tree.read(path)), file)
    else:
        with open_regular(path) as opened:
            inventories = read_lists(opened, file)
    if not inventories or not all(inventory.has_content for inventory in inventories):
        inventories.append(Inventory(file, skipped=(Skipped(_NO_LIST, file),)))
    return Inventory(
        file,
        dependencies=joined([package for inventory in inventories for package in inventory.dependencies]),
        skipped=tuple(dict.fromkeys(gap for inventory in inventories for gap in inventory.skipped)),
        members=frozenset(member for inventory in inventories for member in inventory.members),
        direct=inventories[0].direct,
        graph=inventories[0].graph,
    )


def read_lists(opened: IO[bytes], file: str) -> list[Inventory]:
    """Return the lists in each program of a file. A program that has none gives an empty inventory."""
    program = ProgramFile(opened)
    inventories = []
    for sections in program.images():
        lists = [_go_modules(program, sections, file), _crates(program, sections, file)]
        inventories += list(filter(None, lists)) or [Inventory(file)]
    return inventories


def joined(copies: Sequence[Dependency]) -> tuple[Dependency, ...]:
    """Return one dependency for each purl, with all the packages that any of the programs links."""
    found: dict[str, Dependency] = {}
    for copy in copies:
        first = found.setdefault(copy.purl, copy)
        linked = None
        if first.linked is not None and copy.linked is not None:
            linked = first.linked | copy.linked
        found[copy.purl] = replace(first, linked=linked)
    return tuple(found.values())


def _search(
    program: ProgramFile, sections: list[ProgramSection], names: Sequence[bytes], pattern: re.Pattern[bytes]
) -> Iterator[int]:
    """Yield the matches in the first few sections of each name, the likeliest name first."""
    for name in names:
        for section in [section for section in sections if section.name == name][:2]:
            yield from program.search(section, pattern)


def _go_modules(program: ProgramFile, sections: list[ProgramSection], file: str) -> Inventory | None:
    header = next(_search(program, sections, _BUILD_INFO_SECTIONS, _BUILD_INFO), None)
    if header is None:
        return None
    (flags,) = program.unpack("B", header + 15)
    if not flags & _HAS_INLINE_STRINGS:
        raise MalformedError(
            "it was built by a Go older than 1.18, whose build information relkit cannot read"
        )
    version, after_version = _go_string(program, header + _BUILD_INFO_HEADER_SIZE)
    listing, _ = _go_string(program, after_version)
    standard_library = compiler_library(version.partition(" ")[0], file)
    if standard_library is None or not listing:
        raise MalformedError("its build information names no released Go, or no modules")

    members, modules = set(), {"stdlib": standard_library}
    imported_as = ""
    for line in listing.split("\n"):
        match line.split("\t"):
            case ["mod", name, *_]:
                members.add(name)
            case ["dep" | "=>" as verb, name, module_version, *checksum]:
                if verb == "dep":
                    imported_as = name
                hashes = module_hashes("".join(checksum))
                modules[imported_as] = Dependency(GO, name, module_version, file, hashes=hashes)

    linked = _linked_packages(program, sections, modules)
    dependencies = []
    for imported_as, module in modules.items():
        # A folder in a module's place has no version, and is the project's own.
        if module.version in ("", "(devel)"):
            members.add(imported_as)
        # An advisory names a fork's packages by another path than the program does.
        elif module.name == imported_as and imported_as in linked:
            dependencies.append(replace(module, linked=frozenset(linked[imported_as])))
        else:
            dependencies.append(module)
    return Inventory(file, tuple(dependencies), members=frozenset(members))


def _go_string(program: ProgramFile, offset: int) -> tuple[str, int]:
    """Read a string that starts with its length as a varint. Return it, and the offset after it."""
    length = 0
    for position in range(4):
        (byte,) = program.unpack("B", offset + position)
        length |= (byte & 0x7F) << (7 * position)
        if byte < 0x80 and length <= LIST_LIMIT:
            start = offset + position + 1
            return program.read(start, length).decode(errors="replace"), start + length
    raise MalformedError(f"its build information is larger than the limit of {format_size(LIST_LIMIT)}")


def _linked_packages(
    program: ProgramFile, sections: list[ProgramSection], modules: dict[str, Dependency]
) -> dict[str, set[str]]:
    """Find each module's packages that have code in the program. Empty if that cannot be told."""
    linked = defaultdict(set)
    for spelling in set(_PACKAGE_OF_FUNCTION.findall(_function_names(program, sections))):
        # The linker escapes the dots in a path's last element.
        package = unquote(spelling.decode(errors="replace"))
        if "." not in package.partition("/")[0]:
            linked["stdlib"].add(package)
        elements = package.split("/", 32)
        for length in range(1, len(elements) + 1):
            if (module := "/".join(elements[:length])) in modules:
                linked[module].add(package)
    return linked


def _function_names(program: ProgramFile, sections: list[ProgramSection]) -> bytes:
    """Return the names of all functions, inlined ones too. Go needs them, so a stripped program has them."""
    for header in islice(_search(program, sections, _FUNCTION_SECTIONS, _FUNCTION_TABLE), _MOST_CANDIDATES):
        first_byte, word_size = program.unpack("B6xB", header)
        layout = {4: "II", 8: "QQ"}[word_size]
        order = "<"
        if first_byte == 0xFF:
            order = ">"
        try:
            start, end = program.unpack(order + layout, header + 8 + 3 * word_size)
            names = b"\0" + program.read(header + start, end - start)
        except MalformedError:
            continue
        if b"\0runtime.main\0" in names:
            return names
    return b""


def _crates(program: ProgramFile, sections: list[ProgramSection], file: str) -> Inventory | None:
    section = next((section for section in sections if section.name == b".dep-v0"), None)
    if section is None:
        return None
    decompressor = zlib.decompressobj()
    try:
        data = decompressor.decompress(program.read(section.offset, section.size), LIST_LIMIT)
    except zlib.error as error:
        raise MalformedError("its list of crates is damaged") from error
    if not decompressor.eof:
        raise MalformedError(
            f"its list of crates is cut short, or past the limit of {format_size(LIST_LIMIT)}"
        )

    entries = tables(as_table(parse_json(data, file)), "packages")
    keys = {str(number) for number in range(len(entries))}
    graph = LockGraph(file, CARGO)
    for number, entry in enumerate(entries):
        name, needs = required_text(entry, "name"), list(map(str, items(entry, "dependencies")))
        if not keys.issuperset(needs):
            raise MalformedError("its list of crates names one that it does not hold")
        if text(entry, "source") == "local":
            graph.add_member(str(number), name, needs)
            continue
        # Of any other source the list gives only the kind.
        source = UNSTATED
        if text(entry, "source") == "crates.io":
            source = PUBLIC_REGISTRY
        crate = Dependency(CARGO, name, required_text(entry, "version"), file, source=source)
        graph.add_package(str(number), crate, needs)
    return graph.inventory()


# No name tells a program, and a search passes them by.
FORMATS = (FileFormat(r"(?!)", "program", read, named_magic=MAGIC_NUMBERS),)
