"""Every form that a target's programs come in."""

import os

import pytest

from tests.support.machines import files_in


@pytest.mark.parametrize("form", ["tar.xz", "binary", "zip", "tar.gz"])
def test_each_form_installs_with_the_users_ownership(machine, site, form):
    machine.add("unzip", "xz")
    build = {"format": form}
    if form != "binary":
        build |= {"folder": "hello-1.2.0", "binaries": ["bin/hello"]}
    machine.install(site.publish(build=build)).exits(0)
    assert machine.version == "1.2.0"
    assert machine.program.stat().st_uid == os.getuid()
    assert machine.update("--uninstall").exits(0).stderr == ""
    assert files_in(machine.home) == {}


def test_without_xz_the_next_form_is_taken_or_the_lack_is_named(machine, site):
    only_xz = site.publish(build={"format": "tar.xz"})
    machine.refuses(lambda: machine.install(only_xz), "xz is not installed")
    assert not site.asked_for(".tar.xz")
    machine.install(site.publish(build={"format": ["tar.xz", "binary"], "extras": True})).exits(0)
    assert (machine.version, site.asked_for(".tar.xz")) == ("1.2.0", 0)


def test_the_first_form_that_can_be_unpacked_is_taken(sh, site):
    release = site.publish(build={"format": ["zip", "tar.xz", "tar.gz"]})
    sh.add("xz")
    sh.install(release).exits(0)
    assert [site.asked_for(ending) for ending in (".zip", ".xz", ".gz")] == [0, 1, 0]


def test_a_linked_program_is_started_under_its_own_name_and_uninstalled(sh, site):
    build = {"binaries": ["bin/hi", "bin/hey", "bin/hello"], "links": {"bin/hi": "hey", "bin/hey": "hello"}}
    for version in ("1.2.0", "1.3.0"):
        assert sh.install(site.publish(version, build=build)).exits(0).stderr == ""
    assert (sh.dir / "hi").samefile(sh.program)
    assert sh.start_program("hi") == "hello 1.3.0 linux-x64"
    sh.update("--uninstall").exits(0)
    assert files_in(sh.home) == {}
