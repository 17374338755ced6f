"""The Lease by which a node with no fault is told from one whose NodeD is dead."""

from npukube.kube.api import Api
from npukube.kube.leases import renew_lease
from npukube.kube.objects import Key, Node
from npukube.wire import nodeinfo

DURATION = 120
RENEWAL_PERIOD = 40


async def beat(api: Api, node_name: str, node: Node | None, now: float) -> None:
    metadata: dict[str, object] = {"labels": nodeinfo.HEARTBEAT_LABELS}
    if node:  # So that it goes when the Node does.
        owner = {"apiVersion": "v1", "kind": "Node", "name": node_name, "uid": node.metadata.uid}
        metadata["ownerReferences"] = [owner]
    key = Key(nodeinfo.NAMESPACE, nodeinfo.HEARTBEAT_PREFIX + node_name)
    await renew_lease(api, key, metadata, node_name, DURATION, now)
