# Written by `relkit generate`. To change it, edit "relkit.toml".
name: "Release"

on:
  push:
    tags:
      - "v[0-9]*"
      # A floating tag, such as v1, is no release.
      - "!v[0-9]"
      - "!v[0-9][0-9]"
      - "!v[0-9][0-9][0-9]"
  # These start a rehearsal, which builds and installs with no secret, and publishes nothing.
  pull_request:
    paths: ["relkit.toml", ".github/workflows/release.yml"]
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow_ref }} ${{ github.event_name }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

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
      - name: Check that the workflows are the config's
        run: relkit generate --check
      - name: Check the pins of what makes the release
        run: relkit verify --workflows --follow "$GITHUB_WORKSPACE/.github/workflows/release.yml"
      - name: Audit what ships
        run: relkit audit --shipped

  # These run the project's code, so they get no secret and no identity. Any job can replace any
  # artifact, so each target has a job of its own, whose digest of its pack no other job can set.
  pack-assets:
    name: Pack ${{ matrix.target }}
    needs: [gate]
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
      - *setup-python
      - *install-relkit
      - name: Install the locked build backend
        run: scripts/setup
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ github.job }}
          path: ${{ runner.temp }}/release.pack
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  # Can sign, so it runs no project code. The packs stay outside the checkout.
  publish:
    name: Seal and publish
    needs: [pack-assets]
    if: github.event_name == 'push'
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
      commit: ${{ steps.publish.outputs.commit }}
      digest: ${{ steps.publish.outputs.digest }}
      url: ${{ steps.publish.outputs.url }}
      channel: ${{ steps.publish.outputs.channel }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - *setup-python
      - *install-relkit
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: pack-*
          merge-multiple: true
          path: ${{ runner.temp }}/release.pack
      - name: Seal
        env:
          PACK_ASSETS: ${{ needs.pack-assets.outputs.digest }}
        run: >-
          relkit seal --out "$RUNNER_TEMP/release"
          --expect "assets=$PACK_ASSETS"
      - name: Audit what was built
        run: relkit audit --shipped "$RUNNER_TEMP/release/relkit.cdx.json"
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
          VERSION: ${{ needs.publish.outputs.version }}
          CHANNEL: ${{ needs.publish.outputs.channel }}
          DIGEST: ${{ needs.publish.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"

  rehearse:
    name: Seal with the development key
    needs: [pack-assets]
    if: ${{ !(github.event_name == 'push') }}
    runs-on: "ubuntu-24.04"
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - *setup-python
      - *install-relkit
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: pack-*
          merge-multiple: true
          path: ${{ runner.temp }}/release.pack
      - name: Seal
        run: relkit seal --dev --out "$RUNNER_TEMP/release"
      - name: Audit what was built
        run: relkit audit --shipped "$RUNNER_TEMP/release/relkit.cdx.json"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: rehearsal
          path: ${{ runner.temp }}/release
          include-hidden-files: true
          if-no-files-found: error
          compression-level: 0
          retention-days: 1
          overwrite: true
