"""CPU time that each of the worker's overrides saves a request: `python -m benchmarks.worker`."""

import io
import socket
import time

from gevent.pywsgi import WSGIHandler, WSGIServer

from benchmarks.harness import table
from upperhand.web.worker import _Handler

REQUEST = (
    b"POST /select HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    b'Authorization: Bearer a-key\r\nContent-Length: 26\r\n\r\n{"experiment": "headline"}'
)
REQUESTS, ROUNDS = 100, 200
UNDONE = {
    "Nothing": [],
    "The header parser": ["MessageClass", "_headers"],
    "Headers and body in one packet": ["_write_with_headers"],
}


def application(environ, start_response):
    environ["wsgi.input"].read()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", "150")])
    return [b" " * 150]


def microseconds(undone, server, near, far):
    kind = type("Handler", (_Handler,), {name: getattr(WSGIHandler, name) for name in undone})
    handler = kind(
        near, ("127.0.0.1", 0), server, io.BufferedReader(io.BytesIO(REQUEST * REQUESTS))
    )
    handler.requests_left = 2 * REQUESTS
    started = time.process_time()
    for _ in range(REQUESTS):
        handler.handle_one_request()
    spent = time.process_time() - started
    far.recv(2**20)
    return spent / REQUESTS * 1e6


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    far, near = socket.create_connection(listener.getsockname()), listener.accept()[0]
    near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as gunicorn does
    server = WSGIServer(listener, application, log=None)
    rounds = [[microseconds(u, server, near, far) for u in UNDONE.values()] for _ in range(ROUNDS)]
    least = [f"{min(column):.1f}" for column in zip(*rounds, strict=True)]
    print(table(["Left to pywsgi", "CPU µs a request"], zip(UNDONE, least, strict=True)))


if __name__ == "__main__":
    main()
