"""Runs the named benchmarks, or all, and prints a Markdown table."""

import os
import socket
import sys
import tempfile
from importlib import import_module
from pathlib import Path


def main(chosen: list[str]) -> int:
    available = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    if set(chosen) - set(available):
        raise SystemExit(f"the benchmarks are: {' '.join(available)}")
    print("| What | relkit | Peer | Ratio | Goal | Met |\n|---|---|---|---|---|---|", flush=True)
    all_met = True
    for name in chosen or available:
        with tempfile.TemporaryDirectory() as scratch, socket.socket() as dead_end:
            # No contender can leave loopback: its proxy is a port that is held but never listens.
            dead_end.bind(("127.0.0.1", 0))
            proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
            os.environ.update(
                https_proxy=proxy, HTTPS_PROXY=proxy, no_proxy="127.0.0.1", NO_PROXY="127.0.0.1"
            )
            os.environ.update(RELKIT_CACHE_DIR=f"{scratch}/.cache", RELKIT_CONFIG_DIR=f"{scratch}/.config")
            for figure in import_module(f"benchmarks.bench_{name}").measure(Path(scratch)):
                verdict = figure.goal and ("yes" if figure.met else "no")
                cells = (figure.what, figure.relkit, figure.peer, figure.ratio, figure.goal, verdict)
                print(f"| {' | '.join(cells)} |", flush=True)
                all_met &= figure.met
    return 0 if all_met else 1


sys.exit(main(sys.argv[1:]))
