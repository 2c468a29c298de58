"""Installers of different ages in one folder."""

import os
import re
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from relkit.provenance.keys import PrivateKey
from tests.support.machines import files_in
from tests.support.needs import CHECKOUT
from tests.support.repositories import write_files
from tests.support.sample_release import KEY

# Made by the first relkit, whose receipts hold no digests.
FIRST_RELEASE = CHECKOUT / "tests/samples/419dded/site/releases/v1.0.0"
FIRST_KEY = PrivateKey(ec.derive_private_key(419, ec.SECP256R1()))


def install_first_release(machine):
    machine.run_file(FIRST_RELEASE / machine.script, "--from", FIRST_RELEASE).exits(0)


def replace_later(path):
    path.write_text("mine")
    os.utime(path, (time.time() + 5, int(time.time()) + 5.5))


@pytest.mark.parametrize(("schema", "cause"), [("2", "from a later installer"), ("", "is damaged")])
def test_a_receipt_that_is_not_understood_is_left_alone(machine, site, schema, cause):
    release = site.publish()
    machine.install(release).exits(0)
    text = machine.receipt.read_text()
    machine.receipt.write_text(re.sub(r'(schema"?:? +)1', rf"\g<1>{schema}", text))
    site.requests.clear()
    machine.refuses(lambda: machine.install(release), cause)
    machine.refuses(lambda: machine.update("--uninstall"), cause)
    assert site.requests == []


def test_a_receipt_without_digests_is_upgraded_with_no_backup(machine, site):
    install_first_release(machine)
    assert machine.install(site.publish()).exits(0).stderr == ""
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}


def test_without_digests_a_file_newer_than_the_receipt_is_the_users(machine, site):
    install_first_release(machine)
    replace_later(machine.program)
    assert f"left {machine.program}," in machine.install(site.publish(), "--uninstall").exits(0).stderr
    assert list(filter(None, files_in(machine.home).values())) == [b"mine"]


def test_a_zips_time_that_lies_ahead_is_not_taken_for_the_users(machine, site):
    install_first_release(machine)
    os.utime(machine.program, (0, int(time.time()) + 8 * 3600))
    machine.install(site.publish(build={"format": "zip"}), "--uninstall").exits(0)
    assert files_in(machine.home) == {}


def test_a_backup_outlives_the_first_installer_run_over_it(machine, site):
    write_files(machine.dir, {machine.program.name: "mine"})
    before = files_in(machine.home)
    machine.install(site.publish()).exits(0)
    install_first_release(machine)
    assert machine.version == "1.0.0"
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == before


def test_going_down_to_the_first_installer_keeps_the_users_file(machine, site):
    machine.install(site.publish(keys=(KEY, FIRST_KEY))).exits(0)
    machine.program.write_text("mine")
    outcome = machine.update("--version", "1.0.0", "--from", FIRST_RELEASE).exits(0)
    assert (machine.version, outcome.stderr.count("It is kept as")) == ("1.0.0", 1)
    machine.update("--uninstall").exits(0)
    assert list(filter(None, files_in(machine.home).values())) == [b"mine"]


def test_a_withdrawn_release_of_the_first_installer_is_warned_of(machine, site):
    site.files["/releases/v1.0.0"] = files_in(FIRST_RELEASE)
    site.withdraw({"1.0.0": "loses settings"})
    # Its own address is another, so the site answers as its proxy.
    machine.env |= {"http_proxy": site.url, "no_proxy": None, "NO_PROXY": None}
    outcome = machine.install(site.publish(keys=(KEY, FIRST_KEY)), "--version", "1.0.0").exits(0)
    assert "hello 1.0.0 was withdrawn in favour of 1.1.0: loses settings" in outcome.stderr
