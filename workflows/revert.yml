# Written by `relkit generate`. To change it, edit "relkit.toml".
name: "Revert"

on:
  workflow_dispatch:
    inputs:
      channel:
        description: The channel whose version to withdraw
        type: choice
        options: ["alpha", "beta", "latest"]
        default: latest
      to:
        description: "The version to go back to. Empty: the one before"
      reason:
        description: Why; this is made public
        required: true

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  revert:
    name: Revert ${{ inputs.channel }}
    runs-on: "ubuntu-24.04"
    environment: "production"
    permissions:
      contents: write # to mark a release as the latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: relkit-python
        with:
          python-version: "3.13"
          update-environment: false
      - name: Install relkit
        working-directory: ${{ runner.temp }}
        env:
          PYTHON: ${{ steps.relkit-python.outputs.python-path }}
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
      - name: Withdraw the version and point back
        env:
          GH_TOKEN: ${{ github.token }}
          RELKIT_CHANNELS_TOKEN: ${{ secrets.RELKIT_CHANNELS_TOKEN }}
          CHANNEL: ${{ inputs.channel }}
          VERSION: ${{ inputs.to }}
          REASON: ${{ inputs.reason }}
        run: relkit revert --channel "$CHANNEL" --to "$VERSION" --reason "$REASON" | tee -a "$GITHUB_STEP_SUMMARY"
