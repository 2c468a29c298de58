"""`relkit build` beside GoReleaser on the same six prebuilt executables, and its memory on one huge file."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    CHECKOUT,
    RELKIT,
    Figure,
    commit_all,
    growth,
    median_seconds,
    program,
    run,
    speed_up,
    usage,
)

MB = 1_000_000
SIZES = {
    ("linux", "amd64"): 55,
    ("linux", "arm64"): 46,
    ("darwin", "amd64"): 40,
    ("darwin", "arm64"): 36,
    ("windows", "amd64"): 30,
    ("windows", "arm64"): 25,
}
DONORS = ("gh", "cosign", "osv-scanner", "goreleaser")

PROJECT = (
    '[project]\nname = "big"\nrepository = "https://github.com/acme/big"\n[trust]\nkeys = ["../key.pub"]\n'
)
GORELEASER = """
version: 2
project_name: big
gomod: {gobinary: ./copy.sh}
builds:
  - tool: ./copy.sh
    no_main_check: true
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
archives:
  - files: [none*]
    format_overrides: [{goos: windows, formats: [zip]}]
"""
COPY = """#!/bin/sh
while [ $# -gt 0 ]; do
    [ "$1" = -o ] && exec cp "prebuilt/$GOOS-$GOARCH/"* "$2"
    shift
done
"""


def measure(scratch: Path) -> list[Figure]:
    run([RELKIT, "keygen", scratch / "key"])
    return [*_beside_goreleaser(scratch / "six"), _memory(scratch / "huge"), *_growth(scratch)]


def _project(folder: Path, build: str) -> list[str | Path]:
    """Commit a project with this [build] table, and return the command that builds it."""
    folder.mkdir(exist_ok=True)
    (folder / "relkit.toml").write_text(f"{PROJECT}[build]\n{build}\n")
    (folder / ".gitignore").write_text("prebuilt\ndist\nrelease*\n")
    commit_all(folder)
    return [RELKIT, "-C", folder, "build", "--version", "1.0.0", "--key", "../key.key"]


def _program_bytes() -> bytes:
    return b"".join(Path(program(name)).read_bytes() for name in DONORS)


def six_executables(
    folder: Path, *, relkit_tables: str = "", goreleaser_config: str = ""
) -> tuple[list[str | Path], list[str | Path]]:
    """Commit a project of six large programs. Return relkit's command, and GoReleaser's for that folder."""
    filling, start = _program_bytes(), 0
    for (system, arch), size in SIZES.items():
        path = folder / f"prebuilt/{system}-{arch}" / ("big.exe" if system == "windows" else "big")
        env = {
            "GOOS": system,
            "GOARCH": arch,
            "CGO_ENABLED": "0",
            "GOCACHE": str(CHECKOUT / ".tools/go-cache"),
        }
        run([program("go"), "build", "-trimpath", "-o", path, "."], cwd=CHECKOUT / "examples/go-cli", env=env)
        end = start + size * MB - path.stat().st_size
        with path.open("ab") as file:
            file.write(filling[start:end])
        start = end
    if start > len(filling):
        raise SystemExit(f"{', '.join(DONORS)} are too small to fill the executables")
    (folder / ".goreleaser.yaml").write_text(GORELEASER + goreleaser_config)
    (folder / "copy.sh").write_text(COPY)
    (folder / "copy.sh").chmod(0o755)
    targets = [f"{system}/{arch}" for system, arch in SIZES]
    binaries = '["prebuilt/{goos}-{goarch}/big{exe}"]'
    build = _project(folder, f"targets = {targets}\nbinaries = {binaries}\n{relkit_tables}")
    run(["git", "remote", "add", "origin", "https://github.com/acme/big"], cwd=folder)
    return build, [program("goreleaser"), "release", "--snapshot", "--skip=publish", "--clean"]


def _beside_goreleaser(folder: Path) -> Iterator[Figure]:
    build, goreleaser = six_executables(folder)

    def ours() -> None:
        for output in folder.glob("release*"):
            shutil.rmtree(output)
        run(build)

    theirs = partial(run, goreleaser, cwd=folder)
    our_time, their_time = median_seconds(ours, theirs, rounds=3)
    total = sum(SIZES.values())
    yield speed_up(f"`build`, six executables, {total} MB", our_time, "GoReleaser", their_time, at_least=5)
    our_size, their_size = (_archive_bytes(folder / output) for output in ("release", "dist"))
    excess = our_size / their_size - 1
    yield Figure(
        "Size of those archives",
        f"{our_size / MB:.1f} MB",
        f"GoReleaser: {their_size / MB:.1f} MB",
        f"{excess:+.1%}",
        "+1%",
        excess <= 0.01,
    )


def _archive_bytes(folder: Path) -> int:
    archives = [*folder.glob("*.tar.gz"), *folder.glob("*.zip")]
    if len(archives) != len(SIZES):
        raise SystemExit(f"{folder} holds {len(archives)} archives, not {len(SIZES)}")
    return sum(path.stat().st_size for path in archives)


def _memory(folder: Path) -> Figure:
    (folder / "prebuilt").mkdir(parents=True)
    filling = _program_bytes()
    with (folder / "prebuilt/big").open("wb") as file:
        file.write(b"#!/bin/sh\n")
        while file.tell() < 2000 * MB:
            file.write(filling[: 2000 * MB - file.tell()])
    del filling
    build = _project(folder, 'targets = ["linux-x64", "windows-x64"]\nbinaries = ["prebuilt/big"]')
    peak = usage(build).peak_bytes / MB
    return Figure(
        "Peak memory of `build`, one 2 GB file as tar.gz and zip",
        f"{peak:.0f} MB",
        "",
        "",
        "250 MB",
        peak < 250,
    )


def _growth(scratch: Path) -> list[Figure]:
    def build_of(scale: int) -> list[str | Path]:
        folder = scratch / f"scale-{scale}"
        for kind, count in (("files", 1000), ("assets", 50)):
            (folder / "prebuilt" / kind).mkdir(parents=True)
            for index in range(count * scale):
                (folder / "prebuilt" / kind / f"{index}.txt").write_text(f"line {index}\n" * 400)
        (folder / "prebuilt/big").write_text("#!/bin/sh\n")
        return _project(
            folder,
            'targets = ["linux-x64", "windows-x64"]\nbinaries = ["prebuilt/big"]\n'
            'include = ["prebuilt/files"]\nassets = ["prebuilt/assets/*"]',
        )

    return [growth("`build`, from 1,000 files and 50 assets", build_of(1), build_of(10))]
