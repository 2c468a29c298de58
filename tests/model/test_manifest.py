import json

import pytest

from relkit.model.manifest import Manifest
from relkit.system.errors import InputError, LaterSchemaError

FILE = {"name": "notes.txt", "size": 1, "sha256": "0" * 64}
CONTENTS = {"format": "tar.gz", "binaries": ["hello"]}
ARCHIVE = FILE | {
    "name": "a.tar.gz",
    "target": "linux-x64",
    "os": "linux",
    "arch": "x64",
    "contents": CONTENTS,
}


def parse(*assets, **fields):
    address = "https://github.com/acme/hello"
    document = {
        "schema": 1,
        "name": "hello",
        "version": "1.0.0",
        "tag": "v1.0.0",
        "commit": "0" * 40,
        "date": "2026-01-02",
        "development": False,
        "dirty": False,
        "repository": address,
        "homepage": address,
        "url": address,
        "patterns": {"tag": "v{version}", "url": address},
        "trust": {},
        "assets": assets,
    }
    return Manifest.parse(json.dumps(document | fields).encode())


def test_a_later_schema_asks_for_an_upgrade_whatever_else_it_holds():
    with pytest.raises(LaterSchemaError, match="schema 2, from a later relkit; upgrade relkit"):
        Manifest.parse(b'{"schema": 2, "assets": "elsewhere"}')


@pytest.mark.parametrize("schema", [0, "2", None, 1.5, [2]])
def test_a_schema_that_no_relkit_writes_is_malformed(schema):
    with pytest.raises(InputError, match="schema"):
        parse(schema=schema)


def test_a_manifest_with_no_kinds_gets_them():
    manifest = parse(ARCHIVE, FILE | {"contents": None})
    assert [asset.kind for asset in manifest.assets] == ["archive", "file"]
    assert [asset.name for asset in manifest.archives] == ["a.tar.gz"]
    assert Manifest.parse(manifest.to_json()) == manifest


@pytest.mark.parametrize("change", [{"contents": CONTENTS | {"format": "tar.br"}}, {"libc": "bionic"}])
def test_an_archive_with_an_unknown_word_is_read_but_not_rendered(change):
    manifest = parse(ARCHIVE | change)
    assert (manifest.archives, manifest.unknown_archives) == ((), manifest.assets)


def test_an_asset_of_an_unknown_kind_may_have_any_shape_but_keeps_a_safe_name():
    later = FILE | {"kind": "snap", "target": ["a", "b"], "contents": {"layers": 3}}
    manifest = parse(later, signers=["later"])
    assert [(asset.name, asset.kind) for asset in manifest.assets] == [("notes.txt", "snap")]
    assert manifest.archives == manifest.unknown_archives == ()
    with pytest.raises(InputError, match="not a plain file name"):
        parse(later | {"name": "../notes.txt"})


def test_a_completion_for_an_unknown_shell_is_kept_from_renderers():
    completions = [{"shell": "nushell", "path": "hello.nu"}, {"shell": "zsh", "path": "_hello"}]
    manifest = parse(ARCHIVE | {"os": "haiku", "contents": CONTENTS | {"completions": completions}})
    assert [completion.shell for completion in manifest.archives[0].contents.completions] == ["zsh"]
    assert len(manifest.assets[0].contents.completions) == 2
