"""Who asked the API server for what, from its audit log."""

import json
from pathlib import Path
from typing import NamedTuple


class Request(NamedTuple):
    user_agent: str
    verb: str  # As in RBAC: get, list, watch, patch and so on.
    resource: str  # With its subresource, as in "nodes/status".
    uri: str
    status: int
    user: str


class Audit:
    """The requests answered since this object was made. A watch counts once, when it opens."""

    def __init__(self, log: Path):
        self._log = log
        self._start = log.stat().st_size

    def requests(self, user_agent: str | tuple[str, ...] = "") -> list[Request]:
        """Those whose user agent starts with the given text."""
        with self._log.open("rb") as file:
            file.seek(self._start)
            # The API server may have been in the middle of the first line, and may be in the last.
            lines = [line for line in file if line.startswith(b'{"kind":"Event"') and line.endswith(b"}\n")]
        return [
            _request(event)
            for event in map(json.loads, lines)
            if event["stage"] == ("ResponseStarted" if event["verb"] == "watch" else "ResponseComplete")
            and event.get("userAgent", "").startswith(user_agent)
        ]


def _request(event) -> Request:
    target = event.get("objectRef", {})
    resource = "/".join(target[key] for key in ("resource", "subresource") if key in target)
    status = event.get("responseStatus", {}).get("code", 0)
    user = event["user"].get("username", "")
    return Request(event.get("userAgent", ""), event["verb"], resource, event["requestURI"], status, user)
