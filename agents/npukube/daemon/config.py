"""A configuration file that comes from a ConfigMap, else from disk, and may change at any time."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import structlog

from npukube.daemon.cell import Cell, alarm_on
from npukube.daemon.store import Store
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap
from npukube.wire.config import LONGEST_TEXT, ConfigError

T = TypeVar("T")

FILE_POLL = 5

log = structlog.get_logger()


class Source(NamedTuple):
    name: str
    text: str | None  # None: there is none, and the default applies.
    is_config_map: bool = False


class WatchedConfig(Cell[T]):
    """Holds the last good value. The ConfigMap's key is the file's name.

    `memory` keeps the last good text, which then applies from the start and while the API server is down.
    """

    def __init__(
        self,
        watched: Informer[ConfigMap],
        file: Path,
        parse: Callable[[str], T],
        default: T,
        memory: Path | None,
    ) -> None:
        super().__init__(default)
        self.problem = Cell[str | None](None)
        self._watched = watched
        self._file = file
        self._parse = parse
        self._default = default
        self._store = Store(memory, Source, version=1) if memory else None
        self._seen = self._good = self._saved = Source("the default", None)
        if self._store and (saved := self._store.load()):
            self._saved = saved
            self._adopt(saved)
        self.refresh()

    async def run(self) -> NoReturn:
        self._watched.listeners.add(self.refresh)
        with alarm_on(self._watched) as alarm:
            while True:
                self.refresh()
                if self._store and self._saved != (good := self._good):
                    with contextlib.suppress(OSError):  # Tried again on the next round.
                        await asyncio.to_thread(self._store.save, good)
                        self._saved = good
                await alarm.sleep(FILE_POLL)

    def refresh(self) -> None:
        config_map, key = self._watched.object, self._file.name
        if config_map and key in config_map.data:
            self._adopt(Source(f"{key} in ConfigMap {config_map.key}", config_map.data[key], True))
        elif config_map and (problem := config_map.not_text(key)):
            self._refuse(Source(f"{key} in ConfigMap {config_map.key}", problem), ConfigError(problem))
        elif self._watched.synced or not self._good.is_config_map:
            try:
                with self._file.open(encoding="utf-8") as file:
                    self._adopt(Source(str(self._file), file.read(LONGEST_TEXT + 1)))
            except FileNotFoundError:
                self._adopt(Source("the default", None))
            except UnicodeError as error:
                self._refuse(Source(str(self._file), str(error)), ConfigError(f"it is not UTF-8: {error}"))
            except OSError as error:
                self._refuse(Source(str(self._file), str(error)), error)

    def _adopt(self, source: Source) -> None:
        if source == self._seen:
            return
        try:
            value = self._default if source.text is None else self._parse(source.text)
        except ConfigError as error:
            self._refuse(source, error)
            return
        self._seen = self._good = source
        log.info("configuration in force", file=self._file.name, source=source.name)
        self.problem.set(None)
        self.set(value)

    def _refuse(self, source: Source, error: Exception) -> None:
        if source != self._seen:
            self._seen = source
            self.problem.set(f"{source.name} is refused, and the last good configuration stays: {error}")
            log.error("bad configuration", problem=self.problem.value)
