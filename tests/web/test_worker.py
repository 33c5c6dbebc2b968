"""The worker's handler against the pywsgi that is installed."""

import io
import socket
import sys
import time

import pytest
from gevent.pywsgi import WSGIHandler, WSGIServer

from tests.support.service import Service
from upperhand.web.worker import _Handler, _Server

GET = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST /a%20b?c=d HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n"


class Wire(list):
    sendall = list.append

    def send(self, data):
        self.append(data)
        return len(data)


def serve(requests, kind=_Handler):
    """The handler, the packets that it sent, and each request as the application saw it."""
    packets, seen = Wire(), []

    def application(environ, start_response):
        texts = {k: v for k, v in environ.items() if k.isupper() and k != "RAW_URI"}
        seen.append(texts | {"body": environ["wsgi.input"].read(2)})
        start_response("200 OK", [])
        return iter([] if environ["REQUEST_METHOD"] == "HEAD" else [b"answer"])

    server = WSGIServer(("127.0.0.1", 0), application, log=None)
    handler = kind(packets, ("127.0.0.1", 0), server, io.BufferedReader(io.BytesIO(requests)))
    handler.requests_left = 100
    while handler.handle_one_request() is True:
        pass
    return handler, packets, seen


def test_the_library_still_calls_every_override():
    own = {name for name in vars(_Handler) if callable(vars(_Handler)[name])} - {"getheader"}
    called = set()

    def recording(name):
        def method(self, *arguments):
            called.add(name)
            return getattr(super(kind, self), name)(*arguments)

        return method

    kind = type("Recording", (_Handler,), {name: recording(name) for name in own})
    serve(GET + b"nonsense\r\n", kind)
    assert own - called == {"handle"}  # which the server calls, in every other test


def test_the_library_still_asks_how_many_connections_to_accept_at_once():
    assert _Server(("127.0.0.1", 0), environ={"wsgi.multiprocess": True}).max_accept > 1


@pytest.mark.parametrize(
    "headers",
    [
        b"Content-Type: text/plain\r\nX-API-Key:  k \r\n",
        b"Cookie: a=1\r\ncookie: b=2\r\n",
        b"X_API_Key: forged\r\n",
    ],
    ids=["plain", "two cookies", "underscores"],
)
def test_headers_are_read_as_the_library_reads_them(headers):
    request = POST + headers + b"\r\n{}"
    assert serve(request)[2] == serve(request, WSGIHandler)[2] != []


def test_a_request_for_an_upgrade_is_an_ordinary_one():
    *_, seen = serve((POST + b"Connection: upgrade\r\n\r\n{}") * 2)
    assert [(each["REQUEST_METHOD"], each["body"]) for each in seen] == [("POST", b"{}")] * 2


def test_headers_and_body_share_a_packet_and_a_head_request_gets_no_chunk():
    assert serve(GET)[1][0].endswith(b"\r\n\r\n6\r\nanswer\r\n")
    (packet,) = serve(GET.replace(b"GET", b"HEAD"))[1]
    assert packet.index(b"\r\n\r\n") == len(packet) - 4


def test_a_reply_that_the_socket_takes_only_part_of_is_sent_whole(monkeypatch):
    (whole,) = serve(GET.replace(b"GET", b"HEAD"))[1]
    monkeypatch.setattr(Wire, "send", lambda wire, data: wire.append(data[:9]) or 9)
    start, rest = serve(GET.replace(b"GET", b"HEAD"))[1]
    assert (start, len(rest)) == (whole[:9], len(whole) - 9)
    assert bytes(rest).count(b"\r\nDate: ") == 1


def test_an_idle_connection_outlasts_a_balancers_ten_minutes():
    handler, *_ = serve(b"")
    handler.rfile = io.BufferedReader(io.BytesIO(GET))
    handler.handle_one_request()
    assert handler.idle
    assert handler.deadline > time.monotonic() + 600


def test_idle_connections_make_way_for_new_ones(redis_url):
    options = "-k upperhand.web.worker.Worker --worker-connections 10 -b 127.0.0.1:{port}"
    command = [sys.executable, "-m", "gunicorn", "--no-control-socket", *options.split()]
    with Service(redis_url, command=[*command, "upperhand:create_app()"]) as service:
        idle = []
        for _ in range(15):
            idle.append(socket.create_connection(("127.0.0.1", service.port), timeout=20))
            idle[-1].sendall(GET)
            assert idle[-1].recv(4096).startswith(b"HTTP/1.1 200")
        for each in idle:
            each.close()
