import json

import jsonschema
import pytest

from relkit.render.packages import render_scoop
from tests.support.needs import shared_data
from tests.support.sample_release import HOSTILE_TEXT, sample_release, sha256

TARGETS = {
    "windows-x64": {"extras": True},
    "windows-x86": {"folder": "top"},
    "windows-arm64": {},
    "linux-x64": {},
}
EVERYTHING = {"install_note": "Run\nhello init", "scoop_depends": ["git"], "build": {"format": "binary"}}


@pytest.mark.parametrize(
    "options", [{}, {"license": None, "description": ""}, {"description": HOSTILE_TEXT}, EVERYTHING]
)
@pytest.mark.parametrize("channel", ["latest", "beta"])
def test_the_manifest_passes_scoops_schema(options, channel):
    manifest, _ = sample_release("1.2.0-rc.1", targets=TARGETS, **options)
    schema = json.loads(shared_data("scoop/schema.json").read_bytes())
    jsonschema.validate(json.loads(render_scoop(manifest, channel)), schema)


def test_each_cpu_has_its_url_and_literal_digest_and_nothing_updates_itself():
    manifest, files = sample_release(targets=TARGETS, description=HOSTILE_TEXT)
    document = json.loads(files["hello.json"])

    def download(cpu):
        name = f"hello-windows-{cpu}.zip"
        return {"url": f"{manifest.url}/{name}", "hash": sha256(files[name]), "bin": ["hello.exe"]}

    assert document["architecture"] == {
        "64bit": download("x64"),
        "32bit": download("x86") | {"extract_dir": "top"},
        "arm64": download("arm64"),
    }
    assert (document["version"], document["description"]) == ("1.2.0", HOSTILE_TEXT)
    assert not {"autoupdate", "checkver"} & set(document)


@pytest.mark.parametrize(
    ("spdx", "licence"),
    [
        ("MIT", "MIT"),
        ("MIT OR Apache-2.0", "MIT|Apache-2.0"),
        ("MIT AND ISC", "MIT,ISC"),
        ("ISC AND (MIT OR Zlib)", "ISC AND (MIT OR Zlib)"),
        ("Apache-2.0 WITH LLVM-exception", "Apache-2.0 WITH LLVM-exception"),
    ],
)
def test_the_licence_is_translated(spdx, licence):
    assert json.loads(sample_release(license=spdx)[1]["hello.json"])["license"] == licence


def test_forms_dependencies_the_note_and_a_respelt_version_are_declared():
    targets = {
        "windows-x64-gnu": {"variant": "gnu"},
        "windows-x64": {},
        "windows-arm64": {"format": "tar.xz", "binaries": ["bin/hello"], "data": True},
    }
    document = json.loads(sample_release("1.4.0b1", targets=targets, **EVERYTHING)[1]["hello.json"])
    assert (document["version"], document["depends"]) == ("1.4.0-beta.1", ["git"])
    assert document["notes"] == ["Run", "hello init"]
    assert document["architecture"]["64bit"]["url"].endswith("/hello-windows-x64#/hello.exe")
    assert document["architecture"]["arm64"]["bin"] == ["bin\\hello.exe"]
