"""Every package manager's real lockfile, through the gate and the SBOM."""

import json
from typing import NamedTuple

import pytest

from relkit.config.load import load_workspace
from relkit.dependencies.ecosystems import NPM, NUGET, PACKAGIST, PYPI, RUBYGEMS
from relkit.dependencies.sbom import release_sbom
from tests.support.commands import run
from tests.support.locks import SHA, edited, read, sample_project, versions
from tests.support.needs import program
from tests.support.osv import Osv, record


class Sample(NamedTuple):
    lockfile: str
    ecosystem: str
    core: str
    """The name of the package that `web` needs."""
    shipped: str
    """As the tool listed them."""
    development: str = "helper 1.0.0, tool 1.0.0"


NODE = "@acme/Plugin 1.0.0-rc.1, core 1.2.0, core 2.0.0, forced 2.0.0, left 1.0.0, native 1.0.0, web 1.0.0"
PYTHON = "core 1.2.0, speed 1.0.0, web 1.0.0"
SAMPLES = {
    "yarn1": Sample("yarn.lock", "npm", "core", f"{NODE}, direct 4.0.0, fork 3.0.0"),
    "yarn4": Sample("yarn.lock", "npm", "core", f"{NODE}, direct 4.0.0"),
    "pnpm": Sample("pnpm-lock.yaml", "npm", "core", f"{NODE}, direct 4.0.0, fork 3.0.0"),
    "pnpm8": Sample("pnpm-lock.yaml", "npm", "core", f"{NODE}, direct 4.0.0, fork 3.0.0"),
    "bun": Sample("bun.lock", "npm", "core", NODE),
    "pipenv": Sample("Pipfile.lock", "PyPI", "core", PYTHON),
    "pdm": Sample("pdm.lock", "PyPI", "core", PYTHON),
    "bundler": Sample("Gemfile.lock", "RubyGems", "core", "core 1.2.0, fork 3.0.0, web 1.0.0"),
    "composer": Sample(
        "composer.lock",
        "Packagist",
        "acme/core",
        "acme/core v1.2.0, acme/web v1.0.0",
        "acme/helper v1.0.0, acme/tool v1.0.0",
    ),
    "gradle": Sample(
        "gradle.lockfile",
        "Maven",
        "com.acme:core",
        "com.acme:core 1.2.0, com.acme:web 1.0.0",
        "com.acme:helper 1.0.0, com.acme:tool 1.0.0",
    ),
    "nuget": Sample(
        "App/packages.lock.json",
        "NuGet",
        "Acme.Core",
        "Acme.Core 1.2.0, Acme.Helper 1.0.0, Acme.Tool 1.0.0, Acme.Web 1.0.0",
        "",
    ),
}
every_tool = pytest.mark.parametrize("tool", SAMPLES)
# Bun locks no version for a package from git or an address.
WAIVER = '{{ check = "input", package = "{}", reason = "ours" }}'
POLICY = f"ignore = [{WAIVER.format('direct')}, {WAIVER.format('fork')}]"
PROJECT = '[project]\nname = "app"\nrepository = "https://github.com/acme/app"\n'


def advisory(tool, fixed):
    return record("X-1", SAMPLES[tool].core, ecosystem=SAMPLES[tool].ecosystem, fixed=fixed)


def listed(names):
    return sorted(filter(None, names.split(", ")))


@every_tool
@pytest.mark.parametrize("start,newline", [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
def test_the_packages_are_those_that_the_tool_lists(tmp_path, tool, start, newline):
    sample, files = SAMPLES[tool], sample_project(tool)
    lock = (start + files.pop(sample.lockfile).replace("\n", newline)).encode()
    inventory = read(tmp_path, {sample.lockfile: lock} | files)
    assert versions(inventory, development=False) == listed(sample.shipped)
    assert versions(inventory, development=True) == listed(sample.development)
    core = next(package for package in inventory.dependencies if package.name == sample.core)
    assert core.line
    assert core.hashes or tool == "gradle"


@every_tool
def test_a_project_passes_until_an_advisory_covers_its_version(gate, tool):
    gate.write(sample_project(tool), POLICY).knows(advisory(tool, "1.2.0")).run().exits(0)
    outcome = gate.knows(advisory(tool, "1.10.0")).run().exits(1)
    assert {result["ids"][0] for result in outcome.results("fail")} == {"X-1"}


@every_tool
def test_osv_scanner_finds_the_same(gate, tool, tmp_path):
    gate.write(sample_project(tool), POLICY).knows(advisory(tool, "1.10.0"))
    (tmp_path / "osv-scanner").symlink_to(gate.database)
    lock = gate.root / SAMPLES[tool].lockfile
    command = [program("osv-scanner"), "scan", "source", "--offline", "--no-resolve", "--format=json"]
    scan = run(*command, "-L", lock, env={"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": tmp_path}).exits(1)
    (theirs,) = scan.json["results"][0]["packages"]
    (ours,) = gate.run(lock).exits(1).results("fail")
    assert ours["subject"].endswith(f"@{theirs['package']['version']}")
    assert ours["ids"] == [found["id"] for found in theirs["vulnerabilities"]]


@every_tool
def test_a_change_is_judged_by_what_it_brings_in(gate, tool):
    lockfile, files = SAMPLES[tool].lockfile, sample_project(tool)
    base = gate.knows(advisory(tool, "1.10.0")).commit(files, POLICY)
    gate.run("--base", base).exits(0)
    gate.commit(edited(files, lockfile, "1.2.0", "1.3.0"))
    assert gate.run("--base", base).exits(1).subjects("fail")[0].endswith("1.3.0")


@every_tool
def test_the_sbom_holds_what_ships_and_audits_alike(gate, tool):
    # The samples come from a registry of their own.
    config = f"{PROJECT}[sbom]\nname-private = true\n"
    gate.write(sample_project(tool) | {"relkit.toml": config}).knows(advisory(tool, "1.10.0"))
    data = release_sbom(load_workspace(gate.root), version="1.0.0", commit=SHA)
    components = json.loads(data)["components"]
    assert sorted(f"{found['name']} {found['version']}" for found in components) == listed(
        SAMPLES[tool].shipped
    )
    assert len(gate.write({"app.cdx.json": data}).run("app.cdx.json").exits(1).results("fail")) == 1


@pytest.mark.parametrize(
    ("tool", "name", "old", "new"),
    [
        # A lockfile names what it does not hold.
        ("yarn1", "yarn.lock", "helper@1:", "helper@2:"),
        ("yarn4", "yarn.lock", '"helper@npm:1":', '"helper@npm:2":'),
        ("pnpm", "pnpm-lock.yaml", "  helper@1.0.0: {}\n", ""),
        ("pnpm", "pnpm-lock.yaml", "  helper@1.0.0:\n", "  other@1.0.0:\n"),
        ("pnpm8", "pnpm-lock.yaml", "/helper@1.0.0:", "/helper@1.0.1:"),
        ("bun", "bun.lock", '"helper": ["', '"other": ["'),
        ("pdm", "pdm.lock", 'name = "helper"', 'name = "other"'),
        ("bundler", "Gemfile.lock", "    helper (1.0.0)\n", ""),
        ("composer", "composer.lock", '"name": "acme/helper"', '"name": "acme/other"'),
        ("nuget", "App/packages.lock.json", '"Acme.Helper": {', '"Acme.Other": {'),
        # A manifest asks for another name, version or source.
        *((tool, "package.json", '"tool": "1.0.0"', '"tool": "0.9.0"') for tool in list(SAMPLES)[:5]),
        *((tool, "package.json", '"tool": "1.0.0"', '"tool": "evil/tool"') for tool in list(SAMPLES)[:5]),
        *((tool, "package.json", '"forced": "2.0.0"', '"forced": "1.5.0"') for tool in list(SAMPLES)[:5]),
        *((tool, "packages/lib/package.json", '"@acme/Plugin"', '"other"') for tool in list(SAMPLES)[:5]),
        *((tool, "package.json", "fork.git#v1", "fork.git#v2") for tool in ("yarn1", "pnpm")),
        ("pnpm", "pnpm-workspace.yaml", "^1.1.0", "^0.5.0"),
        ("pnpm", "pnpm-workspace.yaml", "catalog:", "overrides:\n  web>core: evil/core\ncatalog:"),
        ("yarn4", ".yarnrc.yml", "^1.1.0", "^0.5.0"),
        ("bun", "package.json", "^1.1.0", "^0.5.0"),
        ("pipenv", "Pipfile", ">=1", "<1"),
        ("pipenv", "Pipfile", "registry.example", "evil.example"),
        ("pdm", "pyproject.toml", ">=1", "<1"),
        (
            "pdm",
            "pyproject.toml",
            "[dependency-groups]",
            '[tool.pdm.resolution.overrides]\ncore = "0.5"\n[dependency-groups]',
        ),
        ("bundler", "Gemfile", '">= 1.0", "< 2"', '"~> 0.9"'),
        ("bundler", "Gemfile", 'tag: "v1"', 'tag: "v2"'),
        ("bundler", "Gemfile", "registry.example", "evil.example"),
        ("bundler", "Gemfile", "gemspec\n", "gemspec\ngem 'other'\n"),
        ("composer", "composer.json", "^1.0", "^0.9 || ~2.0"),
        ("gradle", "build.gradle", "web:1.0.0", "web:1.1.0"),
        ("gradle", "build.gradle", "acme:web", "acme:other"),
        ("nuget", "App/App.csproj", 'Version="1.0.0"', 'Version="0.9.0"'),
    ],
)
def test_a_lockfile_that_is_incomplete_or_out_of_date_is_unchecked(gate, tool, name, old, new):
    files = sample_project(tool)
    gate.knows(advisory(tool, "1.0.0"))
    before = gate.write(files).run().results("unchecked")
    assert len(gate.write(edited(files, name, old, new)).run().exits(3).results("unchecked")) > len(before)


def from_public_registry(tool):
    """The sample as it would be with no registry of its own, less what comes from git or an address."""
    public = {
        "https://registry.example/npm": NPM.public_registry,
        "https://registry.example/simple": PYPI.public_index,
        "https://registry.example/gems": RUBYGEMS.public_registry,
        "https://registry.example/downloads": f"{PACKAGIST.public_registry}/downloads",
        "https://registry.example/php/": "https://api.github.com/repos/acme/",
        "maven { url = 'https://registry.example/m2' }": "mavenCentral()",
    }
    files = sample_project(tool)
    for old, new in public.items():
        files = {name: content.replace(old, new) for name, content in files.items()}
    return files


SOURCES = f'{POLICY}\nsources.allow = ["default", "https://git.example", "https://registry.example/files"]'
CORP = "https://corp.example/s3cr3t-t0k3n"
NUGET_CONFIG = '<configuration><packageSources><add key="corp" value="{}"/></packageSources></configuration>'


@pytest.mark.parametrize(
    ("tool", "name", "settings"),
    [
        ("yarn1", ".yarnrc", f'registry "{CORP}"\n'),
        ("yarn4", ".yarnrc.yml", f"npmScopes:\n  acme:\n    npmRegistryServer: {CORP}\n"),
        ("pnpm", ".npmrc", f"@acme:registry={CORP}\n"),
        ("pnpm", "pnpm-workspace.yaml", f"registries:\n  default: {CORP}\n"),
        ("bun", "bunfig.toml", f'[install.scopes]\nacme = {{ url = "{CORP}" }}\n'),
        ("pipenv", "pip.conf", f"[global]\nindex-url = {CORP}\n"),
        ("pdm", "pyproject.toml", f'[[tool.pdm.source]]\nname = "corp"\nurl = "{CORP}"\n'),
        ("bundler", ".bundle/config", f'BUNDLE_MIRROR__ALL: "{CORP}"\n'),
        ("nuget", "NuGet.Config", NUGET_CONFIG.format(CORP)),
    ],
)
def test_a_registry_that_the_repository_sets_is_the_source(gate, tool, name, settings):
    files = from_public_registry(tool)
    gate.write(files, SOURCES).run("--only=source").exits(0)
    outcome = gate.write({name: files.get(name, "") + settings}).run("--only=source").exits(1)
    assert "corp.example" in outcome.output
    assert "s3cr3t" not in outcome.output


def test_composers_archive_and_gradles_repositories_are_judged(gate):
    files = from_public_registry("composer") | from_public_registry("gradle")
    gate.write(files, SOURCES).run("--only=source").exits(0)
    gate.write(edited(files, "build.gradle", "mavenCentral()", "mavenCentral(); mavenLocal()"))
    gate.run("--only=source").exits(3)
    gate.write(edited(files, "composer.lock", "api.github.com", "evil.example")).run("--only=source").exits(1)


@pytest.mark.parametrize("tool", ["yarn1", "yarn4", "bun", "pipenv", "pdm", "bundler", "composer", "gradle"])
def test_names_from_another_registry_go_to_no_service(gate, tool):
    with Osv([advisory(tool, "1.10.0")]) as osv:
        gate.write(sample_project(tool), POLICY).online(*osv.options).exits(1)
    assert all(request.path.endswith("/all.zip") for request in osv.requests)


@pytest.mark.parametrize(
    ("tool", "name", "settings", "secret"),
    [
        ("pnpm", ".npmrc", f"@acme:registry={CORP}\n", "Plugin"),
        ("nuget", ".nuget/NuGet/NuGet.Config", NUGET_CONFIG.format(CORP), "Acme"),
    ],
)
def test_a_registry_in_the_users_own_settings_keeps_names_in(gate, tmp_path, tool, name, settings, secret):
    home = tmp_path / "own home"
    environment = {"HOME": home, "USERPROFILE": home, "APPDATA": home / ".nuget", "NPM_CONFIG_USERCONFIG": ""}
    (home / name).parent.mkdir(parents=True)

    def sent():
        with Osv([advisory(tool, "1.0.0")]) as osv:
            gate.write(sample_project(tool)).online(*osv.options, env=environment).exits(0)
        return str([request.json for request in osv.requests if request.method == "POST"])

    (home / name).write_text(NUGET_CONFIG.format(NUGET.public_index))
    assert secret in sent()
    (home / name).write_text(settings)
    assert secret not in sent()


def test_every_document_of_a_pnpm_lock_is_read(gate):
    files = sample_project("pnpm")
    tools = (
        "---\nlockfileVersion: '9.0'\nimporters:\n  .:\n    configDependencies:\n"
        "      bad: {specifier: 1.0.0, version: 1.0.0}\n"
        "packages:\n  bad@1.0.0: {resolution: {integrity: sha1-AA==}}\nsnapshots:\n  bad@1.0.0: {}\n---\n"
    )
    gate.write(files | {"pnpm-lock.yaml": tools + files["pnpm-lock.yaml"]})
    assert gate.run().exits(1).subjects("fail") == ["pkg:npm/bad@1.0.0"]
    gate.run("--shipped").exits(0)


def test_an_entry_cannot_pose_as_another_package(gate):
    files = edited(sample_project("yarn1"), "yarn.lock", "left/-/left-1.0.0", "bad/-/bad-1.0.0")
    assert gate.write(files).run().exits(1).subjects("fail") == ["pkg:npm/bad@1.0.0"]


def test_a_licence_is_read_from_what_pnpm_installed(gate):
    installed = {"name": "helper", "version": "1.0.0", "license": "GPL-3.0-only"}
    files = {"node_modules/.pnpm/node_modules/helper/package.json": json.dumps(installed)}
    gate.write(sample_project("pnpm") | files, 'licenses.allow = ["MIT"]')
    assert gate.run("--only=license").exits(1).subjects("fail") == ["pkg:npm/helper@1.0.0"]


@pytest.mark.parametrize(
    ("tool", "name", "old", "new"),
    [
        ("pipenv", "Pipfile", 'tool = "*"', 'tool = "1.*"'),
        ("yarn4", "package.json", '"forced"', '"tool/helper": "workspace:*", "forced"'),
        ("bundler", "Gemfile", "gemspec\n", "gemspec\ngem 'win32', platforms: %i[mingw mswin]\n"),
        ("nuget", "App/App.csproj", 'Version="1.0.0"', 'Version="$(ToolVersion)"'),
    ],
)
def test_other_spellings_of_a_manifest_raise_no_alarm(gate, tool, name, old, new):
    gate.knows(advisory(tool, "1.0.0")).write(edited(sample_project(tool), name, old, new)).run().exits(0)


def test_composers_licences_are_a_choice(gate):
    gate.write(sample_project("composer"), 'licenses.allow = ["ISC"]').run("--only=license").exits(0)
    gate.write({}, 'licenses.allow = ["0BSD"]').run("--only=license").exits(1)


def test_nugets_names_match_in_any_case_and_a_test_project_does_not_ship(gate):
    files = edited(sample_project("nuget"), "App/App.csproj", "Acme.Tool", "acme.tool")
    gate.knows(record("X-1", "acme.helper", ecosystem="NuGet")).write(files)
    assert not gate.run("--shipped").exits(1).results("unchecked")
    tests = {
        name: text.replace("Acme.Tool", "Microsoft.NET.Test.Sdk")
        for name, text in sample_project("nuget").items()
    }
    gate.write(tests).run("--shipped").exits(0)
