"""Takes a chip, or a node's driver, out of service and back, and waits for the device plugin's word."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable
from http import HTTPStatus

from npukube.admin.errors import AdminError
from npukube.admin.names import could_exist, no_such_node
from npukube.domain.devices import parse_device
from npukube.domain.ids import PhysicalId
from npukube.fleet.nodes import devices_in
from npukube.kube.api import Api, ApiError
from npukube.kube.objects import ConfigMap, Key, Node
from npukube.kube.paths import object_path
from npukube.kube.reads import find
from npukube.wire import cordon, deviceinfo, isolation
from npukube.wire.cordon import Cordon, Status
from npukube.wire.node import read_base_infos
from npukube.wire.nodestate import NodeStates

POLL = 0.1
EDIT_ATTEMPTS = 10


class Switchboard:
    """One node. Each action says what it has done as soon as it has, since a later step may fail."""

    def __init__(self, api: Api, node: str, timeout: float, say: Callable[[str], None]) -> None:
        self._api = api
        self._name = node
        self._timeout = timeout
        self._say = say
        self._info_key = Key(deviceinfo.NAMESPACE, deviceinfo.name_for(node))

    async def cordon(self, named: str, reason: str) -> None:
        node = await self._node()
        chip = _chip_named(named, node, await self._info())
        before = cordon.cordons_of(node.metadata.annotations).get(chip)
        await self._annotate({cordon.key_for(chip): _entry(reason, before)})
        self._say(f"chip {chip} of {self._name} is cordoned")
        if status := await self._confirmed(
            lambda status: chip in status.cordoned and status.driver != "absent"
        ):
            holders = status.holders.get(chip)
            self._say(f"it is still held by {', '.join(holders)}" if holders else "no pod holds it")

    async def uncordon(self, named: str) -> None:
        node = await self._node()
        chip = _chip_named(named, node, await self._info())
        if keys := cordon.keys_of(node.metadata.annotations, chip):
            await self._annotate(dict.fromkeys(keys))
            self._say(f"chip {chip} of {self._name} is uncordoned")
        if await self._lift_isolation(chip):
            self._say(f"chip {chip} of {self._name} is released from isolation")
            if not keys:
                return  # The vendor's plugin obeys that edit too, and would never confirm it.
        elif not keys:
            self._say(f"chip {chip} of {self._name} is neither cordoned nor isolated")
            return
        status = await self._confirmed(lambda status: chip not in status.cordoned)
        if status and status.in_maintenance:
            self._say("it gets no work until the node's maintenance ends")

    async def begin_maintenance(self, reason: str) -> None:
        before = cordon.maintenance_of((await self._node()).metadata.annotations)
        await self._annotate({cordon.MAINTENANCE: _entry(reason, before)})
        self._say(f"{self._name} is in maintenance")
        if status := await self._confirmed(
            lambda status: status.in_maintenance and status.driver == "released"
        ):
            self._say("the device plugin has released the driver")
            for chip, holders in sorted(status.holders.items()):
                self._say(f"chip {chip} is still held by {', '.join(holders)}")
            self._say(
                "end those pods before you change the driver" if status.holders else "no pod holds a chip"
            )

    async def end_maintenance(self) -> None:
        if cordon.MAINTENANCE not in (await self._node()).metadata.annotations:
            self._say(f"{self._name} is not in maintenance")
            return
        await self._annotate({cordon.MAINTENANCE: None})
        self._say(f"{self._name} is out of maintenance")
        status = await self._confirmed(lambda status: not status.in_maintenance and status.driver == "loaded")
        if status:
            self._say(f"the device plugin has loaded driver {status.driver_version or 'of unknown version'}")

    async def _node(self) -> Node:
        if not (
            could_exist(self._name) and (node := await find(self._api, Node, "nodes", Key("", self._name)))
        ):
            raise no_such_node(self._name)
        return node

    async def _info(self) -> ConfigMap | None:
        return await find(self._api, ConfigMap, "configmaps", self._info_key)

    async def _annotate(self, annotations: dict[str, str | None]) -> None:
        path = object_path("nodes", Key("", self._name))
        await self._api.request("PATCH", path, {"metadata": {"annotations": annotations}})

    async def _lift_isolation(self, chip: PhysicalId) -> bool:
        """With a version check, so that a chip which was isolated meanwhile is not released too."""
        for _ in range(EDIT_ATTEMPTS):
            info = await self._info()
            if info is None or chip not in _isolated(info):
                return False
            edited = {isolation.LIST_KEY: isolation.without(info.data[isolation.LIST_KEY], chip)}
            patch = {"metadata": {"resourceVersion": info.metadata.resource_version}, "data": edited}
            try:
                await self._api.request("PATCH", object_path("configmaps", self._info_key), patch)
                return True
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
        raise AdminError(f"ConfigMap {self._info_key} keeps changing; try again")

    async def _confirmed(self, is_done: Callable[[Status], bool]) -> Status | None:
        """None if there is to be no waiting."""
        if await self._info():
            question = {"metadata": {"annotations": {cordon.ASKED: secrets.token_hex(8)}}}
            await self._api.request("PATCH", object_path("configmaps", self._info_key), question)
        if not self._timeout:
            return None
        deadline, status = time.monotonic() + self._timeout, None
        while time.monotonic() < deadline:
            info = await self._info()
            if (status := cordon.answer_in(info.metadata.annotations) if info else None) and is_done(status):
                return status
            await asyncio.sleep(POLL)
        raise AdminError(
            f"not confirmed within {self._timeout:g} s, but the change stays: {_why_not(status)}"
        )


def _why_not(status: Status | None) -> str:
    if status is None:
        return (
            "npukube's device plugin does not answer on that node. "
            "Under the vendor's plugin, only npukube's scheduler obeys"
        )
    if status.driver == "absent":
        return "the device plugin finds no chips yet; its log says why"
    return f"the device plugin answers, with its driver {status.driver}; see whether someone undid the change"


def _entry(reason: str, before: Cordon | None) -> str:
    return cordon.encode(Cordon(reason, (before and before.since) or int(time.time())))


def _isolated(info: ConfigMap) -> frozenset[PhysicalId]:
    return isolation.parse_list(info.data.get(isolation.LIST_KEY, "")).chips


def _chip_named(named: str, node: Node, info: ConfigMap | None) -> PhysicalId:
    """A chip that has gone still counts while it is cordoned or isolated, or that could never be undone."""
    annotations, name = node.metadata.annotations, node.metadata.name
    devices = set(read_base_infos(annotations))
    chips = set(cordon.cordons_of(annotations))
    if info:
        chips |= _isolated(info)
        states = NodeStates()
        states.take(info.metadata.name, info.data)
        for lists in state.devices.values() if (state := states.get(name)) else ():
            devices |= devices_in(frozenset[str]().union(*lists))
    chips |= {device.chip for device in devices}
    if not chips:
        raise AdminError(f"no device plugin has reported chips of node {name}")
    device = parse_device(named)
    if device and device.vnpu is not None:
        raise AdminError(f"{named} is a vNPU; name its chip, {device.chip}")
    if device and device.chip in chips and any(each.type.split("-")[0] == device.type for each in devices):
        return device.chip
    if re.fullmatch("[0-9]{1,3}", named) and int(named) in chips:
        return PhysicalId(int(named))
    raise AdminError(f"node {name} has no chip {named!r}; it has {', '.join(map(str, sorted(chips)))}")
