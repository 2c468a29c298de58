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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
  pack-linux-x64:
    name: Pack ${{ matrix.target }}
    needs: gate
    strategy:
      matrix:
        include:
          - { target: "linux-x64", triple: "x86_64-unknown-linux-gnu", runner: "ubuntu-24.04" }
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: pack-linux-x64
          path: ${{ runner.temp }}/release.pack/linux-x64
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  pack-linux-arm64:
    name: Pack ${{ matrix.target }}
    needs: gate
    strategy:
      matrix:
        include:
          - { target: "linux-arm64", triple: "aarch64-unknown-linux-gnu", runner: "ubuntu-24.04-arm" }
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: pack-linux-arm64
          path: ${{ runner.temp }}/release.pack/linux-arm64
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  pack-macos-arm64:
    name: Pack ${{ matrix.target }}
    needs: gate
    strategy:
      matrix:
        include:
          - { target: "macos-arm64", triple: "aarch64-apple-darwin", runner: "macos-15" }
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: pack-macos-arm64
          path: ${{ runner.temp }}/release.pack/macos-arm64
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  pack-windows-x64:
    name: Pack ${{ matrix.target }}
    needs: gate
    strategy:
      matrix:
        include:
          - { target: "windows-x64", triple: "x86_64-pc-windows-msvc", runner: "windows-2025" }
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
      - name: Build and pack
        id: relkit-pack
        env:
          PACK_TARGET: ${{ matrix.target }}
        run: relkit pack --verbose --target "$PACK_TARGET" --out "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: pack-windows-x64
          path: ${{ runner.temp }}/release.pack/windows-x64
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  # Can sign, so it runs no project code. The packs stay outside the checkout.
  publish:
    name: Seal and publish
    needs: [pack-linux-x64, pack-linux-arm64, pack-macos-arm64, pack-windows-x64]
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
          name: pack-linux-x64
          path: ${{ runner.temp }}/release.pack/linux-x64
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: pack-linux-arm64
          path: ${{ runner.temp }}/release.pack/linux-arm64
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: pack-macos-arm64
          path: ${{ runner.temp }}/release.pack/macos-arm64
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: pack-windows-x64
          path: ${{ runner.temp }}/release.pack/windows-x64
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
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        id: upload
        with:
          name: release
          # The installers fetch the other files themselves, wherever those are public.
          path: |
            ${{ runner.temp }}/release/SHA256SUMS
            ${{ runner.temp }}/release/${{ github.event.repository.private && '*' || 'install.*' }}
          include-hidden-files: true
          compression-level: 0
          retention-days: 7
          overwrite: true

  install:
    name: Install on ${{ matrix.runner }}
    needs: [publish]
    strategy:
      fail-fast: false
      matrix:
        runner: ["ubuntu-24.04", "macos-15", "windows-2025"]
    runs-on: ${{ matrix.runner }}
    env:
      # A private repository serves its files to no installer.
      FROM: ${{ github.event.repository.private && 'release' || needs.publish.outputs.url }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
          path: release
      - name: Check that the installers are the published ones
        working-directory: release
        env:
          DIGEST: ${{ needs.publish.outputs.digest }}
        run: |
          check() { if [ "$RUNNER_OS" = macOS ]; then shasum -a 256 --check; else sha256sum --check; fi; }
          echo "$DIGEST  SHA256SUMS" | check
          grep -E '  install\.(sh|ps1)$' SHA256SUMS | check
      - name: Install with sh
        if: runner.os != 'Windows'
        run: sh release/install.sh --from "$FROM" --provenance require
      - name: Install with Windows PowerShell 5.1
        if: runner.os == 'Windows'
        shell: powershell
        run: ./release/install.ps1 -From $env:FROM -Dir "$env:RUNNER_TEMP/powershell" -Provenance require
      - name: Install with PowerShell 7
        if: runner.os == 'Windows'
        shell: pwsh
        run: ./release/install.ps1 -From $env:FROM -Dir "$env:RUNNER_TEMP/pwsh" -Provenance require

  promote:
    name: Promote
    needs: [publish, install]
    if: needs.publish.outputs.channel != ''
    runs-on: "ubuntu-24.04"
    environment: "channels"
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
          SOURCE: "https://example.com/acme/relkit"
          COMMIT: "1111111111111111111111111111111111111111"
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
          RELKIT_CHANNELS_TOKEN: ${{ secrets.RELKIT_CHANNELS_TOKEN }}
          VERSION: ${{ needs.publish.outputs.version }}
          CHANNEL: ${{ needs.publish.outputs.channel }}
          DIGEST: ${{ needs.publish.outputs.digest }}
        run: relkit promote "$VERSION" --to "$CHANNEL" --expect "$DIGEST"
