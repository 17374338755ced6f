"""Whether a Unix socket has a server, or is what a killed one left behind."""

import socket
from pathlib import Path


def is_serving(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except (ConnectionRefusedError, FileNotFoundError):
            return False
        except OSError:
            pass  # A full backlog or a lack of rights: someone may well be there.
    return True
