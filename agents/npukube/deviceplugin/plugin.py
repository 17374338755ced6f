"""The device plugin, put together."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

from npukube.daemon.cell import Cell, alarm_on, lasting, until
from npukube.daemon.links import Links, Report
from npukube.daemon.store import Store
from npukube.daemon.tasks import converge, together, whenever
from npukube.deviceplugin.allocator import Allocator
from npukube.deviceplugin.books import Books
from npukube.deviceplugin.cordons import Cordons
from npukube.deviceplugin.delivery import Delivery
from npukube.deviceplugin.directory import Directory
from npukube.deviceplugin.endpoint import Endpoint
from npukube.deviceplugin.faultconfig import FaultConfig
from npukube.deviceplugin.hardware import Hardware
from npukube.deviceplugin.identify import Identifier
from npukube.deviceplugin.judge import Judge, Memory
from npukube.deviceplugin.publish_deviceinfo import reconcile_status
from npukube.deviceplugin.publishers import Cluster, info_key, publish
from npukube.deviceplugin.ranktables import RankTables
from npukube.deviceplugin.reservations import Reservations
from npukube.deviceplugin.resources import serve_resources
from npukube.deviceplugin.servicer import Servicer
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Picture
from npukube.deviceplugin.strays import Strays
from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.pacing import RateLimit
from npukube.driver.dcmi import Dcmi
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Node, Pod
from npukube.kubelet.podresources import PodResources
from npukube.wire.node import LAYOUT_LABEL

# When we hang up, the kubelet closes its connection to whichever plugin registered last. The vendor's plugin
# recovers from that only if its stream was open by then.
HANDOVER = 2


class Plugin:
    def __init__(
        self,
        settings: Settings,
        open_driver: Callable[[], Dcmi],
        api: Api,
        links: Links,
        registered: Cell[bool],
        started: float,
    ) -> None:
        self._settings = settings
        self._api = api
        self._links = links
        self._registered = registered
        self.picture = Picture()
        self._config = FaultConfig(api, settings, self._api_use("fault configuration"))
        self._judge = Judge(
            self.picture, self._config, Store(settings.state_dir / "faults.json", Memory, version=1)
        )
        self.hardware = Hardware(settings, open_driver, self.picture, self._judge, links)
        self._strays = Strays(self.picture, self.hardware)
        self._directory = Directory(settings.plugin_dir, started)
        self._report_serving = links.reporter("kubelet", "serving", initially="no devices to offer yet")
        self._pods = Informer(api, Pod, "pods", self._api_use("pods"), node=settings.node_name)
        self._node = Informer(api, Node, "nodes", self._api_use("node"), only=Key("", settings.node_name))
        self._info = Informer(
            api, ConfigMap, "configmaps", self._api_use("device-info"), only=info_key(settings.node_name)
        )
        self._info.listeners.add(lambda: self._judge.read_list(self._info.object))
        self._cordons = Cordons(settings, self.picture, self._node, self._info)
        self._pod_resources = PodResources(settings.pod_resources_socket)
        self.books = Books(
            self.picture,
            self._pod_resources,
            self._pods,
            settings.plugin_dir,
            links.reporter("kubelet", "pods"),
        )
        identifier = Identifier(
            settings, self.books, self._pods, (self._node.tried, self._info.tried, self._config.watched.tried)
        )
        self._tables = RankTables(
            settings.state_dir / "ranktables",
            api,
            self._pods,
            self.picture,
            partial(links.reporter, use="rank tables", is_partial=True),
        )
        self._delivery = Delivery(settings, self.picture, self._tables, links.reporter("disk", "CDI spec"))
        self.allocator = Allocator(
            settings, self.picture, self.books, identifier, self._strays, self._delivery
        )
        self._reservations = Reservations(self.picture, self.allocator, self.books, self.hardware)

    async def run(self) -> None:
        """Returns when maintenance begins or ends. Only a new process can be rid of a driver."""
        directory, cordons, links = self._directory, self._cordons, self._links
        try:
            await together(
                self.hardware.stay_away(cordons.saved.value.chips)
                if cordons.without_driver
                else self.hardware.run(),
                cordons.run(links.reporter("disk", "cordons"), links.reporter("api-server", "cordons")),
                until(cordons.needs_restart, cordons.saved),
                directory.run(),
                self._pods.run(),
                self._node.run(),
                self._info.run(),
                self._config.run(),
                self._judge.keep_time(),
                self._delivery.run(),
                self._explain_waiting(),
                self._serve_unless_vendor_does(),
            )
        finally:
            await self._pod_resources.close()

    async def _explain_waiting(self) -> NoReturn:
        report = self._links.reporter("kubelet", "vendor")
        with alarm_on(self._directory) as alarm:
            while True:
                sockets = ", ".join(sorted(self._directory.value.vendor))
                report(f"standing by while the vendor's plugin serves {sockets}" if sockets else None)
                await alarm.sleep()

    async def _serve_unless_vendor_does(self) -> NoReturn:
        while True:
            await until(self._directory.vendor_is_absent, self._directory)
            settled = lasting(lambda: self._directory.value.vendor, self._directory, HANDOVER)
            await together(self._take_charge(), settled)

    async def _take_charge(self) -> None:
        await self.books.inherit()
        if not self.picture.value.specs:
            await together(
                until(lambda: self.picture.value.specs, self.picture),
                whenever(self._directory.is_in_charge, self._directory, self._answer_without_chips),
            )
        self._report_serving(None)
        await together(
            serve_resources(self.picture, self._endpoint),
            self._reservations.serve(self._directory.reservation_socket),
            self.books.run(self._settings.repair_period),
            self._strays.run(),
            self._inherit_from_rivals(),
            whenever(self._directory.is_in_charge, self._directory, self._lead),
        )

    async def _inherit_from_rivals(self) -> NoReturn:
        while True:
            await until(lambda: self._directory.value.rivals, self._directory)
            await until(lambda: not self._directory.value.rivals, self._directory)
            await self.books.inherit()

    async def _answer_without_chips(self) -> None:
        await self._pods.tried.wait()
        report = self._links.reporter("api-server", "confirming cordons")
        try:
            await converge(
                partial(reconcile_status, self._api, self._info, self.picture),
                *(self.picture, self._info),
                report=report,
                limit=RateLimit(per_second=1, burst=10),
            )
        finally:
            report(None)

    def _endpoint(self, device_type: str) -> Endpoint:
        # With hints, the Topology Manager would overrule the scheduler's choice of chips.
        numa_hints = not self._settings.scheduler_chooses
        servicer = Servicer(RESOURCE_PREFIX + device_type, self.picture, self.allocator, numa_hints)
        report = self._links.reporter(
            "kubelet", device_type, initially=f"{device_type} is not registered yet"
        )
        return Endpoint(device_type, servicer, self._directory, self._registered, report)

    async def _lead(self) -> None:
        node = self._node
        cluster = Cluster(self._api, self._settings.node_name, self._pods, node, self._info)
        await together(
            publish(cluster, self.picture, self._config, self._links, self._tables.notices),
            self._tables.run(),
            self._judge.keep_saved(self._links.reporter("disk", "fault history")),
            whenever(
                lambda: bool(node.object and node.object.metadata.labels.get(LAYOUT_LABEL)), node, self._slice
            ),
        )

    async def _slice(self) -> None:
        # Most nodes have no layout, and the YAML parser would delay every registration.
        from npukube.deviceplugin.slicing import Slicer

        slicer = Slicer(self._api, self._node, self._pods, self.picture, self.hardware, self._reservations)
        await slicer.run(
            self._api_use("vNPU layouts"), self._links.reporter("api-server", "reporting the layout")
        )

    def _api_use(self, watched: str) -> Report:
        return self._links.reporter("api-server", f"watching {watched}", initially=f"{watched} not read yet")
