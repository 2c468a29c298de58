"""The offline pin check beside zizmor, which runs many more checks than this one."""

import json
import random
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, commit_all, growth, median_seconds, program, run, speed_up

WORKFLOWS = 2000
_JOBS = 3

_HEAD = """name: Workflow {number}
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
"""
_JOB = """  job-{number}:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@{refs[0]}
        with:
          persist-credentials: false
      - uses: actions/setup-python@{refs[1]}
        with:
          python-version: ${{{{ matrix.python }}}}
      - name: Test
        env:
          PART: "{number}"
        run: |
          python -m pip install .
          python -m pytest "tests/part$PART"
      - uses: actions/upload-artifact@{refs[2]}
        if: failure()
        with:
          name: logs-{number}
          path: logs/
"""


def measure(scratch: Path) -> list[Figure]:
    usual, tenfold = scratch / "usual", scratch / "tenfold"
    unpinned = _write_repository(usual, WORKFLOWS)
    _write_repository(tenfold, 10 * WORKFLOWS)
    check = [RELKIT, "verify", "--format", "json", "--workflows"]
    peer = [program("zizmor"), "--offline", "--no-exit-codes", "--quiet", "--format", "json", str(usual)]

    found = sum(
        result["status"] == "fail" for result in json.loads(run([*check, usual], codes=(1,)))["results"]
    )
    found_by_peer = sum(finding["ident"] == "unpinned-uses" for finding in json.loads(run(peer)))
    if not found == found_by_peer == unpinned:
        raise SystemExit(f"of {unpinned} unpinned actions, relkit found {found} and zizmor {found_by_peer}")

    ours, theirs = median_seconds(lambda: run([*check, usual], codes=(1,)), lambda: run(peer), rounds=3)
    return [
        speed_up(
            f"Check the pins of {WORKFLOWS:,} workflows",
            ours,
            "zizmor --offline, which runs more checks",
            theirs,
            at_least=3,
        ),
        growth(f"{10 * WORKFLOWS:,} workflows", [*check, usual], [*check, tenfold], codes=(1,)),
    ]


def _write_repository(folder: Path, count: int) -> int:
    """Returns how many references are unpinned: about one in ten."""
    chance = random.Random(5)
    workflows = folder / ".github" / "workflows"
    workflows.mkdir(parents=True)
    unpinned = 0
    for number in range(count):
        text = _HEAD.format(number=number)
        for job in range(_JOBS):
            refs = [
                "v4" if chance.random() < 0.1 else f"{chance.getrandbits(160):040x} # v4.2.1"
                for _ in range(3)
            ]
            unpinned += refs.count("v4")
            text += _JOB.format(number=job, refs=refs)
        (workflows / f"workflow-{number}.yml").write_text(text)
    commit_all(folder)
    return unpinned
