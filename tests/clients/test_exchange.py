import socket
from time import monotonic

import pytest

from upperhand.client.exchange import Exchange


@pytest.mark.parametrize(
    ("rest", "body", "keeps_alive"),
    [
        (b"Content-Length: 2\r\n\r\n{}", b"{}", True),
        (b"content-length:2\r\n\r\n{}", b"{}", True),
        (b"Content-Length: 2\r\nConnection: Close\r\n\r\n{}", b"{}", False),
        (b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", b"{}", True),
        (b"X-Content-Length: 2\r\n\r\n{}", b"{}", False),
        (b"Content-Length: 70000\r\n\r\n" + b"x" * 70000, b"x" * 70000, True),
    ],
    ids=range(6),
)
def test_a_reply_is_read_whole_however_it_is_framed(rest, body, keeps_alive):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)
        theirs.sendall(b"HTTP/1.1 200 OK\r\n" + rest)
        theirs.shutdown(socket.SHUT_WR)
        exchange = Exchange(ours, monotonic() + 10)
        status, chunks = exchange.send("GET", b"GET / HTTP/1.1\r\n\r\n")
        assert (status, b"".join(chunks), exchange.keeps_alive) == (200, body, keeps_alive)
