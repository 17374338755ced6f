"""The parts of the device plugin that look and decide, without those that serve."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from npukube.admin.errors import AdminError
from npukube.admin.names import could_exist, no_such_node
from npukube.daemon.cell import until
from npukube.daemon.links import Links
from npukube.daemon.store import Store
from npukube.daemon.tasks import together
from npukube.deviceplugin.books import Books
from npukube.deviceplugin.cordons import Cordons
from npukube.deviceplugin.faultconfig import FaultConfig
from npukube.deviceplugin.hardware import INIT_PATIENCE, Hardware
from npukube.deviceplugin.judge import Judge, Memory
from npukube.deviceplugin.publish_deviceinfo import DeviceInfoPublisher
from npukube.deviceplugin.publish_node import label_notices, reconcile_node
from npukube.deviceplugin.publishers import info_key
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.deviceplugin.strays import Strays
from npukube.driver.dcmi import Dcmi
from npukube.kube.api import Api
from npukube.kube.fields import Fields
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Node, Pod
from npukube.kube.reads import find
from npukube.kubelet.channel import KubeletError
from npukube.kubelet.checkpoint import read_past_answers
from npukube.kubelet.podresources import PodResources
from npukube.shadow.guards import ReadOnlyApi, read_only_driver, write_of


class Counts(Fields, frozen=True):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}


class _CountedNode(Fields, frozen=True):
    status: Counts = Counts()


class Scene(NamedTuple):
    """What is there, and what we would make of it."""

    snapshot: Snapshot
    node: Node
    counts: Counts
    pods: Mapping[Key, Pod]
    info: ConfigMap | None
    wanted_info: ConfigMap
    # By "labels" and "annotations". None removes a key.
    node_changes: Mapping[str, Mapping[str, str | None]]
    complaints: list[str]


class Understudy:
    def __init__(self, settings: Settings, dcmi: Dcmi, api: Api, scratch: Path) -> None:
        """The plugin's saved state is copied to `scratch`, since its readers rename and rewrite it."""
        if not could_exist(settings.node_name):
            raise no_such_node(settings.node_name)
        self._plugin_dir = settings.plugin_dir
        self._settings = copy = settings._replace(plugin_dir=scratch)
        copy.state_dir.mkdir()
        for saved in settings.state_dir.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(saved, copy.state_dir / saved.name)
        self._api = api = ReadOnlyApi(api)
        self._links, self._picture = Links(), Picture()
        report = self._links.reporter("api-server", "reading")
        self._config = FaultConfig(api, copy, report)
        self._judge = Judge(
            self._picture, self._config, Store(copy.state_dir / "faults.json", Memory, version=1)
        )
        self._hardware = Hardware(
            copy, lambda: read_only_driver(dcmi), self._picture, self._judge, self._links
        )
        self._node_key = Key("", settings.node_name)
        self._pods = Informer(api, Pod, "pods", report, node=settings.node_name)
        self._node = Informer(api, Node, "nodes", report, only=self._node_key)
        self._info = Informer(api, ConfigMap, "configmaps", report, only=info_key(settings.node_name))
        self._pod_resources = PodResources(settings.pod_resources_socket)
        self._books = Books(
            self._picture,
            self._pod_resources,
            self._pods,
            settings.plugin_dir,
            self._links.reporter("kubelet", "pods"),
        )
        # It listens to the Node, and needs no task for that.
        Cordons(copy, self._picture, self._node, self._info)

    async def run(self) -> None:
        """For as long as `look` is used."""
        try:
            await together(self._hardware.run(), self._config.run(), self._judge.keep_time())
        finally:
            await self._pod_resources.close()

    async def look(self) -> Scene:
        # By name, since the vendor's role cannot list Nodes.
        await self._node.refresh(self._node_key)
        counted = await find(self._api, _CountedNode, "nodes", self._node_key)
        if not (counted and (node := self._node.object)):
            raise no_such_node(self._node_key.name)
        for informer in self._config.watched, self._pods, self._info:
            await informer.load()
        await self._read_chips()
        self._judge.read_list(self._info.object)
        await self._read_books()
        await Strays(self._picture, self._hardware).recheck()
        publisher = DeviceInfoPublisher(self._api, info_key(node.metadata.name), self._info, self._picture)
        wanted_info = await write_of(publisher.reconcile()) or self._info.object
        assert wanted_info is not None
        patch = await write_of(reconcile_node(self._api, self._node, self._picture))
        complaints = [
            *(problem.value for problem in self._config.problems if problem.value),
            *(notice.message for notice in label_notices(node, self._picture)),
            *self._links.problems()["driver"],
        ]
        return Scene(
            *(self._picture.value, node, counted.status, dict(self._pods.objects), self._info.object),
            *(wanted_info, patch["metadata"] if patch else {}, complaints),
        )

    async def _read_chips(self) -> None:
        picture = self._picture

        def all_were_asked() -> bool:
            chips = picture.value.chips.values()
            return bool(chips) and all(chip.spec or chip.faults for chip in chips)

        await until(all_were_asked, picture, timeout=self._settings.driver_timeout * INIT_PATIENCE)
        if not picture.value.specs:
            causes = self._links.problems()["driver"] or ["each fails, or is of no supported family"]
            raise AdminError(
                f"cannot read any chip: {causes[0]}. --save-profile records the driver's answers"
            )

    async def _read_books(self) -> None:
        try:
            # The plugin would go on without the checkpoint, but then nothing could check the annotations.
            read_past_answers(self._plugin_dir)
        except KubeletError as error:
            raise AdminError(str(error)) from error
        await self._books.inherit()
        if problems := self._links.problems()["kubelet"]:
            raise AdminError(problems[0])
