# Written by `relkit generate`. To change it, edit "relkit.toml".
name: "Promote"

on:
  workflow_dispatch:
    inputs:
      version:
        description: "A version or a channel"
        required: true
      to:
        description: The channel to move
        type: choice
        options: ["latest"]
        required: true

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  # Fixes the version and its digest, so that an approval is for these bytes.
  choose:
    name: Choose and verify
    runs-on: "ubuntu-24.04"
    permissions:
      contents: read
    outputs:
      version: ${{ steps.choose.outputs.version }}
      digest: ${{ steps.choose.outputs.digest }}
      channel: ${{ steps.choose.outputs.channel }}
      changed: ${{ steps.choose.outputs.changed }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - &setup-python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: relkit-python
        with:
          python-version: "3.13"
          update-environment: false
      - &install-relkit
        name: Install relkit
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
      - name: Verify the release, and change nothing
        id: choose
        env:
          GH_TOKEN: ${{ github.token }}
          WHAT: ${{ inputs.version }}
          CHANNEL: ${{ inputs.to }}
        run: >-
          relkit promote --to "$CHANNEL" --dry-run
          -- "$WHAT" | tee -a "$GITHUB_STEP_SUMMARY"

  promote:
    name: Promote ${{ needs.choose.outputs.version }} to ${{ needs.choose.outputs.channel }}
    needs: choose
    # By hand it always runs, which completes a promotion that was cut short.
    if: needs.choose.outputs.changed == 'true' || github.event_name == 'workflow_dispatch'
    runs-on: "ubuntu-24.04"
    permissions:
      contents: write # to mark a release as the latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - *setup-python
      - *install-relkit
      - name: Verify the release and move the channel
        id: promote
        env:
          GH_TOKEN: ${{ github.token }}
          VERSION: ${{ needs.choose.outputs.version }}
          CHANNEL: ${{ needs.choose.outputs.channel }}
          DIGEST: ${{ needs.choose.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"
