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
          "$PYTHON" -m venv env
          scripts=$(dirname env/*/activate)
          "$scripts/python" -m pip install --quiet --require-hashes --only-binary :all: \
            -r source/requirements/runtime.txt -r source/requirements/build.txt
          "$scripts/python" -m pip install --quiet --no-index --no-deps --no-build-isolation ./source
          mkdir bin && cp "$scripts"/relkit* bin
          echo "$RUNNER_TEMP/relkit-tool/bin" >>"$GITHUB_PATH"
      - name: Verify the release, and change nothing
        id: choose
        env:
          GH_TOKEN: ${{ github.token }}
          WHAT: >-
            ${{ inputs.version
            || '' }}
          CHANNEL: >-
            ${{ inputs.to
            }}
        run: relkit promote --to "$CHANNEL" --dry-run -- "$WHAT" | tee -a "$GITHUB_STEP_SUMMARY"

  promote:
    name: Promote ${{ needs.choose.outputs.version }} to ${{ needs.choose.outputs.channel }}
    needs: choose
    # By hand it always runs, which completes a promotion that was cut short.
    if: needs.choose.outputs.changed == 'true' || github.event_name == 'workflow_dispatch'
    runs-on: "ubuntu-24.04"
    permissions:
      contents: write # to mark the release as the latest
    outputs:
      version: ${{ steps.promote.outputs.version }}
      tag: ${{ steps.promote.outputs.tag }}
      digest: ${{ steps.promote.outputs.digest }}
      url: ${{ steps.promote.outputs.url }}
      channel: ${{ steps.promote.outputs.channel }}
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
          SOURCE: ${{ github.workspace }}
          COMMIT: ${{ github.sha }}
        run: |
          mkdir relkit-tool && cd relkit-tool
          git init --quiet source
          git -C source fetch --quiet --depth=1 "$SOURCE" "$COMMIT"
          git -C source -c core.autocrlf=false checkout --quiet --detach "$COMMIT"
          "$PYTHON" -m venv env
          scripts=$(dirname env/*/activate)
          "$scripts/python" -m pip install --quiet --require-hashes --only-binary :all: \
            -r source/requirements/runtime.txt -r source/requirements/build.txt
          "$scripts/python" -m pip install --quiet --no-index --no-deps --no-build-isolation ./source
          mkdir bin && cp "$scripts"/relkit* bin
          echo "$RUNNER_TEMP/relkit-tool/bin" >>"$GITHUB_PATH"
      - name: Verify the release and move the channel
        id: promote
        env:
          GH_TOKEN: ${{ github.token }}
          VERSION: ${{ needs.choose.outputs.version }}
          CHANNEL: ${{ needs.choose.outputs.channel }}
          DIGEST: ${{ needs.choose.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"
