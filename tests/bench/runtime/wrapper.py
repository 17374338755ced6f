"""What `npukube-runtime` adds to create and start. runc varies by more, so `true` stands in for it."""

import json
import sys
from pathlib import Path

from tests.bench.rows import Row, benchmark
from tests.runtime.hooked_node import HookedNode
from tests.testbed.cluster import Cluster

PAIRS = 200


@benchmark(
    Row(
        "hook-npus",
        "Added to a container's start by the hook, with NPUs",
        "ms",
        "32-49 ms",
        25,
        ratio=1.5,
        recorded=32,
    ),
    Row("hook-plain", "The same, without NPUs", "ms", "not measured", target=3),
)
async def wrapper(setting):
    with Cluster(nodes=1) as cluster:
        host = HookedNode(cluster.nodes[0], setting.profile)
        bundles = [host.bundle(["true"], *env) for env in (["ASCEND_VISIBLE_DEVICES=0,1"], [])]
        tools = host.node.scratch()
        (tools / "runc").symlink_to("/bin/true")
        env = {"PYTHONPATH": Path(__file__).parents[3], "PATH": f"{tools}:/usr/bin:/bin"}
        timer = [sys.executable, "-m", "tests.bench.runtime.start_timer", PAIRS, host.front]
        return [json.loads(host.node.run(*timer, bundle, env=env).stdout) for bundle in bundles]
