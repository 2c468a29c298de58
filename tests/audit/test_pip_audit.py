"""What has no lock: environments and unpinned requirements, through the real pip-audit."""

import pytest

from relkit.system import http
from tests.support.audits import RECORDS
from tests.support.locks import install
from tests.support.osv import Osv
from tests.support.python_index import PythonIndex, telltale_sdist, wheel
from tests.support.server import trickling_server


@pytest.fixture
def index():
    with PythonIndex() as server:
        yield server


@pytest.fixture
def resolve(gate, index):
    with Osv(RECORDS) as osv:
        yield lambda *arguments: gate.online("--osv-url", osv.url, *arguments, env=index.env)


def test_an_environment_is_audited_offline_and_none_of_it_runs(gate, index, tmp_path):
    site, mark = gate.root / "env/lib/python3.12/site-packages", tmp_path / "ran"
    install(site, "Bad", "1.0.0", "License-Expression: ISC")
    install(site, "app", "1.0", direct_url={"url": "file:///app", "dir_info": {"editable": True}})
    trap = f"import os; open({str(mark)!r}, 'w').close()\n"
    gate.write({f"{site}/{name}": trap for name in ("trap.pth", "sitecustomize.py", "pip/__init__.py")})
    gate.write({"pip_audit.py": trap, "pip.py": trap, "env/bin/python": f'#!/bin/sh\ntouch "{mark}"\n'})
    gate.write({f"{site}/cut-1.0.dist-info/METADATA": ""}, 'licenses.allow = ["MIT"]')
    outcome = gate.run("--env", "env", env=index.env).exits(1)
    assert [(each["check"], each["subject"]) for each in outcome.results("fail")] == [
        ("advisory", "pkg:pypi/bad@1.0.0"),
        ("license", "pkg:pypi/bad@1.0.0"),
    ]
    assert outcome.subjects("unchecked") == ["pkg:pypi/cut-1.0"]
    assert (mark.exists(), index.requests) == (False, [])


def test_an_empty_environment_is_unchecked(gate):
    assert "no Python package" in gate.run("--env", ".").exits(3).detail("unchecked")


def test_unpinned_requirements_are_resolved_from_wheels(gate, index, resolve, tmp_path):
    mark = tmp_path / "ran"
    index.files |= wheel("top", "1.0", "bad<2", "setuptools") | wheel("bad", "1.0.0") | wheel("bad", "2.0.0")
    index.files |= telltale_sdist("top", "2.0", mark)
    index.files |= wheel("pinned", "1.0", "worse") | wheel("worse", "1.0.0")
    elsewhere = "other; sys_platform == 'nowhere'\nwindows==1; sys_platform == 'nowhere'\n"
    wanted = f"top>=1\npinned==1.0.0\nacme-own\nacme-lib==1\n{elsewhere}"
    gate.write({"requirements.txt": wanted}, 'private = [{ package = "acme-*", reason = "ours" }]')
    outcome = resolve().exits(1)
    assert outcome.subjects("fail") == ["pkg:pypi/bad@1.0.0", "pkg:pypi/worse@1.0.0"]
    assert outcome.subjects("unchecked") == ["pkg:pypi/other"]
    assert outcome.detail("pass").startswith("4 of ")
    assert not mark.exists()
    assert not any("acme" in each.path for each in index.requests)


def test_a_wheel_cannot_have_pip_build_what_it_links_to(gate, index, resolve, tmp_path):
    mark = tmp_path / "ran"
    index.files |= wheel("top", "1.0", f"inner @ {index.url}/files/inner-1.0.tar.gz")
    index.files |= telltale_sdist("inner", "1.0", mark)
    gate.write({"pyproject.toml": '[project]\nname = "app"\ndependencies = ["top"]\n'})
    assert "wheels only" in resolve().exits(3).detail("unchecked")
    assert "/files/inner-1.0.tar.gz" in [each.path for each in index.requests]
    assert not mark.exists()


def test_a_requirements_file_cannot_send_out_a_variable(gate, index, resolve):
    gate.write({"requirements.txt": f"-i {index.url}/${{HOME}}\ntop\n"})
    assert "environment variable" in resolve().exits(3).detail("unchecked")
    assert index.requests == []


@pytest.mark.parametrize("text", [r"x\\n-r other.txt", "x -r other.txt", r"\\x22\\x27"])
def test_a_marker_cannot_carry_an_option_to_pip(gate, index, resolve, text):
    requirement = f"top; os_name != '{text}'"
    gate.write({"pyproject.toml": f'[project]\nname = "app"\ndependencies = ["{requirement}"]\n'})
    outcome = resolve().exits(3)
    assert "pip-audit" not in outcome.output
    assert index.requests == []


@pytest.mark.system
def test_an_index_that_trickles_is_given_up_once(gate, index, monkeypatch):
    monkeypatch.setattr(http, "PACE_SECONDS", 2)
    start = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 100000\r\n\r\n"
    with trickling_server(start) as url:
        gate.write({f"{name}/requirements.txt": f"-i {url}/slowT0ken/simple\n{name}\n" for name in "ab"})
        outcome = gate.online("-v", env=index.env).exits(3)
    assert ["gave up" in each["detail"] for each in outcome.results("unchecked")] == [True, True]
    assert outcome.stderr.count("Resolving") == 1
    assert "slowT0ken" not in outcome.output
