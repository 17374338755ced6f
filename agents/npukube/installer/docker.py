"""Docker's daemon.json."""

import json
import re
from typing import Any

from npukube.installer.model import BINARY, RUNTIME, Edit, Editor, InstallError, Reader, displaced
from npukube.installer.tomltext import table_at
from npukube.wire import jsontext

_DEFAULT = "default-runtime"


def install(files: Reader, path: str) -> Edit:
    text = files.read(path) or ""
    config = _parse(text, path)
    name, runtimes = str(config.get(_DEFAULT, "runc")), table_at(config, "runtimes")
    model = table_at(runtimes, name)
    # Docker refuses an entry that has both a path and a shim's settings.
    ours = {key: value for key, value in model.items() if key == "runtimeArgs"} | {"path": BINARY}
    changed = config | {"runtimes": runtimes | {RUNTIME: ours}, _DEFAULT: RUNTIME}
    notes = displaced(name, model.get("path") or model.get("runtimeType") or name)
    return Edit(path, _written_like(text, changed), config.get(_DEFAULT), notes)


def restore_default(text: str, previous: str | None) -> str:
    config = _parse(text)
    if config.get(_DEFAULT) == RUNTIME:
        if previous in ("runc", *table_at(config, "runtimes")):
            config[_DEFAULT] = previous
        else:
            del config[_DEFAULT]
    return _written_like(text, config)


def remove_runtime(text: str) -> str:
    config = _parse(text)
    if table_at(config, "runtimes").pop(RUNTIME, None) and not config["runtimes"]:
        del config["runtimes"]
    return _written_like(text, config)


def _parse(text: str, path: str = "the configuration") -> dict[str, Any]:
    try:
        config = json.loads(text if text.strip() else "{}")
    except json.JSONDecodeError as error:
        raise InstallError(f"{path} is not valid JSON: {jsontext.describe(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InstallError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(config, dict):
        raise InstallError(f"{path} must hold a JSON object")
    return config


def _written_like(text: str, config: dict[str, Any]) -> str:
    if config == _parse(text):
        return text
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return json.dumps(config, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


EDITOR = Editor(install, restore_default, remove_runtime)
