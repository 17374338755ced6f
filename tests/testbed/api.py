"""A small client for the API server, which shares no code with the product that it checks."""

import http.client
import json
import ssl
import threading
from contextlib import closing, suppress

from tests.testbed.waiting import DEADLINE


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Api:
    """The administrator, or the token's owner. Paths are the API server's, such as /api/v1/nodes/node1."""

    def __init__(self, port, certificate, key=None, token=None):
        self._port, self._certificate = port, certificate
        self.tls = ssl.create_default_context(cafile=certificate)
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        self._kept = threading.local()
        if key:
            self.tls.load_cert_chain(certificate, key)

    def with_token(self, token) -> "Api":
        return Api(self._port, self._certificate, token=token)

    def get(self, path):
        return self.request("GET", path)

    def find(self, path):
        """The object, or None if there is none."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path):
        return self.get(path)["items"]

    def create(self, path, body):
        return self.request("POST", path, body)

    def patch(self, path, body):
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path):
        return self.request("DELETE", path)

    def is_ready(self):
        try:
            return self.get("/readyz") == "ok"
        except (OSError, ApiError, http.client.HTTPException):
            return False

    def request(self, method, path, body=None, content_type="application/json"):
        """The decoded JSON of the answer, or its text if it is not JSON."""
        headers = {"Content-Type": content_type, "User-Agent": "testbed"} | self._authorization
        response, text = self._send(
            method, path, None if body is None else json.dumps(body).encode(), headers
        )
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.status} {text}")
        return json.loads(text) if response.headers.get_content_type() == "application/json" else text

    def _send(self, method, *request):
        """Reads share a connection: tests poll, and a handshake costs more than a read. It may have died."""
        if method != "GET":
            with closing(self._connect()) as connection:
                return _exchange(connection, method, *request)
        if kept := getattr(self._kept, "connection", None):
            with suppress(OSError, http.client.HTTPException):
                return _exchange(kept, method, *request)
            kept.close()
        self._kept.connection = self._connect()
        return _exchange(self._kept.connection, method, *request)

    def _connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self.tls, timeout=DEADLINE)


def _exchange(connection, *request):
    connection.request(*request)
    response = connection.getresponse()
    return response, response.read().decode()
