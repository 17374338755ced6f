"""Everything that the plugin writes to the API server. Only the instance in charge runs this."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from npukube.daemon.conditions import set_condition
from npukube.daemon.events import Notice, announce, node_subject
from npukube.daemon.links import Links
from npukube.daemon.tasks import converge, together
from npukube.deviceplugin.faultconfig import FaultConfig
from npukube.deviceplugin.notices import edit_notices, fault_condition, notices
from npukube.deviceplugin.publish_deviceinfo import CHECK_PERIOD, DeviceInfoPublisher
from npukube.deviceplugin.publish_node import label_notices, reconcile_node
from npukube.deviceplugin.publish_pods import RETRY_REFUSED, PodPublisher
from npukube.deviceplugin.snapshot import Picture
from npukube.domain.pacing import RateLimit
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Node, Pod
from npukube.wire import deviceinfo

COMPONENT = "npukube-device-plugin"


class Cluster(NamedTuple):
    """The API server, and our caches of this node's objects."""

    api: Api
    node_name: str
    pods: Informer[Pod]
    node: Informer[Node]
    info: Informer[ConfigMap]


def info_key(node_name: str) -> Key:
    return Key(deviceinfo.NAMESPACE, deviceinfo.name_for(node_name))


async def publish(
    cluster: Cluster,
    picture: Picture,
    config: FaultConfig,
    links: Links,
    more_notices: Callable[[], Iterator[Notice]],
) -> None:
    api, name, pods, node, info = cluster
    subject = node_subject(name)

    def standing() -> Iterator[Notice]:
        yield from config.notices(subject)
        yield from edit_notices(picture.value, node.object, info.object, subject)
        yield from notices(picture.value, subject)
        yield from label_notices(node.object, picture)
        yield from more_notices()

    # Until these are known, held or cordoned chips could be published as free, and faults at the wrong level.
    await pods.tried.wait()
    await node.tried.wait()
    await config.watched.tried.wait()
    await together(
        converge(
            DeviceInfoPublisher(api, info_key(name), info, picture).reconcile,
            *(picture, info),
            report=links.reporter("api-server", "writing device-info"),
            limit=RateLimit(per_second=1, burst=50),
            period=CHECK_PERIOD,
        ),
        converge(
            partial(reconcile_node, api, node, picture),
            *(picture, node),
            report=links.reporter("api-server", "labelling the node"),
            limit=RateLimit(per_second=0.2, burst=20),
        ),
        converge(
            lambda: set_condition(api, node, fault_condition(picture.value)),
            *(picture, node),
            report=links.reporter("api-server", "setting the node's condition"),
            limit=RateLimit(per_second=0.1, burst=20),
            period=RETRY_REFUSED,
        ),
        converge(
            PodPublisher(api, pods, node, picture).reconcile,
            *(picture, pods, node),
            report=links.reporter("api-server", "annotating pods"),
            limit=RateLimit(per_second=20, burst=200),
            period=RETRY_REFUSED,
        ),
        announce(api, COMPONENT, name, standing, picture, info, pods, node, *config.problems),
    )
