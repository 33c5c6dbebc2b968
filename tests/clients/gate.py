"""A reverse proxy on loopback that misbehaves on demand, and can serve pages of its own."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OUTAGES = ["hang_up", "hang", "drip_headers", "drip_body", "bad_gateway", "not_json", "cut_short"]
_ENDLESS = b"Content-Length: 99999999999\r\n\r\n"


class Gate(ThreadingHTTPServer):
    """`mode` names a method of `_Handler`. Use it in a `with` block."""

    request_queue_size = 128

    def __init__(self, api=None, *, prefix="", tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        self.api, self.prefix, self.mode = api, prefix, "forward"
        self.pages, self.paths, self.bodies, self.connections = {}, [], [], []
        self.rewrite = lambda body: body
        self.to_lose, self.after_losing = 0, lambda: None
        self.closing, self.released = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.released.set()
        self.shutdown()
        self.cut_connections()
        self.server_close()

    def cut_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, *_):
        """Callers hang up all the time here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path.partition("?")[0])
        self.server.bodies.append(self.body)
        if self.server.api:
            getattr(self, self.server.mode)()
        else:
            page = self.server.pages.get(self.path, "")
            self.answer(200, page.encode(), {"Content-Type": "text/html; charset=utf-8"})

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = respond

    def forward(self):
        gate = self.server
        if not self.path.startswith(f"{gate.prefix}/"):
            self.answer(404, b"<h1>Not here</h1>")
            return
        path = self.path.removeprefix(gate.prefix)
        reply = gate.api.send(self.command, path, self.body, key=None, headers=self.headers.items())
        if gate.to_lose and self.command == "POST":
            gate.to_lose -= 1
            gate.after_losing()
            self.hang_up()
            return
        own = ("Content-Length", "Transfer-Encoding", "Connection")
        headers = {name: text for name, text in reply.headers.items() if name not in own}
        self.answer(reply.status, gate.rewrite(reply.body), headers)

    def hold(self):
        """Passes calls on once `released` is set, as a call of /release does."""
        if self.path == "/release":
            self.server.released.set()
        self.server.released.wait(60)
        self.forward()

    def hold_posts(self):
        self.hold() if self.command == "POST" else self.forward()

    def too_many(self):
        readable = {"Access-Control-Allow-Origin": "*"}
        self.answer(429, b'{"status": 429, "code": "rate_limited"}', readable)

    def hang_up(self):
        self.close_connection = True

    def hang(self):
        self.server.closing.wait(60)
        self.hang_up()

    def drip_headers(self):
        self.drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")

    def drip_body(self):
        self.drip(b"HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\n" + _ENDLESS)

    def drip(self, start):
        self.wfile.write(start)
        for _ in range(3000):
            if self.server.closing.wait(0.02):
                break
            self.wfile.write(b" ")
        self.hang_up()

    def bad_gateway(self):
        self.answer(502, b"<h1>Bad Gateway</h1>")

    def not_json(self):
        self.answer(200, b"<h1>Sign in to the Wi-Fi</h1>", {"Access-Control-Allow-Origin": "*"})

    def cut_short(self):
        self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"arm"')
        self.hang_up()

    def answer(self, status, body, headers=()):
        self.send_response_only(status)
        for name, text in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
