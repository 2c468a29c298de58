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

env:
  TRIAL_VERSION: ${{ github.ref_type != 'tag' && '0.0.0' || '' }}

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
      - name: Check that the workflows are the config's
        run: relkit generate --check
      - name: Check the pins of what makes the release
        run: relkit verify --workflows --follow "$GITHUB_WORKSPACE/.github/workflows/release.yml"
      - name: Audit what ships
        run: relkit audit --shipped

  # These run the project's code, so they get no secret and no identity. Any job can replace any
  # artifact, so each target has a job of its own, whose digest of its pack no other job can set.
  pack-linux-x64:
    name: Pack ${{ matrix.target }}
    needs: [gate]
    strategy:
      matrix:
        include:
          - { target: "linux-x64", triple: "x86_64-unknown-linux-gnu", runner: "ubuntu-24.04" }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.relkit-pack.outputs.digest }}
    steps: &pack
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
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release" ${TRIAL_VERSION:+--version "$TRIAL_VERSION"}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ github.job }}
          path: ${{ runner.temp }}/release.pack
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  pack-linux-arm64:
    name: Pack ${{ matrix.target }}
    needs: [gate]
    strategy:
      matrix:
        include:
          - { target: "linux-arm64", triple: "aarch64-unknown-linux-gnu", runner: "ubuntu-24.04-arm" }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.relkit-pack.outputs.digest }}
    steps: *pack

  pack-macos-arm64:
    name: Pack ${{ matrix.target }}
    needs: [gate]
    strategy:
      matrix:
        include:
          - { target: "macos-arm64", triple: "aarch64-apple-darwin", runner: "macos-15" }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.relkit-pack.outputs.digest }}
    steps: *pack

  pack-windows-x64:
    name: Pack ${{ matrix.target }}
    needs: [gate]
    strategy:
      matrix:
        include:
          - { target: "windows-x64", triple: "x86_64-pc-windows-msvc", runner: "windows-2025" }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.relkit-pack.outputs.digest }}
    steps: *pack

  # Can sign, so it runs no project code. The packs stay outside the checkout.
  publish:
    name: Seal and publish
    needs: [pack-linux-x64, pack-linux-arm64, pack-macos-arm64, pack-windows-x64]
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
          PACK_LINUX_X64: ${{ needs.pack-linux-x64.outputs.digest }}
          PACK_LINUX_ARM64: ${{ needs.pack-linux-arm64.outputs.digest }}
          PACK_MACOS_ARM64: ${{ needs.pack-macos-arm64.outputs.digest }}
          PACK_WINDOWS_X64: ${{ needs.pack-windows-x64.outputs.digest }}
          RELKIT_KEY: ${{ secrets.RELKIT_KEY }}
          RELKIT_KEY_PASSWORD: ${{ secrets.RELKIT_KEY_PASSWORD }}
        run: >-
          relkit seal --out "$RUNNER_TEMP/release"
          --expect "linux-x64=$PACK_LINUX_X64"
          --expect "linux-arm64=$PACK_LINUX_ARM64"
          --expect "macos-arm64=$PACK_MACOS_ARM64"
          --expect "windows-x64=$PACK_WINDOWS_X64"
      - name: Audit what was built
        run: relkit audit --shipped "$RUNNER_TEMP/release/hello.cdx.json"
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        if: ${{ !github.event.repository.private }}
        with:
          subject-checksums: ${{ runner.temp }}/release/SHA256SUMS
      - name: Publish, and move no channel yet
        id: publish
        env:
          GH_TOKEN: ${{ github.token }}
          RELKIT_CHANNELS_TOKEN: ${{ secrets.RELKIT_CHANNELS_TOKEN }}
        run: relkit publish "$RUNNER_TEMP/release" --no-promote --channel alpha

  install:
    name: Install
    needs: [publish]
    strategy:
      fail-fast: false
      matrix:
        runner: ["ubuntu-24.04", "ubuntu-24.04-arm", "macos-15", "windows-2025"]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - *setup-python
      - *install-relkit
      - name: Install, start, update and uninstall
        env:
          URL: ${{ needs.publish.outputs.url }}
          DIGEST: ${{ needs.publish.outputs.digest }}
          # Users of a public repository have no token, so the installers must do without.
          GH_TOKEN: ${{ github.event.repository.private && github.token || '' }}
        run: relkit try "$URL" --expect "$DIGEST"

  promote:
    name: Promote
    needs: [publish, install]
    if: needs.publish.outputs.channel != ''
    runs-on: "ubuntu-24.04"
    environment: "channels"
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
          RELKIT_CHANNELS_TOKEN: ${{ secrets.RELKIT_CHANNELS_TOKEN }}
          VERSION: ${{ needs.publish.outputs.version }}
          CHANNEL: ${{ needs.publish.outputs.channel }}
          DIGEST: ${{ needs.publish.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"

  rehearse:
    name: Seal with the development key
    needs: [pack-linux-x64, pack-linux-arm64, pack-macos-arm64, pack-windows-x64]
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
        run: relkit seal --dev --out "$RUNNER_TEMP/release" ${TRIAL_VERSION:+--version "$TRIAL_VERSION"}
      - name: Audit what was built
        run: relkit audit --shipped "$RUNNER_TEMP/release/hello.cdx.json"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: rehearsal
          path: ${{ runner.temp }}/release
          include-hidden-files: true
          if-no-files-found: error
          compression-level: 0
          retention-days: 1
          overwrite: true

  rehearse-install:
    name: Rehearse the install
    needs: rehearse
    strategy:
      fail-fast: false
      matrix:
        runner: ["ubuntu-24.04", "ubuntu-24.04-arm", "macos-15", "windows-2025"]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - *setup-python
      - *install-relkit
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: rehearsal
          path: ${{ runner.temp }}/release
      - name: Install, start, update and uninstall
        run: relkit try "$RUNNER_TEMP/release"
