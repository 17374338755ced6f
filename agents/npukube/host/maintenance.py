"""The maintenance switch as the device plugin last saved it. It holds while the plugin is down, too."""

import json
from pathlib import Path

from npukube.wire import reservation

SAVED_FILE = "cordons.json"


def saved_maintenance(plugin_dir: Path) -> Path | None:
    """The file that says that the switch is on. As for the plugin, one that cannot be read does not."""
    path = plugin_dir / reservation.DIRECTORY / SAVED_FILE
    try:
        return path if json.loads(path.read_bytes())["content"]["maintenance"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
