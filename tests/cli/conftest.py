import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from osb_cli.client import Client
from osb_cli.endpoint import Endpoint


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes


class Wire:
    """A loopback server that records each request as it arrived, and gives scripted answers. The last one repeats."""

    HANG_UP = object()

    def __init__(self):
        self.requests, self.answers = [], [(200, {})]
        wire = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                wire.requests.append(Received(self.command, self.path, headers, body))
                answer = wire.answers.pop(0) if len(wire.answers) > 1 else wire.answers[0]
                if answer is Wire.HANG_UP:
                    return
                status, content, *extra = answer
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **(extra[0] if extra else {})}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = do_CONNECT = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def wire():
    server = Wire()
    yield server
    server.close()


@pytest.fixture
def decoy():
    """Stands for everywhere that traffic must not go."""
    server = Wire()
    yield server
    server.close()


@pytest.fixture
def endpoint_file(wire, tmp_path):
    file = tmp_path / "endpoint.json"
    fields = {"apiUrl": f"{wire.url}/live/", "awsEndpointUrl": wire.url, "region": "eu-west-1", "secretPrefix": "osb"}
    file.write_text(json.dumps(fields | {"accessKeyId": "AKIDLOCAL", "secretAccessKey": "local-secret"}))
    return file


@pytest.fixture
def client(endpoint_file):
    with Client(Endpoint.from_file(endpoint_file)) as client:
        yield client


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="input.yaml"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(file)

    return save
