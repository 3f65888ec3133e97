"""A server on loopback that stands for the API and for Secrets Manager."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes


class Wire:
    """A loopback server that records each request as it arrived, and gives scripted answers.

    The last one repeats. A callable is given the request.
    """

    HANG_UP = object()

    def __init__(self):
        self.requests, self.answers = [], [(200, {})]
        wire = self

        class Handler(BaseHTTPRequestHandler):
            wbufsize = -1  # Sends the headers and the body in one write.

            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                wire.requests.append(request := Received(self.command, self.path, headers, body))
                answer = wire.answers.pop(0) if len(wire.answers) > 1 else wire.answers[0]
                answer = answer(request) if callable(answer) else answer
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

    def endpoint_file(self, folder):
        file = folder / "endpoint.json"
        fields = {"apiUrl": f"{self.url}/live/", "awsEndpointUrl": self.url, "region": "eu-west-1"}
        keys = {"accessKeyId": "AKIDLOCAL", "secretAccessKey": "local-secret"}
        file.write_text(json.dumps(fields | keys | {"secretPrefix": "osb"}))
        return file

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def aws_error(code, message=""):
    return 400, {"__type": code, "Message": message}
