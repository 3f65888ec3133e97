"""The scriptable broker on loopback."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.broker import PASSWORD, USERNAME, Broker, Drop, Hang
from tests.support.waiting import eventually


class Server(ThreadingHTTPServer):
    """`respond(method, target, headers, body)` gives a `Reply`, a `Hang`, a `Drop`, or a function to write with."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, respond, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.tls = respond, tls
        self.closing = threading.Event()
        self.connections = 0
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        self.connections += 1
        with suppress(OSError):  # the client hung up, or the handshake failed: both are what some tests are after
            if self.tls is None:
                super().finish_request(request, client_address)
                return
            with self.tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False) as secure:
                try:
                    secure.do_handshake()
                except OSError:
                    _drain(secure)
                    raise
                super().finish_request(secure, client_address)


def _drain(secure):
    """Closing with the request unread would reset the connection, and might swallow the alert."""
    while socket.socket.recv(secure, 65536):
        pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.respond(self.command, self.path, self.headers, body)
        if isinstance(reply, Hang):
            self.rfile.read(1)  # returns when the client gives up
        if callable(reply):
            reply(self.wfile)
        if isinstance(reply, Hang | Drop) or callable(reply):
            self.close_connection = True
            return
        content = reply.content
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST = serve

    def log_message(self, *_):
        pass


class ServedBroker(Broker):
    """Use it as a context manager. On the way out, it fails the test if any request broke the spec."""

    def __init__(self, services=None, tls=None):
        super().__init__(services)
        self._lock = threading.RLock()
        self.server = Server(self.handle, tls)
        self.url = self.server.url

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *_):
        self.server.__exit__()
        assert self.violations == []

    def handle(self, method, target, headers, raw):
        with self._lock:
            return super().handle(method, target, headers, raw)

    def register(self, platform, name, **spec):
        """As a global broker that only the namespace of the same name sees. Waits until it is Ready."""
        platform.put_secret(f"brokers/{name}", {"username": USERNAME, "password": PASSWORD})
        spec = {"url": self.url, "authSecret": name, "namespaces": [name], **spec}
        answer = platform.request("PUT", f"/brokers/{name}", {"spec": spec})
        assert answer.status_code in (200, 201), answer.text
        document = settled(platform, f"/brokers/{name}")
        assert document["status"]["phase"] == "Ready", document
        return document


def settled(platform, path, timeout=60):
    """The document at `path`, once it has settled."""

    def probe():
        document = platform.request("GET", path).json()
        status = document["status"]
        done = status["observedGeneration"] == document["metadata"]["generation"]
        return document if done and status["phase"] in ("Ready", "Failed", "Disabled") else None

    return eventually(probe, timeout=timeout)
