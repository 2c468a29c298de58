# Written by `relkit generate`. To change it, edit "relkit.toml".
name: "Release"

on:
  push:
    tags: ["v[0-9]*"]

concurrency:
  group: ${{ github.workflow_ref }}
  cancel-in-progress: false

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
      - name: Check that the workflows are the config's
        run: relkit generate --check
      - name: Check the pins
        run: relkit verify --workflows
      - name: Audit the dependencies
        run: relkit audit

  # These run the project's code, so they get no secret and no identity. Any job can replace any
  # artifact, so each target has a job of its own, whose digest of its pack no other job can set.
  pack-assets:
    name: Pack ${{ matrix.target }}
    needs: gate
    strategy:
      matrix:
        include:
          - { target: "assets", triple: "", runner: "ubuntu-24.04" }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.relkit-pack.outputs.digest }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        env: # On Windows, git would turn the files that are shipped to CRLF.
          GIT_CONFIG_COUNT: "2"
          GIT_CONFIG_KEY_0: core.autocrlf
          GIT_CONFIG_VALUE_0: "false"
          GIT_CONFIG_KEY_1: core.eol
          GIT_CONFIG_VALUE_1: lf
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
      - name: Install the locked build backend
        run: scripts/setup
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: pack-assets
          path: ${{ runner.temp }}/release.pack/assets
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  # Can sign, so it runs no project code. The packs stay outside the checkout.
  publish:
    name: Seal and publish
    needs: [pack-assets]
    runs-on: "ubuntu-24.04"
    environment: "release"
    permissions:
      contents: write # to make the release
      id-token: write # to sign as this workflow
      attestations: write # for `gh attestation verify`
      artifact-metadata: write # actions/attest asks for it
    outputs:
      version: ${{ steps.publish.outputs.version }}
      tag: ${{ steps.publish.outputs.tag }}
      digest: ${{ steps.publish.outputs.digest }}
      url: ${{ steps.publish.outputs.url }}
      channel: ${{ steps.publish.outputs.channel }}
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
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: pack-assets
          path: ${{ runner.temp }}/release.pack/assets
      - name: Seal
        env:
          PACK_ASSETS: ${{ needs.pack-assets.outputs.digest }}
        run: >-
          relkit seal --out "$RUNNER_TEMP/release"
          --expect "assets=$PACK_ASSETS"
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        if: ${{ !github.event.repository.private }}
        with:
          subject-checksums: ${{ runner.temp }}/release/SHA256SUMS
      - name: Publish, and move no channel yet
        id: publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: relkit publish "$RUNNER_TEMP/release" --no-promote

  promote:
    name: Promote
    needs: [publish]
    if: needs.publish.outputs.channel != ''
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
          VERSION: ${{ needs.publish.outputs.version }}
          CHANNEL: ${{ needs.publish.outputs.channel }}
          DIGEST: ${{ needs.publish.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"
