# Written by `relkit generate`. To change it, edit "relkit.toml".
name: "Gate"

# It needs no secret and writes nothing, so it runs for forks too.
on:
  pull_request:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow_ref }}
  cancel-in-progress: true

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  gate:
    name: Gate
    runs-on: "ubuntu-24.04"
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: relkit-python
        with:
          python-version: "3.13"
          update-environment: false
      - name: Install relkit
        working-directory: ${{ runner.temp }}
        env:
          PYTHON: ${{ steps.relkit-python.outputs.python-path }}
          SOURCE: ${{ github.workspace }}
          COMMIT: ${{ github.sha }}
        run: |
          mkdir relkit-tool && cd relkit-tool
          git init --quiet source
          git -C source fetch --quiet --depth=1 "$SOURCE" "$COMMIT"
          git -C source -c core.autocrlf=false checkout --quiet --detach "$COMMIT"
          if [ "$RUNNER_OS" = Linux ] && [ "$RUNNER_ENVIRONMENT" != github-hosted ]; then
            # This Python looks for its library where GitHub's own runners keep it.
            export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${PYTHON%/bin/*}/lib"
            echo "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" >>"$GITHUB_ENV"
          fi
          by_hash=(--quiet --require-hashes --only-binary :all: --no-deps)
          "$PYTHON" -m pip install "${by_hash[@]}" --no-compile --target uv -r source/requirements/uv.txt
          export UV_CACHE_DIR=cache UV_PYTHON=./env
          uv/bin/uv venv --quiet --python "$PYTHON" env
          uv/bin/uv pip install "${by_hash[@]}" -r source/requirements/runtime.txt -r source/requirements/build.txt
          uv/bin/uv pip install --quiet --no-index --no-deps --no-build-isolation ./source
          mkdir bin && cp "$(dirname env/*/activate)"/relkit* bin
          echo "$RUNNER_TEMP/relkit-tool/bin" >>"$GITHUB_PATH"
      - name: Check that the workflows are the config's
        run: relkit generate --check
      - name: Check the pins
        run: relkit verify --workflows
      # The checkout is the pull request's merge, whose first parent is its base.
      - name: Audit what the pull request brings
        if: github.event_name == 'pull_request'
        run: relkit audit --base 'HEAD^1'
      - name: Audit the dependencies
        if: github.event_name != 'pull_request'
        run: relkit audit
