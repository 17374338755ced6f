"""Keeps each pod's hccl.json equal to its job's ConfigMap. The kubelet would take a minute."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from npukube.daemon.cell import Alarm
from npukube.daemon.events import Notice, Subject
from npukube.daemon.links import Report
from npukube.deviceplugin.snapshot import Picture
from npukube.deviceplugin.tableparts import TableParts
from npukube.deviceplugin.tablepods import needs_table, table_of
from npukube.host.files import replace_file
from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Container, Key, Pod
from npukube.wire import tablemap
from npukube.wire.ranktable import INITIALIZING
from npukube.wire.tablemap import MOUNT_PATH, TABLE_FILE, VERSION_FILE

REPAIR_PERIOD = 10
RETRY_PERIOD = 1


class RankTables:
    """A pod has a table exactly if it has a directory, named by its UID. So a restart loses nothing."""

    def __init__(
        self, root: Path, api: Api, pods: Informer[Pod], picture: Picture, reporter: Callable[[str], Report]
    ) -> None:
        self._root = root
        self._api = api
        self._pods = pods
        self._picture = picture
        self._report_api = reporter("api-server")
        self._report_disk = reporter("disk")
        self._changed = Alarm()
        self._watches: dict[Key, tuple[Informer[ConfigMap], asyncio.Task[NoReturn]]] = {}
        self._written: dict[Path, tuple[str, str]] = {}
        self._parts = TableParts(api)
        self._holdings = picture.value.holdings
        pods.listeners.add(self._changed.ring)
        picture.listeners.add(self._on_picture)

    def directory_for(self, pod: Pod, container: Container) -> Path | None:
        """Raises OSError, but a full disk fails only a pod that is known to need a table."""
        if not needs_table(pod, container):
            return None
        directory = self._root / pod.metadata.uid
        try:
            directory.mkdir(parents=True, exist_ok=True)
            directory.chmod(0o755)  # The container may run as any user.
        except OSError:
            if table_of(pod):
                raise
            return None
        with suppress(OSError):  # It is written again with the table.
            _write_script(directory)
        self._changed.ring()
        return directory

    def notices(self) -> Iterator[Notice]:
        for holding in self._picture.value.holdings or ():
            pod = self._pods.objects.get(holding.key)
            if not (pod and pod.was_admitted and holding.granted_here):
                continue
            is_wanted = any(each.npu_limits and needs_table(pod, each) for each in pod.spec.containers)
            if is_wanted and not (self._root / pod.metadata.uid).exists():
                message = f"{MOUNT_PATH} is not mounted: the pod's job was unknown when it was admitted"
                yield Notice(Subject("Pod", pod.key, pod.metadata.uid), "NoRankTable", message)

    async def run(self) -> NoReturn:
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    is_done = not self._pods.synced or await self._reconcile(group)
                    if not await self._changed.sleep(REPAIR_PERIOD if is_done else RETRY_PERIOD):
                        self._written = {
                            path: seen for path, seen in self._written.items() if (path / TABLE_FILE).exists()
                        }
        finally:
            self._watches.clear()
            self._report_api(None)

    def _on_picture(self) -> None:
        if self._holdings != self._picture.value.holdings:
            self._holdings = self._picture.value.holdings
            self._changed.ring()

    async def _reconcile(self, group: asyncio.TaskGroup) -> bool:
        directories = {path.name: path for path in self._root.glob("*")}
        pods = {pod.metadata.uid: pod for pod in self._pods.objects.values()}
        # While the kubelet runs a pod that our cache lacks, any of these may be mounted in it.
        # This comes before any await, so that the pods and the holdings are of the same moment.
        if all(holding.pod_uid for holding in self._picture.value.holdings or ()):
            for uid in directories.keys() - pods.keys():
                shutil.rmtree(directories[uid], ignore_errors=True)
        wanted = {
            directories[uid]: key
            for uid, pod in pods.items()
            if uid in directories and not pod.has_ended and (key := table_of(pod))
        }
        self._watch(set(wanted.values()), group)
        self._written = {path: seen for path, seen in self._written.items() if path in wanted}
        problems = []
        whole: dict[Key, bytes] = {}
        for directory, key in wanted.items():
            try:
                await self._write(directory, self._watches[key][0].object, whole)
            except (OSError, ApiError) as error:
                problems.append(f"cannot write the rank table of {key}: {error}")
        self._report_disk(problems[0] if problems else None)
        return not problems

    def _watch(self, keys: set[Key], group: asyncio.TaskGroup) -> None:
        for key in self._watches.keys() - keys:
            self._watches.pop(key)[1].cancel()
            self._parts.forget(key)
            self._report_api(None)
        for key in keys - self._watches.keys():
            informer = Informer(self._api, ConfigMap, "configmaps", self._report_api, only=key)
            informer.listeners.add(self._changed.ring)
            self._watches[key] = informer, group.create_task(informer.run())

    async def _write(self, directory: Path, table: ConfigMap | None, whole: dict[Key, bytes]) -> None:
        """If the ConfigMap goes, the last table stays: a running job may read it again."""
        if table is None or self._written.get(directory) == (
            seen := (table.metadata.uid, table.metadata.resource_version)
        ):
            return
        if not (directory / tablemap.WAIT_FILE).exists():
            await asyncio.to_thread(_write_script, directory)
        # The table first: whoever sees a new version must find the new table.
        files = {name: table.data[name].encode() for name in (TABLE_FILE, VERSION_FILE) if name in table.data}
        stamp = tablemap.stamp_of(table.metadata.annotations, table.data)
        if stamp and not stamp.includes(directory.name):
            # It was made before this pod, or for another job of the same name.
            files = {TABLE_FILE: INITIALIZING, VERSION_FILE: b"0" if stamp.pods else files[VERSION_FILE]}
        elif stamp and stamp.parts:
            whole[table.key] = whole.get(table.key) or await self._large_table(directory, table.key, stamp)
            files = {TABLE_FILE: whole[table.key], VERSION_FILE: files[VERSION_FILE]}
        for name in (TABLE_FILE, VERSION_FILE):
            if name in files:
                await asyncio.to_thread(replace_file, directory / name, files[name], 0o644)
            else:
                (directory / name).unlink(missing_ok=True)
        self._written[directory] = seen

    async def _large_table(self, directory: Path, key: Key, stamp: tablemap.Stamp) -> bytes:
        with suppress(FileNotFoundError):
            if stamp.describes(present := await asyncio.to_thread((directory / TABLE_FILE).read_bytes)):
                return present
        # It is out of date, however long the new one takes to come.
        replace_file(directory / TABLE_FILE, INITIALIZING, 0o644)
        return await self._parts.fetch(key, stamp)


def _write_script(directory: Path) -> None:
    replace_file(directory / tablemap.WAIT_FILE, tablemap.WAIT_SCRIPT.encode(), 0o644)
