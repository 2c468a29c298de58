"""Times relkit beside a peer. Each benchmark is a module with `measure(scratch) -> list[Figure]`."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RELKIT = str(Path(sys.executable).with_name("relkit"))


@dataclass(frozen=True)
class Figure:
    what: str
    relkit: str
    peer: str
    ratio: str
    goal: str
    """Empty for a less usual case, which is shown so that the usual one does not mislead."""
    met: bool


def program(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(CHECKOUT / ".tools" / "bin")]))
    if not found:
        raise SystemExit(f"{name} is missing; scripts/benchmark installs it where micromamba is present")
    return found


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    codes: Collection[int] = (0,),
) -> str:
    """A run that ends with another exit code did not do the work, so it stops the benchmark."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | dict(env or {}), capture_output=True, text=True, check=False
    )
    if done.returncode not in codes:
        raise SystemExit(
            f"{command[0]} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )
    return done.stdout


def median_seconds(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each contender's median time. They take turns, after one round that is not counted."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def speed_up(what: str, ours: float, peer_name: str, peer: float, *, at_least: float | None) -> Figure:
    ratio = peer / ours
    return Figure(
        what,
        f"{ours:.2f} s",
        f"{peer_name}: {peer:.2f} s",
        f"{ratio:.1f}x as fast",
        f"{at_least:g}x" if at_least else "",
        at_least is None or ratio >= at_least,
    )


def cost(what: str, ours: float, peer_name: str, peer: float, *, at_most: float | None) -> Figure:
    ratio = ours / peer
    return Figure(
        what,
        f"{ours:.3f} s",
        f"{peer_name}: {peer:.3f} s",
        f"{ratio:.2f}x the time",
        f"{at_most:g}x" if at_most else "",
        at_most is None or ratio <= at_most,
    )


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int


def usage(command: Sequence[str | Path], *, codes: Collection[int] = (0,)) -> Usage:
    """Run a command from a fresh, small parent: a child's peak memory starts at its parent's."""
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
        "sys.exit(code)"
    )
    seconds, peak = run([sys.executable, "-c", probe, *command], codes=codes).split()
    return Usage(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def growth(
    what: str, usual: Sequence[str | Path], tenfold: Sequence[str | Path], *, codes: Collection[int] = (0,)
) -> Figure:
    """How time and memory grow when the input is ten times as large. Each is the best of three runs."""
    small, large = (
        min((usage(command, codes=codes) for _ in range(3)), key=lambda used: used.seconds)
        for command in (usual, tenfold)
    )
    slower, larger = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
    return Figure(
        f"Ten times the input: {what}",
        f"{large.seconds:.2f} s, {large.peak_bytes / 1e6:.0f} MB",
        f"the usual input: {small.seconds:.2f} s, {small.peak_bytes / 1e6:.0f} MB",
        f"{slower:.1f}x the time, {larger:.1f}x the memory",
        "10x",
        max(slower, larger) <= 10,
    )


def commit_all(folder: Path) -> None:
    run(["git", "init", "--quiet"], cwd=folder)
    run(["git", "add", "--all"], cwd=folder)
    author = [
        "-c",
        "user.name=Benchmark",
        "-c",
        "user.email=benchmark@example.com",
        "-c",
        "commit.gpgSign=false",
    ]
    run(["git", *author, "commit", "--quiet", "--message", "Add the input"], cwd=folder)
