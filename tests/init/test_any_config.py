"""Another tool's config, of any shape, gives a relkit.toml or a message."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.init.config_text import config_text
from relkit.init.importers import import_configs
from relkit.init.importers.settings import ImportRequest
from relkit.init.projects import detect_project
from relkit.model.repository import Repository
from relkit.system.errors import UsageError
from relkit.system.parsing import parse_toml
from tests.support.projects import to_toml
from tests.support.repositories import write_files
from tests.support.scaffolds import GO_MAIN, crate

WORDS = [
    "",
    "a",
    "..",
    "/",
    "**",
    "\0",
    "{x}",
    "{{",
    "{{ .Os }}",
    "A=",
    "linux_arm",
    "deb",
    "binary",
    7,
    True,
]


def tables_of(keys):
    names = st.sampled_from(keys.split())
    values = st.recursive(
        st.sampled_from(WORDS),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
        max_leaves=4,
    )
    return st.dictionaries(names, values, min_size=1, max_size=3)


def goreleaser(section, table):
    config = {"builds": [{"targets": ["linux_amd64"]}], "nfpms": [{"formats": ["deb"]}]}
    if section in ("builds", "nfpms"):
        config[section][0] |= table
    elif section:
        config[section] = table
    else:
        config |= table
    return {"go.mod": "module a", "main.go": GO_MAIN, ".goreleaser.yml": json.dumps(config)}


def cargo(name, config):
    return {"Cargo.toml": crate("hello"), "src/main.rs": "", name: to_toml(config)}


FILES = {
    "goreleaser": st.builds(
        goreleaser,
        st.sampled_from(["", "builds", "archives", "nfpms", "brews", "checksum", "before", "release"]),
        tables_of(
            "project_name env targets goarm ignore dir main binary hooks post cmd ldflags files src dst "
            "formats "
            "name_template wrap_in_directory contents overrides deb file_info mode repository owner name "
            "extra_files glob dependencies package_name variables monorepo tag_prefix includes from_file path"
        ),
    ),
    "cargo-dist": tables_of(
        "include features binaries dependencies apt version extra-artifacts build artifacts tap installers "
        "github-custom-runners global runner github-build-setup release-branch"
    ).map(lambda table: cargo("dist.toml", {"dist": {"targets": ["x86_64-unknown-linux-gnu"], **table}})),
    "cargo-deny": st.builds(
        lambda section, table: cargo("deny.toml", {section: table}),
        st.sampled_from(["advisories", "licenses", "bans", "sources"]),
        tables_of("ignore id crate name version reason allow exceptions clarify deny skip allow-org github"),
    ),
}


@pytest.mark.parametrize("tool", FILES)
@settings(max_examples=60)
@given(data=st.data())
def test_a_config_of_any_shape_gives_toml_or_a_message(tmp_path_factory, tool, data):
    root = tmp_path_factory.mktemp("any")
    write_files(root, data.draw(FILES[tool]))
    request = ImportRequest(root, Repository.parse("https://github.com/acme/hello"))
    draft = None
    with suppress(UsageError):
        draft = import_configs(request, detect_project(root))
    if draft:
        written = parse_toml(
            config_text({"build": draft.build, **draft.tables}, draft.leftovers), "relkit.toml"
        )
        assert "trust" not in written
