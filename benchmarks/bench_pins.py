"""The offline pin check beside zizmor, which runs many more checks than this one.

Few findings and no relkit.toml: zizmor slows down with each finding, and a config adds to relkit's start-up.
relkit uses every core.
"""

import json
import random
import re
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, commit_all, growth, median_seconds, program, run, speed_up

WORKFLOWS = 2000

# Shaped like the workflows of actions/runner and github/codeql-action, which average about 110 lines,
# 5 references and 12 expressions. Each REF becomes a tag or a commit.
_WORKFLOW = """name: Build and test
on:
  push:
    branches: [main]
  pull_request:
    paths-ignore:
      - "docs/**"
  workflow_dispatch:
    inputs:
      suite:
        description: Which tests to run
        default: all

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Test on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.12", "3.13"]
    steps:
      - name: Check out the code
        uses: actions/checkout@REF
        with:
          persist-credentials: false

      - name: Set up Python
        uses: actions/setup-python@REF
        with:
          python-version: ${{ matrix.python }}

      # The lock file holds the hashes, so nothing else can be installed.
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --require-hashes -r requirements.txt
          .venv/bin/pip install --no-deps .

      - name: Test
        env:
          SUITE: ${{ inputs.suite || 'all' }}
        run: |
          mkdir -p logs
          if [ "$SUITE" = all ]; then
            .venv/bin/pytest --junitxml logs/tests.xml
          else
            .venv/bin/pytest --junitxml logs/tests.xml "tests/$SUITE"
          fi

      - name: Keep the logs
        if: failure()
        uses: actions/upload-artifact@REF
        with:
          name: logs-${{ matrix.os }}-${{ matrix.python }}
          path: logs/

  package:
    name: Package
    needs: test
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    outputs:
      version: ${{ steps.version.outputs.value }}
    steps:
      - name: Check out the code
        uses: actions/checkout@REF
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Find the version
        id: version
        run: |
          version=$(git describe --tags --always)
          echo "value=${version#v}" >> "$GITHUB_OUTPUT"

      # The commit's date goes into the archive, so that it can be built again.
      - name: Build
        env:
          VERSION: ${{ steps.version.outputs.value }}
        run: |
          SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
          export SOURCE_DATE_EPOCH
          python -m pip install build
          python -m build --outdir "dist/$VERSION"
          sha256sum "dist/$VERSION"/* | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Keep the package
        uses: actions/upload-artifact@REF
        with:
          name: package-${{ github.sha }}
          path: dist/
          if-no-files-found: error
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

    def ref(_match: re.Match[str]) -> str:
        return "v4" if chance.random() < 0.1 else f"{chance.getrandbits(160):040x} # v4.2.1"

    texts = [re.sub("REF", ref, _WORKFLOW) for _ in range(count)]
    for number, text in enumerate(texts):
        (workflows / f"workflow-{number}.yml").write_text(text)
    commit_all(folder)
    return sum(text.count("@v4") for text in texts)
