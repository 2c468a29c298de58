import json
import shutil
import sys
import venv

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from relkit.config.load import load_workspace
from relkit.dependencies.environment import describe_environment
from relkit.dependencies.sbom import release_sbom
from relkit.system.errors import InputError, UsageError
from tests.support.commands import relkit, run
from tests.support.locks import (
    DIGEST,
    SHA,
    cargo_lock,
    crate,
    cyclonedx,
    install,
    npm_lock,
    poetry_lock,
    pylock,
    python_entry,
    use_real_cargo,
)
from tests.support.needs import program, shared_data
from tests.support.projects import make_project
from tests.support.repositories import commit, write_files

PROJECT = '[project]\nname = "hello"\nlicense = "MIT"\nrepository = "https://github.com/acme/hello"\n'
SHARED = [
    "cargo-leviath/Cargo.lock",
    "cargo-old/Cargo.lock",
    "go/go.mod",
    "npm/package-lock.json",
    "poetry/poetry.lock",
    "pylock/pylock.toml",
    "requirements-hashes/requirements.txt",
    "uv/uv.lock",
]
# What only development needs, and so must be missing from the SBOM.
DEVELOPMENT = {
    ("black", "22.3.0"),
    ("py", "1.9.0"),
    ("pygments", "2.7.3"),
    ("minimist", "0.0.8"),
    ("semver", "5.7.1"),
}


def workspace(folder, files, settings=""):
    write_files(folder, files | {"relkit.toml": PROJECT + settings})
    return load_workspace(folder)


def sbom(folder, files, settings="", environments=()):
    data = release_sbom(
        workspace(folder, files, settings), version="1.0.0", commit=SHA, environments=environments
    )
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(data.decode()) is None
    return json.loads(data)


def purls(document):
    return [each["purl"] for each in document["components"]]


def aggregates(document):
    return [each["aggregate"] for each in document.get("compositions", ())]


def scan(path, database):
    command = [
        program("osv-scanner"),
        "scan",
        "source",
        "--offline",
        "--no-resolve",
        "--no-call-analysis=all",
    ]
    outcome = run(
        *command, "--format=json", "-L", path, env={"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": database}
    )
    return {
        (each["package"]["name"], each["package"]["version"].removeprefix("v"), found["id"])
        for file in outcome.exits(1).json["results"]
        for each in file["packages"]
        for found in each["vulnerabilities"]
    }


def test_osv_scanner_and_relkit_find_in_the_sbom_what_is_in_the_locks(tmp_path):
    # The pylock holds the same packages as uv.lock, but does not mark those for development.
    names = [name for name in SHARED if "pylock" not in name]
    shutil.copytree(shared_data("locks"), tmp_path / "locks", copy_function=shutil.copyfile)
    (tmp_path / "osv-scanner").symlink_to(shared_data("osv"))
    # Some of the locks name a mirror.
    settings = f"[sbom]\nname-private = true\nlockfiles = {json.dumps([f'locks/{name}' for name in names])}\n"
    path = tmp_path / "hello.cdx.json"
    path.write_text(json.dumps(sbom(tmp_path, {}, settings)))
    in_locks = json.loads(shared_data("locks/expected.json").read_bytes())
    expected = {
        (each["name"], each["version"], identifier)
        for name in names
        for each in in_locks[name]
        for identifier in each["ids"]
        if (each["name"], each["version"]) not in DEVELOPMENT
    }
    assert scan(path, tmp_path) == expected
    report = relkit(
        "audit", path, "--db", shared_data("osv"), "--db-max-age=0", "--format=json", cwd=tmp_path
    )
    found = [each["ids"][0] for each in report.exits(1).json["results"] if each["status"] != "pass"]
    assert sorted(found) == sorted(identifier for _, _, identifier in expected)


def test_the_same_lock_gives_the_same_bytes_anywhere(tmp_path):
    script = (
        "import sys; from pathlib import Path; from relkit.dependencies.sbom import release_sbom;"
        "from relkit.config.load import load_workspace;"
        "sys.stdout.buffer.write(release_sbom(load_workspace(Path()), version='1', commit='0'))"
    )
    files = {name.split("/")[1]: shared_data(f"locks/{name}").read_bytes() for name in SHARED}
    outputs = []
    for seed in ("1", "2"):
        workspace(tmp_path / seed, files)
        outputs += [
            run(sys.executable, "-c", script, cwd=tmp_path / seed, env={"PYTHONHASHSEED": seed}).exits(0)
        ]
    assert outputs[0].stdout == outputs[1].stdout
    assert len(outputs[0].json["components"]) > 400


def test_components_hashes_licences_and_graph(tmp_path):
    packages = {
        "a": {
            "license": "MIT/ISC",
            "dependencies": {"@x/B": "*"},
            "integrity": "sha1-" + "A" * 27 + "= md4-AA==",
        },
        "@x/B": {"license": "BSD"},
        "c": {"license": "BSD"},
        "tool": {"dev": True},
    }
    lock = npm_lock(packages, {"dependencies": {"a": "*", "c": "*"}, "devDependencies": {"tool": "*"}})
    override = '[audit]\nlicenses.overrides = [{ package = "c", license = "0BSD", reason = "read it" }]\n'
    document = sbom(tmp_path, {"package-lock.json": lock}, override)
    assert {each["purl"]: each["licenses"] for each in document["components"]} == {
        "pkg:npm/%40x/B@1.0.0": [{"license": {"name": "BSD"}}],
        "pkg:npm/a@1.0.0": [{"expression": "MIT OR ISC"}],
        "pkg:npm/c@1.0.0": [{"expression": "0BSD"}],
    }
    assert document["components"][1]["hashes"] == [{"alg": "SHA-1", "content": "00" * 20}]
    assert {each["ref"]: each["dependsOn"] for each in document["dependencies"]} == {
        "hello@1.0.0": ["pkg:npm/a@1.0.0", "pkg:npm/c@1.0.0"],
        "pkg:npm/a@1.0.0": ["pkg:npm/%40x/B@1.0.0"],
        "pkg:npm/%40x/B@1.0.0": [],
        "pkg:npm/c@1.0.0": [],
    }
    assert aggregates(document) == []


def test_no_credential_or_internal_registry_is_published(tmp_path):
    fork = crate("fork", source=f"git+https://me:token1234@git.example/fork?rev={SHA}#{SHA}")
    own = crate("own", source="sparse+https://internal.example/token1234/")
    document = sbom(tmp_path, {"Cargo.lock": cargo_lock(fork, own)})
    reference = {"type": "vcs", "url": "https://git.example/fork", "comment": f"commit {SHA}"}
    assert document["components"][0]["externalReferences"] == [reference]
    assert not any(word in json.dumps(document) for word in ("token1234", "internal", str(tmp_path)))


@pytest.mark.parametrize(
    ("files", "settings", "aggregate"),
    [
        ({}, "", "unknown"),
        ({"docs/requirements.txt": "a==1\n", "requirements-dev.txt": "a==1\n"}, "", "unknown"),
        ({"requirements.txt": "a==1\n"}, "[sbom]\nlockfiles = []\n", "unknown"),
        ({"deno.lock": ""}, "", "unknown"),
        ({"requirements.txt": "a==1\nb>=2\n"}, "", "incomplete"),
        ({"requirements.txt": "a==1\n", "deno.lock": ""}, "", "incomplete"),
        ({"requirements.txt": "a==1\n", "package.json": '{"dependencies": {"b": "1"}}'}, "", "incomplete"),
        ({"Cargo.lock": cargo_lock(crate("hello", source=None))}, "", "complete"),
    ],
)
def test_the_sbom_says_what_it_does_not_know(tmp_path, files, settings, aggregate):
    assert aggregates(sbom(tmp_path, files, settings)) == [aggregate]


def test_a_lockfile_below_the_top_is_included_or_named(tmp_path, capsys):
    files = {
        "go.mod": "module a\n",
        "web/package-lock.json": npm_lock({"web": {}}),
        "requirements/prod.txt": "prod==1\n",
        "site/package-lock.json": npm_lock({"site": {}}),
        "tests/requirements.txt": "fixture==1\n",
    }
    document = sbom(tmp_path, files, '[sbom]\nexclude = [{ path = "site", reason = "our home page" }]\n')
    assert purls(document) == ["pkg:npm/web@1.0.0", "pkg:pypi/prod@1"]
    said = capsys.readouterr().err
    assert all(name in said for name in files if name != "go.mod")
    assert aggregates(sbom(tmp_path, {"app/mix.lock": ""})) == ["incomplete"]


def test_a_member_of_a_workspace_lists_only_what_it_needs(tmp_path):
    members = crate("cli", needs=["core"], source=None), crate("core", needs=["a"], source=None)
    lock = cargo_lock(*members, crate("server", needs=["b"], source=None), crate("a"), crate("b"))
    commit(tmp_path, {"Cargo.lock": lock})
    assert purls(sbom(tmp_path / "cli", {"Cargo.toml": 'package.name = "cli"'})) == ["pkg:cargo/a@1.0.0"]
    assert aggregates(sbom(tmp_path / "apart", {"Cargo.toml": 'package.name = "apart"'})) == ["unknown"]


def test_a_lockfile_that_is_missing_damaged_or_outside_stops_the_release(tmp_path):
    write_files(tmp_path, {"requirements.txt": "a==1\n"})
    for name in ("gone.txt", "../requirements.txt"):
        with pytest.raises(UsageError, match=name.removeprefix("../")):
            sbom(tmp_path / "project", {}, f'[sbom]\nlockfiles = ["{name}"]\n')
    with pytest.raises(InputError, match=r"Cargo\.lock"):
        sbom(tmp_path / "project", {"Cargo.lock": "<<<<<<<"})


def test_pack_describes_an_environment_and_seal_does_not_start_it(tmp_path):
    lock = f"web==1.0 --hash=sha256:{DIGEST}\n"
    files = {"requirements.txt": lock, ".gitignore": "/out/\n/release*/\n/env/\n"}
    project = make_project(
        tmp_path, files=files, build={"targets": ["linux-x64"]}, sbom={"environment": "env"}
    )
    venv.create(project.root / "env", symlinks=True)
    (site,) = project.root.glob("env/lib/*/site-packages")
    install(site, "Web", "1.0", "License-Expression: MIT", "Requires-Dist: core")
    install(site, "core", "2.0", "Classifier: License :: OSI Approved :: ISC License (ISCL)")
    install(site, "hello", "1.0.0", direct_url={"url": project.root.as_uri(), "dir_info": {}})
    project.relkit("pack").exits(0)
    shutil.rmtree(project.root / "env")
    project.relkit("seal", "--key", project.key).exits(0)

    data = (project.release / "hello.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(data) is None
    core, web = json.loads(data)["components"]
    assert (core["purl"], core["licenses"]) == ("pkg:pypi/core@2.0", [{"expression": "ISC"}])
    assert (web["licenses"], web["hashes"][0]["content"]) == ([{"expression": "MIT"}], DIGEST)
    assert {"ref": web["purl"], "dependsOn": [core["purl"]]} in json.loads(data)["dependencies"]
    assert "  hello.cdx.json\n" in (project.release / "SHA256SUMS").read_text()
    (project.release / "hello.cdx.json").write_text(data.replace("ISC", "MIT"))
    project.relkit("verify", "release").exits(1)


def test_a_packs_environment_is_untrusted(tmp_path):
    settings = '[sbom]\nenvironment = "env"\n'
    hostile = {
        "purl": "pkg:pypi/a@1?download_url=file:///home",
        "hashes": [{"alg": "MD5", "content": "x"}],
        "x": 1,
    }
    assert purls(sbom(tmp_path, {}, settings, [cyclonedx(hostile).encode()] * 2)) == ["pkg:pypi/a@1"]
    assert purls(sbom(tmp_path, {}, "", [cyclonedx(hostile).encode()])) == []
    for environments in ([], [b"{}"], [cyclonedx(7).encode()]):
        with pytest.raises(InputError, match="pack"):
            sbom(tmp_path, {}, settings, environments)


def test_cargo_metadata_lends_licences(tmp_path, monkeypatch):
    use_real_cargo(monkeypatch, tmp_path)
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nlicense = "Zlib"\n'
    wanted = ""
    for name, kind in (("one", "dependencies"), ("tool", "dev-dependencies")):
        commit(tmp_path / name, {"Cargo.toml": manifest.format(name), "src/lib.rs": ""})
        wanted += f'[{kind}]\n{name} = {{ git = "{(tmp_path / name).as_uri()}" }}\n'
    files, settings = (
        {"Cargo.toml": manifest.format("app") + wanted, "src/main.rs": ""},
        "[sbom]\ncargo-metadata = true\n",
    )
    project = workspace(tmp_path / "app", files, settings)
    run(program("cargo"), "fetch", cwd=project.root).exits(0)
    document = sbom(project.root, {}, settings, [describe_environment(project)])
    assert [(each["name"], each["licenses"]) for each in document["components"]] == [
        ("one", [{"expression": "Zlib"}])
    ]
    assert str(tmp_path) not in json.dumps(document)


@pytest.mark.parametrize(
    "files",
    [
        {
            "package-lock.json": npm_lock(
                {"web": {"dependencies": {"core": "*"}}, "core": {"dev": True}, "tool": {"dev": True}}
            )
        },
        {
            "poetry.lock": poetry_lock(
                python_entry(
                    "web",
                    'groups = ["main"]',
                    'dependencies.core = "*"',
                    "dependencies.tool = { optional = true, markers = \"extra == 'test'\" }",
                ),
                python_entry("core", 'groups = ["dev"]'),
                python_entry("tool", 'groups = ["dev"]'),
            )
        },
        {
            "poetry.lock": poetry_lock(
                python_entry("web", "dependencies.core = { optional = true, markers = \"extra == 'x'\" }"),
                python_entry("core", 'category = "dev"'),
                python_entry("tool", 'category = "dev"'),
            ),
            "pyproject.toml": '[project]\ndependencies = ["web[x]"]',
        },
        {
            "pylock.toml": pylock(
                web='dependencies = [{ name = "core" }]',
                core="marker = \"'dev' in dependency_groups\"",
                tool="marker = \"'dev' in dependency_groups\"",
            )
        },
        {
            "bom.json": cyclonedx(
                {"bom-ref": "web", "purl": "pkg:npm/web@1"},
                {"bom-ref": "core", "purl": "pkg:npm/core@1", "scope": "excluded"},
                {"bom-ref": "tool", "purl": "pkg:npm/tool@1", "scope": "excluded"},
                metadata={"component": {"bom-ref": "app"}},
                dependencies=[
                    {"ref": "app", "dependsOn": ["web", "tool"]},
                    {"ref": "web", "dependsOn": ["core"]},
                ],
            )
        },
    ],
    ids=["npm", "poetry", "poetry extra", "pylock", "cyclonedx"],
)
def test_what_a_shipped_package_needs_ships_whatever_its_mark(tmp_path, files):
    document = sbom(tmp_path, files, f'[sbom]\nlockfiles = ["{next(iter(files))}"]\n')
    assert [each["name"] for each in document["components"]] == ["core", "web"]


def test_a_go_workspace_decides_what_ships(tmp_path):
    work = "use ./app\nreplace example.com/a => example.com/fork v1.5.0\n"
    module = {"go.mod": "module example.com/app\ngo 1.22\nrequire example.com/a v1.0.0\n"}
    commit(tmp_path, {"go.work": f"go 1.23.1\n{work}"})
    assert purls(sbom(tmp_path / "app", module)) == [
        "pkg:golang/example.com/fork@v1.5.0",
        "pkg:golang/stdlib@v1.23.1",
    ]


def test_private_names_are_withheld_and_the_sbom_still_audits(tmp_path):
    lock = {"package-lock.json": npm_lock({"@acme/secret": {"dependencies": {"a": "*"}}, "a": {}})}
    private = '[audit]\nsources.allow = ["default"]\nprivate = [{ package = "@acme/*", reason = "ours" }]\n'
    document = sbom(tmp_path, lock, private)
    assert "secret" not in json.dumps(document)
    assert {"ref": "private-1", "dependsOn": ["pkg:npm/a@1.0.0"]} in document["dependencies"]
    (tmp_path / "hello.cdx.json").write_text(json.dumps(document))
    outcome = relkit("audit", "hello.cdx.json", "--offline", "--only=source", cwd=tmp_path).exits(0)
    assert "which it does not name" in outcome.output
    assert "secret" in json.dumps(sbom(tmp_path, lock, f"{private}[sbom]\nname-private = true\n"))


def test_names_from_another_registry_are_withheld_unless_it_is_a_mirror(tmp_path, capsys):
    lock = {"Cargo.lock": cargo_lock(crate("secret", source="sparse+https://corp.example/"), crate("open"))}
    document = sbom(tmp_path, lock, '[audit]\nsources.allow = ["default"]\n')
    assert [each["name"] for each in document["components"]] == ["open", "private-1"]
    assert aggregates(document) == ["incomplete"]
    assert "secret" not in json.dumps(document)
    assert "not the public one" in capsys.readouterr().err
    (tmp_path / "hello.cdx.json").write_text(json.dumps(document))
    relkit("audit", "hello.cdx.json", "--offline", "--only=source", cwd=tmp_path).exits(3)

    for settings in (
        '[audit]\nsources.mirrors = ["https://corp.example"]\n',
        "[sbom]\nname-private = true\n",
    ):
        capsys.readouterr()
        named = sbom(tmp_path, lock, settings)["components"][1]
        assert named["name"] == "secret"
        assert "properties" not in named
        assert capsys.readouterr().err == ""
