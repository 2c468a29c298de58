name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow_ref }}
  cancel-in-progress: true

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  test:
    name: Test on ${{ matrix.runner }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, python: "3.11", tests: tests }
          - { runner: ubuntu-24.04, python: "3.13", tests: tests }
          - { runner: macos-15, python: "3.13" }
          - { runner: windows-2025, python: "3.13" }
    env:
      # For macOS and Windows: tests that pass on Windows Python under Wine, given git and sh.
      PORTABLE: >-
        tests/config
        tests/dependencies/test_hard_input.py
        tests/dependencies/test_readers.py
        tests/dependencies/test_version_ranges.py
        tests/hosts
        tests/model/test_manifest.py
        tests/model/test_report.py
        tests/pins/test_dockerfile.py
        tests/pins/test_parse.py
        tests/pins/test_rewrite.py
        tests/report/test_actions.py
        tests/services
        tests/system
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install relkit and its test tools
        run: |
          python -m pip install --quiet --require-hashes -r requirements/dev.txt
          python -m pip install --quiet --no-deps --no-build-isolation --editable .
      # A runner lacks some outside programs and data that .ci/run has. With CI unset, the tests that
      # need them are skipped, each by name, and do not fail.
      - name: Run the tests
        env:
          TESTS: ${{ matrix.tests || env.PORTABLE }}
        run: |
          unset CI
          read -ra tests <<<"$TESTS"
          python -m pytest --quiet --numprocesses auto -m "not system" "${tests[@]}"
