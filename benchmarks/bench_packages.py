"""`relkit build` beside GoReleaser on six archives, with a deb and an rpm for both Linux targets."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks.bench_build import MB, SIZES, six_executables
from benchmarks.measure import RELKIT, Figure, median_seconds, run, speed_up, usage

RELKIT_TABLES = "[packages.deb]\n[packages.rpm]\n"
GORELEASER_CONFIG = "nfpms:\n  - {formats: [deb, rpm], maintainer: Acme <dev@acme.example>}\n"
FILE_COUNTS = {"*.tar.gz": 4, "*.zip": 2, "*.deb": 2, "*.rpm": 2}


def measure(scratch: Path) -> list[Figure]:
    run([RELKIT, "keygen", scratch / "key"])
    folder = scratch / "six"
    build, goreleaser = six_executables(
        folder, relkit_tables=RELKIT_TABLES, goreleaser_config=GORELEASER_CONFIG
    )

    def ours() -> None:
        for output in folder.glob("release*"):
            shutil.rmtree(output)
        run(build)

    our_time, their_time = median_seconds(ours, partial(run, goreleaser, cwd=folder), rounds=3)
    for output in ("release", "dist"):
        _require_every_file(folder / output)
    peak = usage(build).peak_bytes / MB
    what = f"`build`, six archives with two debs and two rpms, {sum(SIZES.values())} MB"
    return [
        speed_up(what, our_time, "GoReleaser", their_time, at_least=5),
        Figure("Peak memory of that", f"{peak:.0f} MB", "", "", "250 MB", peak < 250),
    ]


def _require_every_file(folder: Path) -> None:
    for pattern, expected in FILE_COUNTS.items():
        found = len(list(folder.glob(pattern)))
        if found != expected:
            raise SystemExit(f"{folder} holds {found} of {pattern}, not {expected}")
