"""GoReleaser's config, carried over. Where it matters, the real GoReleaser says what is right."""

import json
import re
import shutil
import tarfile

import pytest

from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.repositories import commit, git
from tests.support.scaffolds import (
    GO_MAIN,
    HERE,
    RUST_MAIN,
    assert_linters_find_nothing,
    config_of,
    crate,
    init,
    left_over,
    new_project,
    path_with,
    paths_in,
    planned,
)
from tests.support.server import Response, Server

MAIN = """package main

var version, commit, extra string

func main() { println(version, commit, extra) }
"""
MODULE = {"go.mod": "module example.com/other\n\ngo 1.22\n", "main.go": MAIN}
FILES = MODULE | {
    "cmd/tool/main.go": GO_MAIN,
    "LICENSE": "Ours",
    "README.md": "Read me",
    "CHANGELOG.md": "Changes",
    "docs/guide.md": "Guide",
    "docs/more/deep.md": "Deep",
    "extra/only/a.txt": "a",
    "hello.conf": "conf",
    ".gitignore": "/dist/\n/completions/\n",
}
ONE_TARGET = "builds: [{targets: [linux_amd64]}]\n"

WITH_DEFAULTS = """
version: 2
builds:
  - env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64]
nfpms:
  - {formats: [deb, rpm], maintainer: Acme <dev@acme.example>, description: Greets}
"""
WITH_TEMPLATES = """
version: 2
project_name: greet
env: [FLAVOUR=plain]
before:
  hooks:
    - go mod tidy
    - sh -c 'mkdir -p completions && echo "{{ .Tag }}" > completions/{{ .ProjectName }}.bash'
builds:
  - &build
    id: main
    binary: bin/greet
    env: [CGO_ENABLED=0]
    goos: [linux, windows]
    goarch: [amd64, arm]
    goarm: [7]
    ignore: [{goos: windows, goarch: arm}]
    ldflags:
      - -s -X main.version={{ trimprefix .Tag "v" }}+{{ .Major }}.{{ .Minor }}
      - -X main.commit={{ .ShortCommit }}
      - -X 'main.extra={{ .Env.FLAVOUR | toupper }} {{ .CommitDate }} {{ .Os }}'
  - <<: *build
    id: tool
    binary: tool
    main: ./cmd/tool
archives:
  - name_template: >-
      {{ .ProjectName }}_{{ .Tag }}_
      {{- title .Os }}_
      {{- if eq .Arch "amd64" }}x86_64
      {{- else if eq .Arch "386" }}i386
      {{- else }}{{ .Arch }}{{ end }}
      {{- with .Arm }}v{{ . }}{{ end }}
    wrap_in_directory: true
    formats: [tar.xz]
    format_overrides: [{goos: windows, formats: [zip]}]
    files:
      - "{LICENSE,README.md}"
      - completions/*
      - none*
      - {src: docs, dst: manual}
      - {src: "docs/**/*.md", dst: flat, strip_parent: true}
      - {src: "extra/**/*.txt", dst: texts}
      - {src: hello.conf, dst: etc/sample.conf}
      - {src: "docs/**.md", dst: all}
      - docs/**/*
  - id: only-tool
    ids: [tool]
    name_template: "tool_{{ .Os }}_{{ .Arch }}"
  - id: bare
    formats: [binary]
    name_template: '{{ .Binary }}-{{ replace .Os "windows" "win" }}-{{ .Arch }}'
checksum: {split: true}
source: {enabled: true, prefix_template: "{{ .ProjectName }}/"}
nfpms:
  - formats: [deb, rpm]
    bindir: /usr/bin
    maintainer: Acme <dev@acme.example>
    file_name_template: "{{ .ConventionalFileName }}"
    contents: [{src: hello.conf, dst: /etc/greet.conf, type: config}]
"""


def imported(tmp_path, config, files=MODULE, *arguments):
    root = new_project(tmp_path, files | {".goreleaser.yaml": config})
    init(root, *arguments).exits(0)
    return root


def archives_of(root):
    return {name for name in planned(root) if re.search(r"_.*\.(tar\.\w+|zip|deb|rpm)$", name)}


def printed_by(archive, name, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return run(next(folder.rglob(name))).exits(0).output


@pytest.mark.system
@pytest.mark.parametrize(
    ("config", "archive", "name"),
    [
        (WITH_DEFAULTS, "hello_1.2.0_linux_amd64.tar.gz", "hello"),
        (WITH_TEMPLATES, "greet_v1.2.0_Linux_x86_64.tar.xz", "greet"),
    ],
    ids=["defaults", "templates"],
)
def test_goreleaser_and_relkit_make_the_same_files(tmp_path, tmp_path_factory, config, archive, name):
    root = imported(tmp_path, config, FILES)
    assert_linters_find_nothing(root)
    commit(root, tag="v1.2.0")
    env = {"PATH": path_with("go"), "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache", "GOPROXY": "off"}
    run(program("goreleaser"), "release", "--skip=publish,announce", cwd=root, env=env).exits(0)
    kinds = ("Archive", "Linux Package", "Checksum", "Source")
    made = json.loads((root / "dist/artifacts.json").read_text())
    theirs = {file["name"] for file in made if file["type"] in kinds or file.get("extra", {}).get("Format")}
    shutil.rmtree(root / "completions", ignore_errors=True)

    relkit("build", "--dev", cwd=root, env=env).exits(0)
    assert git(root, "status", "--porcelain") == ""
    own = {
        "SHA256SUMS",
        "SHA256SUMS.sig",
        "release.json",
        "provenance.sigstore.json",
        "install.sh",
        "install.ps1",
    }
    own |= {f"{name}.rb", f"{name}.json", f"{name}.cdx.json"}
    assert {path.name for path in (root / "release").iterdir()} - own == theirs
    for file in theirs:
        if file.endswith((".tar.gz", ".tar.xz", ".zip")):
            assert paths_in(root / "release" / file) == paths_in(root / "dist" / file), file
    if HERE == "linux-x64":
        expected = printed_by(root / "dist" / archive, name, tmp_path / "theirs")
        assert "1.2.0" in expected
        assert printed_by(root / "release" / archive, name, tmp_path / "ours") == expected


def test_an_empty_config_has_goreleasers_defaults(tmp_path):
    root = imported(tmp_path, "")
    platforms = [f"{os}_{cpu}" for os in ("linux", "darwin", "windows") for cpu in ("amd64", "arm64", "386")]
    assert archives_of(root) == {f"hello_1.2.0_{name}.tar.gz" for name in platforms if name != "darwin_386"}
    assert "hello_1.2.0_checksums.txt" in planned(root)
    assert left_over(root) == ""


def test_levels_of_a_cpu_and_unusual_platforms_keep_their_names(tmp_path):
    targets = "linux_amd64_v3, linux_amd64, linux_arm_5, linux_mips_softfloat, js_wasm, darwin_arm64"
    root = imported(tmp_path, f"builds: [{{targets: [{targets}]}}]\nuniversal_binaries: [{{replace: true}}]")
    names = ["linux_amd64v3", "linux_amd64", "linux_armv5", "linux_mips_softfloat", "js_wasm", "darwin_all"]
    assert archives_of(root) == {f"hello_1.2.0_{name}.tar.gz" for name in names}
    own = config_of(root)["target"]
    assert "GOAMD64" not in own.get("linux-x64", {}).get("env", {}), (
        "installers must get what runs everywhere"
    )
    assert own["linux-x64_v3"]["env"]["GOAMD64"] == "v3"
    assert own["macos-universal"]["command"][0] == "lipo"
    assert own["macos-universal"]["before"][0]["env"]["GOARCH"] == "arm64"


def test_the_replacements_of_an_old_config_are_applied(tmp_path):
    root = imported(tmp_path, ONE_TARGET + "archives: [{replacements: {linux: Linux, amd64: x64, 386: x32}}]")
    assert archives_of(root) == {"hello_1.2.0_Linux_x64.tar.gz"}


def test_overrides_tags_and_folders_reach_the_command(tmp_path):
    config = """
builds:
  - dir: src
    main: ./...
    targets: [linux_amd64, linux_arm64, windows_amd64]
    tags: [netgo, osusergo]
    gcflags: all=-N
    overrides: [{goos: linux, goarch: arm64, tags: [small], env: [CC=other]}]
"""
    root = imported(tmp_path, config, {"src/go.mod": "module hello\n", "src/cmd/one/main.go": GO_MAIN})
    config = config_of(root)
    assert config["build"]["command"][:4] == ["go", "-C", "src", "build"]
    assert config["build"]["command"][-2:] == ["{root}/relkit-out/{target}/one{exe}", "./cmd/one"]
    assert {"-tags=netgo,osusergo", "-gcflags=all=-N"} < set(config["build"]["command"])
    assert "-tags=small" in config["target"]["linux-arm64"]["command"]
    assert config["target"]["linux-arm64"]["env"] == {"CC": "other"}


def test_a_rust_build_keeps_its_names(tmp_path):
    config = """
builds: [{builder: rust, flags: [--release, --features=tls], targets: [x86_64-unknown-linux-gnu.2.17]}]
archives: [{name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}_{{ .Abi }}"}]
"""
    root = imported(tmp_path, config, {"Cargo.toml": crate("hello"), "src/main.rs": RUST_MAIN})
    assert archives_of(root) == {"hello_linux_amd64_gnu.tar.gz"}
    assert "--features=tls" in config_of(root)["build"]["command"]
    assert "builds[0].command" in left_over(root)


def test_the_tap_the_bucket_and_the_formula_are_carried_over(tmp_path):
    config = f"""{ONE_TARGET}
archives: [{{files: [man/*]}}]
brews:
  - repository: {{owner: acme, name: homebrew-tap, token: "{{{{ .Env.TOKEN }}}}"}}
    description: Greets
    homepage: https://acme.example
    license: Apache 2.0
    caveats: Restart your shell
    dependencies: [git, {{name: xclip, os: linux}}]
    test: system "#{{bin}}/hello", "--version"
    install: |
      bin.install "hello"
      man1.install "man/hello.1"
scoops: [{{repository: {{owner: acme, name: bucket}}, depends: [git]}}]
"""
    root = imported(tmp_path, config, MODULE | {"man/hello.1": "page"})
    config = config_of(root)
    assert config["channels"] == {
        "repository": "https://github.com/acme/homebrew-tap",
        "scoop": {"repository": "https://github.com/acme/bucket"},
    }
    assert config["release"]["homebrew-depends"] == ["git", {"name": "xclip", "os": "linux"}]
    assert (config["release"]["install-note"], config["project"]["description"]) == (
        "Restart your shell",
        "Greets",
    )
    assert config["build"]["test"] == ["--version"]
    assert config["build"]["man"] == [{"from": "man/hello.1", "to": "man/hello.1"}]
    assert left_over(root) == ""
    assert_linters_find_nothing(root)


@pytest.mark.parametrize(
    ("config", "setting"),
    [
        ("dockers: [{image_templates: [a]}]", "dockers: for an image"),
        ("made_up: 1", "made_up: relkit has no such setting"),
        ("archives: [{made_up: 1}]", "archives[0].made_up"),
        (
            "archives: [{name_template: '{{ .Env.NAME }}'}]",
            "archives[0].name_template: '{{ .Env.NAME }}' cannot",
        ),
        ("archives: [{name_template: 'a b'}]", "archives[0].name_template"),
        ("archives: [{formats: [tar.zst]}]", "archives[0].formats"),
        ("archives: [{}, {id: b, meta: true}]", "archives[1]: make this archive"),
        ("archives: [{}, {ids: [missing]}]", "archives[1]"),
        ("archives: [{files: [missing.txt]}]", "archives[0].files[0].src"),
        ("checksum: {algorithm: sha512}", "checksum: relkit writes only SHA-256"),
        ("env: [A=$HOME]", "env: 'A=$HOME' uses the environment"),
        ("before: {hooks: ['echo {name}']}", "before.hooks[0].cmd"),
        ('before: {hooks: ["echo \'a"]}', "before.hooks[0]: its quotes"),
        ("nfpms: [{formats: [deb, apk]}]", "nfpms[0].formats: relkit makes no apk"),
        ("nfpms: [{formats: [deb], bindir: /opt}]", "nfpms[0].bindir"),
        ("nfpms: [{formats: [deb], maintainer: Acme}]", "nfpms[0].maintainer"),
        ("nfpms: [{formats: [deb], dependencies: ['a b c']}]", "nfpms[0].dependencies"),
        ("nfpms: [{formats: [deb], contents: [{dst: /a, type: symlink}]}]", "nfpms[0].contents[0]"),
        ("nfpms: [{formats: [deb], overrides: {deb: {suggests: [a]}}}]", "nfpms[0].overrides.deb.suggests"),
        ("brews: [{name: other, repository: {owner: a, name: b}}]", "brews[0].name"),
        ("brews: [{install: system 'make', repository: {owner: a, name: b}}]", "brews[0].install"),
        ("gomod: {mod: vendor}", "gomod.mod"),
        ("release: {prerelease: true}", "release.prerelease"),
        ("release: {github: {owner: other, name: hello}}", "release.github"),
    ],
)
def test_what_is_not_carried_over_is_listed(tmp_path, config, setting):
    root = new_project(tmp_path, MODULE | {".goreleaser.yaml": ONE_TARGET + config})
    assert f".goreleaser.yaml: {setting}" in init(root).exits(0).stdout
    assert setting in left_over(root)
    assert planned(root)


@pytest.mark.parametrize(
    ("build", "setting"),
    [
        ("hooks: {post: './sign {{ .Path }}'}", "builds[0].hooks.post[0]: it seems to sign"),
        ("builder: bun", "builds[0]: only Go and Rust"),
        ("buildmode: c-shared", "builds[0]: it makes a library"),
        ("dir: ../..", "builds[0]: its dir"),
        (
            "goos: [linux], overrides: [{goos: linux, goarch: amd64, made_up: 1}]",
            "builds[0].overrides[0].made_up",
        ),
    ],
)
def test_what_a_build_loses_is_listed(tmp_path, build, setting):
    assert setting in left_over(imported(tmp_path, f"builds: [{{{build}}}]"))


def test_one_variable_that_cannot_be_evaluated_does_not_cost_the_others(tmp_path):
    ldflags = "-X main.version={{ .Version }} -X main.key={{ .Env.KEY }} -X main.commit={{ .Commit }}"
    root = imported(tmp_path, f"builds: [{{ldflags: '{ldflags}'}}]")
    assert "-ldflags=-X main.version={version} -X main.commit={commit}" in config_of(root)["build"]["command"]
    assert "main.key" in left_over(root)


def test_its_text_stays_text_and_nothing_is_run(tmp_path):
    config = f'{ONE_TARGET}before: {{hooks: [touch ran]}}\n"a\\n[trust]": 1\nenv: ["B\\"] = C"]'
    root = imported(tmp_path, config)
    assert not (root / "ran").exists()
    assert config_of(root)["build"]["env"]['B"] '] == " C"
    assert "a [trust]" in left_over(root)


def test_a_remote_include_is_read_only_when_asked_for(tmp_path):
    shared = f"{ONE_TARGET}variables: {{Name: other}}\narchives: [{{name_template: '{{{{ .Var.Name }}}}_x'}}]"
    with Server(lambda _request: Response(200, shared.encode())) as server:
        config = f"includes: [{{from_url: {{url: '{server.url}/shared.yaml'}}}}]\nvariables: {{Name: own}}"
        root = imported(tmp_path, config)
        assert (server.requests, "--fetch-includes" in left_over(root)) == ([], True)
        assert "archive" not in config_of(root)["build"]
        (root / "relkit.toml").unlink()
        init(root, "--fetch-includes").exits(0)
    assert archives_of(root) == {"own_x.tar.gz"}


@pytest.mark.parametrize(
    "config",
    [
        "builds: [",
        "- a",
        "builds: [1]",
        "archives: [{name_template: [a]}]",
        "includes: [{from_file: {path: .goreleaser.yaml}}]",
        "includes: [{from_file: {path: ../outside.yaml}}]",
        "a: !!python/name:os.system",
        b"\xff",
    ],
)
def test_a_broken_config_is_named_and_can_be_passed_over(tmp_path, config):
    root = new_project(tmp_path, MODULE | {".goreleaser.yaml": config})
    (tmp_path / "outside.yaml").write_text("")
    said = init(root).exits(2).stderr
    assert (".goreleaser.yaml" in said, "--no-import" in said) == (True, True)
    assert not (root / "relkit.toml").exists()
    init(root, "--no-import").exits(0)


def test_a_file_saved_on_windows_gives_the_same_config(tmp_path):
    plain = imported(tmp_path / "plain", WITH_TEMPLATES, FILES)
    saved = imported(tmp_path / "saved", f"\ufeff{WITH_TEMPLATES}".replace("\n", "\r\n").encode(), FILES)
    assert config_of(saved) == config_of(plain)
