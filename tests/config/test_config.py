import pytest

from relkit.config.load import load_settings, load_workspace
from relkit.model.targets import ARCHITECTURES, OPERATING_SYSTEMS, Target, known_target
from relkit.system.errors import UsageError
from tests.support.repositories import commit

PROJECT = '[project]\nname = "hello"\nrepository = "https://github.com/acme/hello"\n'


def load(folder, text):
    (folder / "relkit.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_workspace(folder).config


def test_a_file_saved_on_windows_reads_as_a_clean_one(tmp_path):
    clean = PROJECT + 'description = """Grüße,\nWelt"""\n'
    assert load(tmp_path, "\ufeff" + clean.replace("\n", "\r\n")) == load(tmp_path, clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROJECT + "[build]\nbinarys = []", "build: unknown key 'binarys'; did you mean 'binaries'?"),
        (PROJECT + 'version_file = "V"', "did you mean 'version-file'?"),
        (PROJECT + "[Trust]", "did you mean 'trust'?"),
        (PROJECT + '[build]\ncommand = "make all"', "build.command: should be a list"),
        (PROJECT + '[build]\nbinaries = ["{traget}"]', "{traget} is not a placeholder"),
        (PROJECT + '[build]\ntargets = ["plan9-x64"]', "set os and arch under [target.plan9-x64]"),
        (PROJECT + '[build]\ntargets = ["linux-x64", "linux/amd64"]', "listed twice"),
        (PROJECT + "[target.linux-x64]", "not among build.targets"),
        (PROJECT + 'license = "MIT/Apache-2.0"', "not an SPDX expression"),
        (PROJECT + 'tag = "v{version}$(id)"', "project.tag"),
        (PROJECT + '[release]\nurl = "http://downloads.example"', "HTTPS"),
        (PROJECT + '[release]\nmirrors = ["https://me:pw@downloads.example"]', "user name or password"),
        (PROJECT + '[trust]\nref = "refs/heads/main"', "set workflow too"),
        (PROJECT.replace('"hello"', '"7zip"'), "a letter first"),
        (PROJECT.replace('"hello"', '"a-+b"'), "a letter first"),
        (PROJECT.replace('"hello"', '"tool@beta"'), "a letter first"),
        (PROJECT.replace('"hello"', '"release"'), "would take the place of release.json"),
        (PROJECT.replace("https://github.com/", "git@github.com:"), "web address"),
        (PROJECT + r'version-file = "a\u0000"', "project.version-file: cannot hold a NUL"),
        (PROJECT + '[trust]\nkeys = ["a\\u0000"]', "trust.keys: cannot hold a NUL"),
        (PROJECT + '[build]\nenv = { A = "\\u0000" }', "build.env: cannot hold a NUL"),
        ("", "project: is required"),
        ("[project", "not valid TOML"),
        (PROJECT.encode("utf-16"), "save the file as UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2_000_000, "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_wrong_config_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, text)
    assert "relkit.toml" in str(refusal.value) and message in str(refusal.value)


@pytest.mark.parametrize("system", OPERATING_SYSTEMS)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_spelling_of_a_target_gives_that_target(system, arch):
    target = Target.of(system, arch)
    go_words = list(filter(None, [target.goos, target.goarch, target.goarm]))
    for spelling in (target.name, target.triple, "/".join(go_words), "_".join(go_words)):
        assert known_target(spelling) == target


@pytest.mark.parametrize("ending", ["", "/", ".git", ".git/"])
def test_a_clone_address_names_the_same_repository(tmp_path, ending):
    config = load(tmp_path, PROJECT.replace("acme/hello", f"acme/hello{ending}"))
    assert config.project.repository == "https://github.com/acme/hello"


@pytest.mark.parametrize(
    ("server", "issuer"),
    [
        ("https://github.com", "https://token.actions.githubusercontent.com"),
        ("https://acme.ghe.com", "https://token.actions.acme.ghe.com"),
        ("https://git.example", "https://git.example/_services/token"),
    ],
)
def test_the_issuer_follows_from_the_server(tmp_path, server, issuer):
    text = PROJECT.replace("https://github.com", server) + '[trust]\nworkflow = ".github/workflows/r.yml"'
    assert load(tmp_path, text).keyless_signer.issuer == issuer


def test_a_triple_is_kept_as_it_was_written():
    assert known_target("linux-armv7-musl").triple == "armv7-unknown-linux-musleabihf"
    mingw = known_target("x86_64-pc-windows-gnu")
    assert (mingw.name, mingw.triple) == ("windows-x64", "x86_64-pc-windows-gnu")
    assert known_target("macos-x64-musl") is None


def test_a_target_table_overrides_build_merges_env_and_can_define_a_target(tmp_path):
    config = load(
        tmp_path,
        PROJECT
        + """
        [build]
        targets = ["linux-x64", "windows-x64", "netbsd"]
        command = ["make"]
        include = ["README"]
        env = { A = "1", B = "1" }
        [target.x86_64-pc-windows-msvc]
        command = ["nmake"]
        env = { B = "2" }
        [target.netbsd]
        os = "netbsd"
        arch = "x64"
        """,
    )
    linux, windows, netbsd = config.targets
    recipe = config.recipe_for(windows)
    assert (recipe.command, recipe.env) == (("nmake",), {"A": "1", "B": "2"})
    assert [entry.source for entry in recipe.include] == ["README"]
    assert config.recipe_for(linux).command == ("make",)
    assert (netbsd.name, netbsd.triple, netbsd.goarch) == ("netbsd", "x86_64-unknown-netbsd", "amd64")


def test_the_config_is_found_up_to_the_top_of_the_work_tree_and_no_further(tmp_path):
    commit(tmp_path / "outer", {"relkit.toml": PROJECT, "src/deep/file": ""})
    assert load_workspace(tmp_path / "outer/src/deep").root == tmp_path / "outer"
    commit(tmp_path / "outer/inner")
    assert load_settings(tmp_path / "outer/inner").project is None
