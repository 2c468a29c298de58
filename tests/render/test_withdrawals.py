"""A withdrawn version installs with a warning, and its users see the reason when they update."""

import html
import json

import pytest

from tests.support.server import Response

REASON = 'eats "files" in C:\\temp {"version": "1.1.0"} & <b>more</b>'
WARNING = f"warning: hello 1.2.0 was withdrawn in favour of 1.1.0: {REASON}\n"


def test_the_reason_is_shown_once_on_installing_and_again_on_updating(machine, site):
    site.withdraw({"1.2.0-rc.1": "another reason", "1.2.0": REASON})
    previous, _ = site.publish("1.1.0"), site.publish("1.2.0")
    site.point("latest", previous)
    assert machine.install(previous, "--version", "1.2.0").exits(0).stderr == WARNING
    assert machine.version == "1.2.0"
    machine.refuses(machine.update, WARNING)
    assert machine.install(previous).exits(0).stderr == ""


def test_without_a_channel_repository_the_releases_page_tells(machine, site):
    repository = f"{site.url}/acme/hello"
    release = site.publish(
        channels=None, repository=repository, url=f"{repository}/releases/download/{{tag}}"
    )
    site.files["/acme/hello/releases/download/v1.2.0"] = release
    notice = html.escape(REASON).replace("files", '<a href="/x">files</a>') + "\x1b\x9b\u202e"
    site.files["/acme/hello/releases/tag"] = {
        "v1.2.0": (
            '<meta content="Caution\nWithdrawn in favour of 1.1.0: eats...">\n'
            '<div class="markdown-alert markdown-alert-caution"><p class="markdown-alert-title">Caution</p>'
            f"<p>Withdrawn in favour of 1.1.0: {notice}</p></div><p>Other notes</p>\n"
        ).encode()
    }
    assert machine.install(release).exits(0).stderr == WARNING


def test_a_reason_cannot_steer_the_terminal(machine, site):
    site.withdraw({"1.2.0": "a\x1b[2J\r\n::error::b RAW" + "x" * 5000})
    state = site.files["/tap/hello"]
    state["channels.json"] = state["channels.json"].replace(b"RAW", "\x9b\u202e\x7f".encode())
    line, end = machine.install(site.publish()).exits(0).stderr.split("\n")
    assert "was withdrawn" in line
    assert (line.isprintable(), len(line) < 2100, end) == (True, True, "")


@pytest.mark.parametrize("layout", [{"separators": (",", ":"), "sort_keys": True}, {"indent": "\t"}])
def test_busybox_reads_any_layout(sh, site, layout):
    sh.only_busybox()
    sh.add("openssl")
    sh.env["http_proxy"] = None
    site.withdraw({"1.2.0": REASON})
    state = site.files["/tap/hello"]
    text = json.dumps(json.loads(state["channels.json"]), **layout)
    state["channels.json"] = text.replace("\n", "\r\n").encode()
    assert sh.install(site.publish()).exits(0).stderr == WARNING


@pytest.mark.parametrize("reply", [Response(503), Response(body=b"<html>{")], ids=["down", "a page"])
def test_a_channel_that_cannot_be_read_is_tried_once_and_stops_nothing(machine, site, reply):
    site.faults["channels.json"] = lambda request: reply
    assert machine.install(site.publish()).exits(0).stderr == ""
    assert site.asked_for("channels.json") == 1
