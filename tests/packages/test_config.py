import pytest

from tests.packages.projects import packaged_project

DIGEST = "sha256:" + "0" * 64
IMAGE = {"name": "ghcr.io/acme/hello"}


@pytest.mark.parametrize(
    ("packages", "message"),
    [
        ({"npm": {"name": "Hello"}}, "npm needs NAME or @SCOPE/NAME"),
        ({"npm": {"name": "http"}}, "keeps http for Node"),
        ({"npm": {"name": "a" * 210}}, "limit of 214"),
        ({"pypi": {"name": "hello-"}}, "PyPI needs letters and digits"),
        ({"pypi": {"name": "JSON"}}, "module of Python's own"),
        ({"pypi": {"name": "hi", "repository": "https://a.example"}}, "set both repository"),
        ({"pypi": {"name": "hi", "prereleases": ["beta"]}}, "none, until [channels] lists some"),
        ({"npm": {"name": "hi", "registry": "http://a.example"}}, "should be an HTTPS address"),
        ({"npm": {"name": "hi", "registry": "https://a.example/{name}"}}, "cannot hold a placeholder"),
        ({"image": {"name": "acme/hello"}}, "a registry and a repository"),
        ({"image": {"name": "ghcr.io/Acme/hello"}}, "lower case"),
        ({"image": {"name": "ghcr.io/acme/hello:1"}}, "no tag"),
        ({"image": IMAGE | {"base": "debian:13"}}, "pinned by digest"),
        ({"image": IMAGE | {"user": "app"}}, "no user or group app"),
        ({"deb": {"name": "Hello"}}, "cannot name a package"),
        ({"deb": {"depends": ["git\nEssential: yes"]}}, "should be one package"),
        ({"deb": {"conflicts": ["aa | bb"]}}, "only in depends and recommends"),
        ({"rpm": {"depends": ["git (>= 2)"]}}, "such as 'git >= 2.30'"),
        ({"rpm": {"provides": ["(a or b)"]}}, "boolean expression only"),
        ({"rpm": {"targets": ["macos-arm64"]}}, "not among the targets that fit: linux-x64"),
        ({"rpm": {"file-names": {"linux-x86": "a"}}}, "linux-x86 is not among the targets"),
        ({"rpm": {"targets": []}}, "no target with binaries fits"),
        ({"rpm": {"file-name": "a~b"}}, "use only letters"),
        ({"deb": {"contents": [{"from": "a", "to": "etc/a"}]}}, "absolute path"),
        ({"deb": {"contents": [{"from": "a", "to": "/etc/../a"}]}}, "absolute path"),
        ({"deb": {"contents": [{"from": "a", "to": "/etc/a\n/b"}]}}, "control character"),
    ],
)
def test_a_table_that_cannot_work_is_refused_before_anything_is_built(tmp_path, packages, message):
    project = packaged_project(tmp_path, dict.fromkeys(["linux-x64", "macos-arm64"]), packages)
    assert message in project.relkit("pack").exits(2).stderr
    assert not project.packs.exists()


@pytest.mark.parametrize("packages", [{"deb": {}}, {"rpm": {}}, {"image": IMAGE}, {"pypi": {"name": "hi"}}])
def test_a_format_with_no_fitting_target_is_refused(tmp_path, packages):
    project = packaged_project(tmp_path, {"freebsd-x64": b"#!/bin/sh\n"}, packages)
    assert f"[packages.{next(iter(packages))}]: no target" in project.relkit("pack").exits(2).stderr


@pytest.mark.parametrize(
    ("packages", "message"),
    [
        ({"pypi": {"name": "hi", "prereleases": ["nightly"]}}, "that take prereleases are: v2, next"),
        ({"pypi": {"name": "hi", "prereleases": ["stable"]}}, "prereleases names 'stable'"),
        ({"npm": {"name": "hi"}}, "npm reads v2 as a range"),
    ],
)
def test_a_channel_that_a_store_cannot_follow_is_refused(tmp_path, packages, message):
    channels = {"repository": "tap", "names": ["v2", "latest"], "aliases": {"next": "v2", "stable": "latest"}}
    project = packaged_project(tmp_path, {"linux-x64": None}, packages, channels=channels)
    assert message in project.relkit("plan").exits(2).stderr
