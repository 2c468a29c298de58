"""The installers on a bad network, behind a proxy, and with none."""

import pytest

from tests.support.machines import SHELLS, PowerShellMachine, ShellMachine
from tests.support.release_site import Site
from tests.support.server import Response, trickling_server

PAGE = b"<html>Sign in to use this network</html>"


@pytest.fixture(params=["curl", "wget", "busybox", "ps"])
def machine(request, tmp_path):
    """Each program that downloads."""
    if request.param == "ps":
        return PowerShellMachine(tmp_path / "ps")
    made = ShellMachine(tmp_path / "sh")
    if request.param == "wget":
        made.remove("curl")
        made.add("wget")
    if request.param == "busybox":
        made.only_busybox()
        # Its wget knows no no_proxy, and would not reach the site.
        made.env["http_proxy"] = None
    return made


def redirect_to(location, header="Location"):
    return lambda request: Response(302, headers={header: location})


@pytest.mark.parametrize(
    ("reply", "cause", "tries"),
    [
        (Response(404), "HTTP 404", 1),
        (Response(500), "HTTP 500", 3),
        (Response(body=PAGE), "checksum mismatch", 1),
        (Response(body=b"x" * 100, headers={"Content-Length": 200}), "broke off", 3),
        (Response(body=b"x" * 3_000_000), "is larger than", 1),
    ],
    ids=["404", "500", "a page", "cut", "too large"],
)
def test_a_failed_download_refuses_after_bounded_tries(in_use, site, reply, cause, tries):
    site.faults[in_use.archive] = lambda request: reply
    in_use.refuses(lambda: in_use.install(site.publish()), cause)
    assert site.asked_for(in_use.archive) == tries


@pytest.mark.system
def test_a_stalled_download_refuses(in_use, site):
    site.faults[in_use.archive] = site.stall
    in_use.env["HELLO_TIMEOUT"] = 1
    in_use.refuses(lambda: in_use.install(site.publish()), "no answer")


@pytest.mark.system
def test_a_download_that_stalls_half_way_refuses(in_use, site):
    half = {"Content-Length": 200, "Connection": "keep-alive"}
    site.faults[in_use.archive] = lambda request: Response(body=b"x" * 100, headers=half)
    in_use.env["HELLO_TIMEOUT"] = 1
    in_use.refuses(lambda: in_use.install(site.publish()), "broke off")


@pytest.mark.system
@pytest.mark.parametrize(
    "start",
    [b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n", b"HTTP/1.1 200 OK\r\nSlow: "],
    ids=["the body", "a header"],
)
def test_a_trickling_server_is_given_up_on(in_use, site, start):
    in_use.env["HELLO_TIMEOUT"] = 1
    with trickling_server(start, pause=0.2) as url:
        in_use.refuses(lambda: in_use.install(site.publish(), "--from", url), "cannot get")


def test_a_passing_failure_is_retried(machine, site):
    release = site.publish()
    replies = [Response(body=release[machine.archive]), Response(503)]
    site.faults[machine.archive] = lambda request: replies.pop()
    machine.install(release).exits(0)
    assert machine.version == "1.2.0"


def test_mirrors_are_tried_in_turn_until_one_has_good_files(machine, site):
    release = site.publish(mirrors=[f"{site.url}/{name}/{{tag}}" for name in ("empty", "good")])
    site.files["/good/v1.2.0"] = dict(release)
    release[machine.archive] = PAGE
    outcome = machine.install(release).exits(0)
    assert machine.version == "1.2.0"
    assert "checksum mismatch" in outcome.stderr
    assert site.asked_for("/empty/v1.2.0/SHA256SUMS") == 1


def test_redirects_are_followed(machine, site):
    release = site.publish()
    site.faults["/releases/v1.2.0/SHA256SUMS"] = redirect_to(f"{site.url}/a/first")
    site.faults["/a/first"] = redirect_to("/b/second?token=a%2Fb&c=1")
    site.files["/b"] = {"second": release["SHA256SUMS"]}
    machine.install(release).exits(0)
    assert next(each.query for each in site.requests if each.path == "/b/second") == {
        "token": "a/b",
        "c": "1",
    }


def test_a_redirect_loop_ends(in_use, site):
    site.faults["SHA256SUMS"] = redirect_to("/SHA256SUMS")
    in_use.refuses(lambda: in_use.install(site.publish()), "too many redirects")


@pytest.mark.parametrize("header", ["Location", "LOCATION"])
def test_a_redirect_to_plain_http_off_loopback_is_refused(in_use, site, header):
    # The site is also the proxy, so a client that follows gets the genuine file, and stays on loopback.
    in_use.env["http_proxy"] = site.url
    release = site.publish()
    site.files["/plain"] = dict(release)
    site.faults[f"/v1.2.0/{in_use.archive}"] = redirect_to(
        f"http://mirror.invalid/plain/{in_use.archive}", header
    )
    in_use.refuses(lambda: in_use.install(release), "it redirects to plain HTTP")
    if not (in_use.tools / "ash").exists():
        assert not site.asked_for(f"/plain/{in_use.archive}")


@pytest.mark.parametrize("machine", ["curl", "wget", "ps"], indirect=True)
@pytest.mark.system
def test_https_needs_a_trusted_certificate_and_never_drops_to_http(machine, site, tmp_path):
    secure = Site()
    certificate = secure.use_https(tmp_path)
    with secure:
        release = secure.publish()
        machine.refuses(lambda: machine.install(release), "cannot get https://")
        (tmp_path / "wgetrc").write_text(f"ca_certificate = {certificate}\n")
        (machine.home / ".curlrc").write_text(f'cacert = "{certificate}"\n')
        machine.env["WGETRC"] = tmp_path / "wgetrc"
        if machine.script == "install.ps1":
            machine.env["SSL_CERT_FILE"] = certificate
        machine.install(release).exits(0)
        site.files["/plain"] = dict(release)
        secure.faults["SHA256SUMS"] = redirect_to(f"{site.url}/plain/SHA256SUMS")
        machine.refuses(lambda: machine.install(release), "it redirects to plain HTTP")


@pytest.mark.parametrize("shell", SHELLS)
def test_every_shell_sees_how_wget_ended(tmp_path, site, shell):
    sh, release = ShellMachine(tmp_path / "sh", shell), site.publish()
    sh.remove("curl")
    sh.add("wget")
    assert sh.pipe(release).exits(0).stderr == ""
    site.faults[sh.archive] = lambda request: Response(body=b"x" * 100, headers={"Content-Length": 200})
    sh.refuses(lambda: sh.install(release), "broke off")


def test_a_proxy_is_used(machine, site):
    with Site() as proxy:
        release = site.publish()
        proxy.files, site.files = site.files, {}
        machine.env |= {"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None}
        machine.install(release).exits(0)
    assert machine.version == "1.2.0"


@pytest.mark.parametrize("machine", ["curl", "wget"], indirect=True)
def test_of_the_users_settings_the_proxy_applies_and_nothing_that_changes_the_output(machine, site):
    with Site() as proxy:
        release = site.publish()
        proxy.files, site.files = site.files, {}
        curl = f'-i\n-ki\n--write-out "%{{time_total}}\\n"\nremote-name\nlocation\nproxy = "{proxy.url}"\n'
        wget = f"save_headers = on\nquiet = on\nlogfile = log\nspider = on\nhttp_proxy = {proxy.url}\n"
        (machine.home / ".curlrc").write_text(curl, newline="\r\n")
        (machine.home / ".wgetrc").write_text(wget, newline="\r\n")
        machine.env |= {"no_proxy": None, "NO_PROXY": None}
        machine.install(release).exits(0)
    assert machine.version == "1.2.0"


def test_a_folder_needs_no_network(machine, site):
    release = site.publish()
    release.save(machine.root / "usb [1]")
    machine.remove("curl", "wget")
    machine.install(release, "--from", "usb [1]").exits(0)
    assert (machine.version, site.requests) == ("1.2.0", [])


def test_no_downloader_is_named(sh, site):
    sh.remove("curl")
    sh.refuses(lambda: sh.install(site.publish()), "neither curl nor wget")
