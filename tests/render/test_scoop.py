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


@pytest.mark.parametrize("options", [{}, {"license": None, "description": ""}, {"description": HOSTILE_TEXT}])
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
