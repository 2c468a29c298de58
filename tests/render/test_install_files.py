import json

import pytest

from relkit.model.manifest import Manifest
from relkit.render.install_files import render_install_files
from tests.support.golden import assert_golden
from tests.support.sample_release import sample_release


def test_golden_install_files():
    targets = dict.fromkeys(("linux-x64-musl", "macos-arm64", "macos-x64", "windows-x64"))
    targets |= {target: {"libc": "glibc", "glibc": "2.28"} for target in ("linux-arm64", "linux-x64")}
    channels = {
        "url": "https://raw.githubusercontent.com/acme/homebrew-tap/HEAD",
        "names": ["beta", "latest"],
    }
    _, files = sample_release(targets=targets, build={"extras": True}, keyless=True, channels=channels)
    for name in ("install.sh", "install.ps1", "hello.rb", "hello.json"):
        assert_golden(f"installers/{name}", files[name])
    assert_golden("SHA256SUMS.example", files["SHA256SUMS"])


def test_release_json_alone_renders_the_same_files_again():
    _, files = sample_release(keyless=True)
    again = render_install_files(Manifest.parse(files["release.json"]))
    assert len(again) == 4
    assert again.items() <= files.items()


@pytest.mark.parametrize(
    ("targets", "files"),
    [
        ({}, set()),
        ({"windows-x64": {}}, {"install.ps1", "hello.json"}),
        ({"macos-arm64": {}}, {"install.sh", "hello.rb"}),
        ({"freebsd-x64": {}, "linux-x64-musl": {"libc": "musl"}}, {"install.sh"}),
    ],
)
def test_a_file_is_made_only_where_a_target_needs_it(targets, files):
    assert set(render_install_files(sample_release(targets=targets)[0])) == files


def test_words_of_a_later_relkit_are_passed_over():
    targets = ("linux-x64", "macos-arm64", "windows-x64")
    manifest, files = sample_release(targets=targets, build={"extras": True})
    later = json.loads(manifest.to_json())
    for asset in list(later["assets"]):
        asset["contents"]["completions"].append({"shell": "nushell", "path": "hello.nu"})
        other = asset | {"name": f"a-{asset['name']}"}
        later["assets"] += [
            other | {"contents": asset["contents"] | {"format": "tar.zz"}},
            other | {"name": f"b-{asset['name']}", "libc": "bionic"},
        ]
    again = render_install_files(Manifest.parse(json.dumps(later).encode()))
    assert len(again) == 4
    assert again.items() <= files.items()
