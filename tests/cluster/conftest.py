import uuid

import pytest

from tests.cluster.containerd import Containerd
from tests.cluster.npu_node import USER_AGENT, VENDORS_RULES, NpuNode
from tests.cluster.splitting import NpuSmi, VendorsTool
from tests.testbed.waiting import assert_becomes


@pytest.fixture(scope="module")
def plugin_rules():
    return VENDORS_RULES


@pytest.fixture(scope="module")
def plugin_token(cluster, plugin_rules):
    return cluster.service_account(f"device-plugin-{uuid.uuid4()}", plugin_rules)


@pytest.fixture
def npus(cluster, plugin_rules, plugin_token):
    audit = cluster.audit()
    with NpuNode(cluster, plugin_token) as node:
        yield node
    asked = {(seen.verb, seen.resource) for seen in audit.requests(USER_AGENT)}
    granted = {(verb, resource) for resource, verbs in plugin_rules.items() for verb in verbs}
    # The plugin tries to watch its Node, and polls it if it may not.
    assert asked - granted <= {("list", "nodes")}


@pytest.fixture
def smi(npus):
    # With no plugin to ask, npu-smi takes a pod for gone only once the kubelet has removed its directory.
    assert_becomes(lambda: list(npus.node.path("/var/lib/kubelet/pods").iterdir()), [])
    return NpuSmi(npus)


@pytest.fixture
def vendors_tool(npus):
    return VendorsTool(npus)


@pytest.fixture
def containerd(cluster):
    with Containerd(cluster) as engine:
        yield engine


@pytest.fixture(scope="module")
def hook_installed(cluster):
    with Containerd(cluster) as engine:
        engine.hook("install")
        yield
