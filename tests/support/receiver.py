"""A webhook receiver on a free loopback port."""

import base64
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = bytes(range(32))


class Hook(ThreadingHTTPServer):
    """It answers `status`, or hangs while that is None. `accepted` holds well-signed bodies."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.attempts, self.accepted, self.closing = 204, [], [], threading.Event()
        self.environment = {
            "UPPERHAND_WEBHOOK_URL": f"http://127.0.0.1:{self.server_port}/hook?token=hush",
            "UPPERHAND_WEBHOOK_SECRET": f"whsec_{base64.b64encode(KEY).decode()}",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status, name, sent = (
            hook.status,
            self.headers["webhook-id"],
            self.headers["webhook-timestamp"],
        )
        hook.attempts.append(name)
        if status is None:
            hook.closing.wait(30)
            return
        digest = hmac.digest(KEY, f"{name}.{sent}.".encode() + body, "sha256")
        signed = self.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        if status < 300 and signed and abs(time.time() - int(sent)) < 300:
            hook.accepted.append(json.loads(body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
