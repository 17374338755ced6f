"""What the rest of the product knows of the API server."""

from collections.abc import AsyncGenerator, Mapping
from http import HTTPStatus
from typing import Protocol, TypeVar

import msgspec

from npukube.kube.nesting import shallow

T = TypeVar("T")

_PASSING = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
)


class ApiError(Exception):
    def __init__(self, message: str, status: int = 0, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # 0 if there was no answer.
        self.retry_after = retry_after  # Seconds, if the server has asked for the request again.

    @property
    def is_refusal(self) -> bool:
        """The server works, and would object to this one request again."""
        return 400 <= self.status < 500 and self.status not in _PASSING


def decode(answer: bytes | msgspec.Raw, kind: type[T]) -> T:
    """A proxy's error page or a torn watch is a failed request like any other."""
    try:
        try:
            return msgspec.json.decode(answer, type=kind)
        except RecursionError:
            return msgspec.json.decode(shallow(bytes(answer)), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ApiError(f"unreadable answer from the API server: {error}") from error


class Api(Protocol):
    async def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        """The body of a PATCH is a strategic merge patch, or a plain one for a custom resource."""

    def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes]:
        """The lines of a watch, whose query must have timeoutSeconds."""
