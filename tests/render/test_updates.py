"""--version, --channel and --update: another release's installer runs only once it is authenticated."""

import pytest

from tests.support.machines import SHELLS, ShellMachine
from tests.support.sample_release import KEY, NEXT_KEY, STRANGERS_KEY
from tests.support.server import Response

UNTRUSTED = "not by a key that this installer trusts"


@pytest.fixture
def at_1_2(machine, site):
    machine.install(site.publish("1.2.0")).exits(0)
    return machine


def with_payload(machine, script):
    """The installer, with a line that leaves a mark in the home if it runs."""
    mark = machine.home / "ran"
    payload = f"\n: >'{mark}'\n" if machine.script == "install.sh" else f"\nNew-Item '{mark}'\n"
    first, second, rest = script.split(b"\n", 2)
    return first + b"\n" + second + payload.encode() + rest


def test_an_update_follows_the_channel_and_then_has_nothing_to_do(at_1_2, site):
    release = site.publish("1.10.0")
    site.point("latest", release)
    assert "Checking the installer of hello 1.10.0" in at_1_2.update().exits(0).stdout
    assert at_1_2.version == "1.10.0"
    assert (at_1_2.dir / at_1_2.kept_copy).read_bytes() == release[at_1_2.script]
    assert at_1_2.update().exits(0).stdout == "hello 1.10.0 is up to date\n"
    assert not list(at_1_2.temp.glob("*hello*"))


@pytest.mark.parametrize("shell", SHELLS)
def test_every_shell_hands_over(tmp_path, site, shell):
    machine = ShellMachine(tmp_path / "sh", shell)
    machine.pipe(site.publish("1.2.0")).exits(0)
    site.point("latest", site.publish("1.3.0"))
    machine.update().exits(0)
    site.point("latest", site.publish("1.1.0"))
    machine.refuses(machine.update, "the channel went back")
    assert machine.version == "1.3.0"


def test_a_channel_is_remembered_until_a_plain_install(machine, site):
    site.point("beta", site.publish("1.3.0-beta.1"))
    machine.install(site.publish("1.2.0"), "--channel", "beta").exits(0)
    assert machine.version == "1.3.0-beta.1"
    site.point("beta", site.publish("1.3.0-rc.1"))
    machine.update().exits(0)
    assert machine.version == "1.3.0-rc.1"
    machine.install(site.point("latest", site.publish("1.2.0"))).exits(0)
    assert "is up to date" in machine.update().exits(0).stdout


def test_a_channel_that_names_this_release_needs_no_verifier(sh, site):
    release = site.publish()
    site.point("beta", release)
    sh.remove("openssl")
    sh.install(release, "--channel", "beta").exits(0)
    sh.install(release, "--version", "v1.2.0").exits(0)
    assert sh.version == "1.2.0"


def test_without_a_channel_repository_latest_is_the_hosts_own(machine, site):
    hosted = {"channels": None, "repository": f"{site.url}/acme/hello"}
    machine.install(site.publish("1.2.0", **hosted)).exits(0)
    site.files["/acme/hello/releases/latest/download"] = site.publish("1.3.0", **hosted)
    machine.update().exits(0)
    assert machine.version == "1.3.0"


def test_an_update_comes_from_a_folder(at_1_2, site):
    folder = site.publish("1.3.0").save(at_1_2.root / "usb")
    site.requests.clear()
    at_1_2.update("--from", folder).exits(0)
    assert (at_1_2.version, site.requests) == ("1.3.0", [])


def test_an_update_keeps_the_choices_of_the_install(sh, site):
    sh.install(
        site.publish(), "--target", "linux-arm64", "--no-modify-path", "--provenance", "require"
    ).exits(0)
    site.point("latest", site.publish("1.3.0"))
    sh.update().exits(0)
    assert sh.installed == "1.3.0 linux-arm64"
    assert not (sh.home / ".profile").exists()
    site.point("latest", site.publish("1.4.0", keyless=True))
    sh.refuses(sh.update, "--provenance require")


@pytest.mark.parametrize("signers", [(), (STRANGERS_KEY,)], ids=["old signature", "signed anew"])
def test_an_installer_replaced_along_with_its_sums_never_runs(at_1_2, site, signers):
    release = site.publish("1.3.0")
    release.replace(at_1_2.script, with_payload(at_1_2, release[at_1_2.script]), signers)
    site.point("latest", release)
    at_1_2.refuses(lambda: at_1_2.update("--provenance", "skip"), UNTRUSTED)


def test_a_replaced_installer_runs_only_if_the_project_signed_it(at_1_2, site):
    release = site.publish("1.3.0")
    site.point("latest", release)
    genuine = release[at_1_2.script]
    release[at_1_2.script] = changed = with_payload(at_1_2, genuine)
    at_1_2.refuses(at_1_2.update, "another digest")
    release[at_1_2.script] = genuine
    release.replace(at_1_2.script, changed, (KEY,))
    at_1_2.update()
    assert (at_1_2.home / "ran").exists()


def test_a_replaced_installer_that_claims_this_version_never_runs(machine, site):
    release = site.publish()
    site.point("beta", release).replace(machine.script, with_payload(machine, release[machine.script]))
    machine.install(release, "--channel", "beta").exits(0)
    assert not (machine.home / "ran").exists()
    assert (machine.dir / machine.kept_copy).read_bytes() == release[machine.script]


@pytest.mark.parametrize(
    "other", [{"name": "hello-admin"}, {"repository": "https://github.com/acme/hello-fork"}], ids=str
)
def test_another_projects_installer_signed_by_the_same_key_never_runs(at_1_2, site, other):
    site.point("latest", site.publish("1.3.0", **other))
    at_1_2.refuses(at_1_2.update, "is not an installer of hello")


def test_another_version_than_the_one_asked_for_never_runs(in_use, site):
    site.files["/releases/v1.3.0"] = site.publish("1.1.0")
    in_use.refuses(
        lambda: in_use.install(site.publish(), "--version", "1.3.0"), "is for version 1.1.0, not 1.3.0"
    )


def test_an_update_never_goes_down_but_the_user_may(at_1_2, site):
    kept = (at_1_2.dir / at_1_2.kept_copy).read_bytes()
    site.point("latest", site.publish("1.2.0-rc.1"))
    outcome = at_1_2.refuses(at_1_2.update, "the channel went back")
    assert "ersion 1.2.0-rc.1" in outcome.stderr.splitlines()[-1]
    at_1_2.update("--version", "1.2.0-rc.1").exits(0)
    assert at_1_2.version == "1.2.0-rc.1"
    assert (at_1_2.dir / at_1_2.kept_copy).read_bytes() == kept

    site.point("latest", site.publish("1.2.0-rc.2"))
    at_1_2.update().exits(0)
    assert at_1_2.version == "1.2.0-rc.2"


def test_an_update_that_cannot_compare_versions_does_not_go_down(sh, site):
    sh.install(site.publish()).exits(0)
    site.point("latest", site.publish("1.1.0"))
    sh.remove("expr")
    sh.refuses(sh.update, "expr")


def test_an_update_crosses_a_key_rotation_and_then_drops_the_old_key(at_1_2, site):
    site.point("latest", site.publish("1.3.0", keys=(NEXT_KEY, KEY)))
    assert f"verified with key {KEY.public.id}" in at_1_2.update().exits(0).stdout
    site.point("latest", site.publish("1.4.0", keys=(NEXT_KEY,)))
    at_1_2.update().exits(0)
    assert at_1_2.version == "1.4.0"
    site.point("latest", site.publish("1.5.0", keys=(KEY,)))
    at_1_2.refuses(at_1_2.update, UNTRUSTED)


def test_with_no_verifier_nothing_is_handed_over(in_use, site):
    unsigned = {"keys": (), "keyless": True}
    newer = site.publish("1.3.0", **unsigned)
    outcome = in_use.refuses(
        lambda: in_use.install(site.publish(**unsigned), "--version", "1.3.0", "--provenance", "skip"),
        "so it was not run",
    )
    assert f"{newer.url}/{in_use.script} |" in outcome.stderr


def test_a_machine_with_no_verifier_is_warned_at_once_and_given_a_command_that_works(machine, site):
    machine.remove("curl")
    machine.add("wget")
    unsigned = {"keys": (), "keyless": True}
    options = ["--version", "1.2.0", "--channel", "beta"]
    assert "hello-update will need a verifier" in machine.install(site.publish(**unsigned), *options).stderr
    site.point("beta", site.publish("1.3.0", **unsigned))
    (command,) = [line for line in machine.update().exits(1).stderr.splitlines() if " | " in line]
    machine.command(command).exits(0)
    assert machine.version == "1.3.0"
    assert machine.update().exits(0).stdout == "hello 1.3.0 is up to date\n"


def test_a_failure_of_the_new_installer_is_the_updates_failure(at_1_2, site):
    site.point("latest", site.publish("1.3.0"))
    site.faults[at_1_2.archive] = lambda request: Response(404)
    at_1_2.refuses(at_1_2.update, "HTTP 404")


def test_only_the_version_is_taken_from_the_channel(at_1_2, site):
    stale = site.point("latest", site.publish("1.2.0"))
    stale[at_1_2.script] = site.publish("1.3.0")[at_1_2.script]
    assert at_1_2.update().exits(0).stderr == ""
    assert at_1_2.version == "1.3.0"
    assert [request.path for request in site.requests if "/latest/" in request.path] == [
        f"{stale.path}/{at_1_2.script}"
    ]


def test_an_update_finds_a_release_that_moved_to_another_address(at_1_2, site):
    moved = site.publish("1.3.0", url=f"{site.url}/moved/{{tag}}")
    site.files["/moved/v1.3.0"] = site.files.pop(moved.path)
    site.point("latest", moved)
    at_1_2.update().exits(0)
    assert at_1_2.version == "1.3.0"


def test_a_prerelease_that_came_without_a_channel_waits_for_latest(machine, site):
    site.point("latest", site.publish("1.2.0"))
    machine.install(site.publish("1.3.0-nightly.20260101+Abc")).exits(0)
    output = machine.update().exits(0).output
    assert ("ahead of the channel latest" in output, "went back" in output) == (True, False)
    site.point("latest", site.publish("1.3.0"))
    machine.update().exits(0)
    assert machine.version == "1.3.0"


def test_a_switch_to_a_lower_channel_is_not_called_going_back(at_1_2, site):
    site.point("beta", site.publish("1.2.0-rc.1"))
    at_1_2.refuses(lambda: at_1_2.update("--channel", "beta"), "the channel beta offers hello 1.2.0-rc.1")


def test_an_alias_is_its_channel_in_an_option_and_in_a_receipt(machine, site):
    machine.install(site.publish(), "--version", "1.2.0", "--channel", "beta").exits(0)
    renamed = {"url": f"{site.url}/tap", "names": ["next", "latest"], "aliases": {"beta": "next"}}
    site.point("beta", site.publish("1.3.0", channels=renamed))
    machine.update().exits(0)
    del site.files["/tap/hello/beta"]
    site.point("next", site.publish("1.4.0", channels=renamed))
    machine.update().exits(0)
    assert machine.update("--channel", "beta").exits(0).stdout == "hello 1.4.0 is up to date\n"


def test_updates_cross_a_move_of_the_repository_both_ways(at_1_2, site):
    moved = {
        "repository": "https://github.com/new/hello",
        "former_repositories": ["https://github.com/acme/hello"],
    }
    site.point("latest", site.publish("1.3.0", **moved))
    at_1_2.update().exits(0)
    assert at_1_2.version == "1.3.0"
    at_1_2.update("--version", "1.2.0").exits(0)
    assert at_1_2.version == "1.2.0"
