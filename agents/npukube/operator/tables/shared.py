"""Rank tables on shared storage, which may hang without holding up the ConfigMaps."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from npukube.daemon.events import Notice, Recorder, Subject
from npukube.daemon.queue import WorkQueue
from npukube.host.files import replace_file
from npukube.kube.objects import Key
from npukube.wire.tablemap import TABLE_FILE, WAIT_FILE

RETRY_PERIOD = 2
REPAIR_PERIOD = 30

Wanted = tuple[Subject, Mapping[str, bytes]]


class SharedDirectories:
    def __init__(self, root: Path, recorder: Recorder, wanted: Callable[[Key], Wanted | None]) -> None:
        self._root = root
        self._recorder = recorder
        self._wanted = wanted
        self._threads = ThreadPoolExecutor(4, "shared-directory")
        self._withdrawn: set[Key] = set()
        self.queue = WorkQueue("shared-directories", self._reconcile)

    def withdraw(self, job: Key) -> None:
        self._withdrawn.add(job)
        self.queue.add(job)

    async def _reconcile(self, job: Key) -> float | None:
        directory = self._root / f"{job.namespace}.{job.name}"
        in_thread = asyncio.get_running_loop().run_in_executor
        is_withdrawn = job in self._withdrawn
        self._withdrawn.discard(job)
        if (wanted := self._wanted(job)) is None:
            self._recorder.stand(directory, ())
            if is_withdrawn:
                await in_thread(self._threads, _withdraw, directory)
            return None
        subject, files = wanted
        try:
            await in_thread(self._threads, _write, directory, files)
        except OSError as error:
            problem = f"cannot write to {directory} in the operator's pod: {error.strerror}"
            self._recorder.stand(directory, [Notice(subject, "RankTableNotWritten", problem)])
            return RETRY_PERIOD
        self._recorder.stand(directory, ())
        return REPAIR_PERIOD


def _write(directory: Path, files: Mapping[str, bytes]) -> None:
    # The root is not made: if it is missing, it is not the storage that the pods see.
    with suppress(FileExistsError):
        directory.mkdir()
        directory.chmod(0o755)  # The containers may run as any user.
    for name, content in files.items():
        if not _holds(directory / name, content):
            replace_file(directory / name, content, 0o644, durable=True)


def _holds(path: Path, content: bytes) -> bool:
    """The job's pods can write there too, so the file may be anything."""
    is_plain = path.is_file() and not path.is_symlink()
    return is_plain and path.stat().st_size == len(content) and path.read_bytes() == content


def _withdraw(directory: Path) -> None:
    """The script shows that the table is ours: other operators write below the same root."""
    with suppress(OSError):
        if (directory / WAIT_FILE).exists():
            (directory / TABLE_FILE).unlink()
