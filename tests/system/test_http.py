import gzip
import socket

import httpx
import pytest

from relkit.system import http
from relkit.system.errors import UsageError
from relkit.system.retry import ATTEMPTS
from relkit.system.urls import proxy_for
from tests.support.server import Response, Server, trickling_server

PLANTED = {"Authorization": "Bearer planted"}


def in_turn(*responses):
    remaining = iter(responses)
    return Server(lambda _request: next(remaining))


def test_passing_faults_are_retried():
    with in_turn(
        Response(503), None, Response(429, headers={"Retry-After": 0}), Response(body=b"yes")
    ) as server:
        assert http.request("GET", server.url).body == b"yes"


def test_retries_are_bounded_and_a_refusal_is_not_retried():
    with Server(lambda request: Response(int(request.path[1:]))) as server:
        assert [http.request("GET", f"{server.url}/{status}").status for status in (500, 403, 404)] == [
            500,
            403,
            404,
        ]
        assert [request.path for request in server.requests] == ["/500"] * ATTEMPTS + ["/403", "/404"]


def test_a_request_that_may_have_had_an_effect_is_not_sent_again():
    with in_turn(Response(429), None) as server, pytest.raises(http.HttpError, match="cannot reach"):
        http.request("POST", server.url, json={}, repeatable=False)
    assert len(server.requests) == 2


def test_a_long_rate_limit_is_reported_not_waited_out():
    with (
        in_turn(Response(403, headers={"Retry-After": 3600})) as server,
        pytest.raises(http.HttpError, match="3600 s"),
    ):
        http.request("GET", server.url)


def test_githubs_secondary_rate_limit_is_waited_out(monkeypatch):
    waits = []
    monkeypatch.setattr(http.time, "sleep", waits.append)
    with in_turn(Response(403, b"You have exceeded a secondary rate limit"), Response(201)) as server:
        assert http.request("POST", server.url, repeatable=False).status == 201
    assert sum(waits) == 60


def test_credentials_do_not_follow_a_redirect_even_on_the_same_host():
    with in_turn(Response(302, headers={"Location": "/moved"}), Response()) as server:
        http.request("GET", server.url, headers={"Authorization": "Bearer planted"})
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer planted", None]


@pytest.mark.parametrize(("method", "status"), [("GET", 301), ("POST", 301), ("PATCH", 307), ("DELETE", 308)])
def test_a_redirect_within_the_api_keeps_the_credentials_the_method_and_the_body(method, status):
    with in_turn(Response(status, headers={"Location": "/api/moved"}), Response()) as server:
        root = f"{server.url}/api"
        reply = http.request(method, f"{root}/a", headers=PLANTED, json={"a": 1}, api_root=root)
    last = server.requests[-1]
    assert (reply.status, last.method, last.path, last.json) == (200, method, "/api/moved", {"a": 1})
    assert last.headers["Authorization"] == "Bearer planted"


@pytest.mark.parametrize("place", ["{other}/api/b", "/storage/b", "/api-2/b", "/api/../b"])
def test_a_redirect_out_of_the_api_drops_the_credentials_for_good_and_takes_no_write(place):
    def answer(request):
        if request.path == "/api/a":
            return Response(307, headers={"Location": place.format(other=other.url)})
        if request.path == "/api/back":
            return Response()
        return Response(307, headers={"Location": f"{server.url}/api/back"})

    with Server(answer) as server, Server(answer) as other:
        root = f"{server.url}/api"
        assert http.request("POST", f"{root}/a", headers=PLANTED, json={}, api_root=root).status == 307
        assert len(server.requests + other.requests) == 1
        assert http.request("GET", f"{root}/a", headers=PLANTED, api_root=root).status == 200
    later = server.requests[2:] + other.requests
    assert [request.headers["Authorization"] for request in later] == [None, None]


def test_plain_http_off_loopback_is_refused_before_any_connection():
    with pytest.raises(UsageError, match="neither HTTPS nor on loopback"):
        http.request("GET", "http://127.0.0.1.example/")
    redirect = Response(302, headers={"Location": "http://downloads.example/"})
    with in_turn(redirect) as server, pytest.raises(http.HttpError, match="not HTTPS"):
        http.request("GET", server.url)


def test_a_redirect_loop_ends():
    with (
        Server(lambda _: Response(302, headers={"Location": "/"})) as server,
        pytest.raises(http.HttpError, match="10"),
    ):
        http.request("GET", server.url)


@pytest.mark.parametrize(
    "response",
    [
        Response(body=bytes(2000)),
        Response(body=gzip.compress(bytes(2000)), headers={"Content-Encoding": "gzip"}),
    ],
)
def test_a_reply_past_the_limit_is_refused(response):
    with in_turn(response) as server, pytest.raises(http.HttpError, match="limit of 1 KiB"):
        http.request("GET", server.url, limit=1024)


@pytest.mark.parametrize(
    "response", [Response(404), Response(204), Response(body=b"cut", headers={"Content-Length": 9})]
)
def test_a_failed_download_leaves_nothing(tmp_path, response):
    with Server(lambda _request: response) as server, pytest.raises(http.HttpError):
        http.download(server.url, tmp_path / "file", limit=1024)
    assert list(tmp_path.iterdir()) == []


def test_a_download_is_the_servers_bytes_even_if_it_calls_them_encoded(tmp_path):
    archive = gzip.compress(b"tar")
    with in_turn(Response(body=archive, headers={"Content-Encoding": "gzip"})) as server:
        http.download(server.url, tmp_path / "a.tar.gz", limit=1024)
    assert (tmp_path / "a.tar.gz").read_bytes() == archive


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 OK\r\nX-Slow: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;",
    ],
    ids=["in the headers", "in the body", "between chunks"],
)
def test_a_server_that_trickles_is_given_up_on(tmp_path, monkeypatch, start):
    monkeypatch.setattr(http, "PACE_SECONDS", 0.2)
    with trickling_server(start) as url:
        with pytest.raises(http.HttpError, match=r"gave up on .* less than 60 KiB"):
            http.request("GET", url)
        with pytest.raises(http.HttpError, match="gave up on"):
            http.download(url, tmp_path / "file", limit=1024)
    assert list(tmp_path.iterdir()) == []


def test_a_slow_download_that_keeps_pace_gets_all_the_time_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "PACE_SECONDS", 1.5)
    monkeypatch.setattr(http, "LEAST_BYTES_AT_PACE", 2)
    with trickling_server(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n") as url:
        http.download(url, tmp_path / "file", limit=1024)
    assert (tmp_path / "file").read_bytes() == b"x" * 100


def test_https_never_redirects_to_http_even_on_loopback(monkeypatch):
    asked = []

    def answer(request):
        asked.append(str(request.url))
        return httpx.Response(302, headers={"Location": "http://127.0.0.1/plain"})

    monkeypatch.setattr(http, "_client", lambda _proxy: httpx.Client(transport=httpx.MockTransport(answer)))
    with pytest.raises(http.HttpError, match="not HTTPS"):
        http.request("GET", "https://127.0.0.1/secure")
    assert asked == ["https://127.0.0.1/secure"]


@pytest.mark.parametrize(
    ("url", "is_direct"),
    [
        ("https://[::1]:8443/", True),
        ("https://[fd00::7]/", True),
        ("https://10.1.2.3/", True),
        ("https://files.corp.example/", True),
        ("http://localhost:8080/", True),
        ("https://github.example/", False),
        ("https://11.1.2.3/", False),
    ],
)
def test_the_proxy_follows_the_usual_variables(monkeypatch, url, is_direct):
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1080")
    monkeypatch.setenv("NO_PROXY", "[::1], fd00::/8,10.0.0.0/8,.corp.example")
    assert proxy_for(url) == (None if is_direct else "socks5://127.0.0.1:1080")


def test_a_socks_proxy_is_spoken_to(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setattr(http, "PACE_SECONDS", 0.2)
        with pytest.raises(http.HttpError, match="gave up"):
            http.request("GET", "https://127.0.0.1:1/")
        connection, _ = proxy.accept()
        with connection:
            assert connection.recv(1) == b"\x05"
