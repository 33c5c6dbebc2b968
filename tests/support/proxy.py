import queue
import socket
import threading
import time
from contextlib import suppress


class Proxy:
    """One address in front of a loopback Redis, which can misbehave as networks do.

    `target` is the port that new connections go to. The replies to the next `to_drop` selects or
    rewards are lost after their script has run. What a replica is sent takes `lag` seconds, and
    is lost if its primary dies meanwhile.
    """

    def __init__(self, target=None):
        self.target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.to_drop = self.dropped = self.lag = 0

    def __enter__(self):
        _start(self._accept)
        return self

    def __exit__(self, *_):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                try:
                    redis = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    caller.close()
                    continue
                for end in (caller, redis):  # before a pump can close either
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replica = threading.Event()
                _start(self._requests, caller, redis, replica)
                _start(self._replies, redis, caller, replica)

    def _requests(self, caller, redis, replica):
        with suppress(OSError):
            while data := caller.recv(65536):
                if b"\r\nPSYNC\r\n" in data:
                    replica.set()
                redis.sendall(data)
        _hang_up(caller, redis)

    def _replies(self, redis, caller, replica):
        in_flight = None
        with suppress(OSError):
            while data := redis.recv(65536):
                if replica.is_set():
                    if not in_flight:
                        _start(_deliver, in_flight := queue.SimpleQueue(), caller)
                    in_flight.put((time.monotonic() + self.lag, data))
                elif self.to_drop > 0 and _answers_a_call(data):
                    self.to_drop, self.dropped = self.to_drop - 1, self.dropped + 1
                    break
                else:
                    caller.sendall(data)
        _hang_up(redis, caller)
        if in_flight:
            in_flight.put(None)


def _answers_a_call(data):
    return (b"policy:" in data or b"counted" in data) and b"maxmemory_policy" not in data


def _deliver(in_flight, replica):
    with suppress(OSError):
        for due, data in iter(in_flight.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            replica.sendall(data)


def _hang_up(source, sink):
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
    source.close()


def _start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
