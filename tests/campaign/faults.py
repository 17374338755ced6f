"""Each fault is a context: it stands inside the block, and has ended after it."""

import signal
from contextlib import contextmanager, suppress
from functools import partial

from tests.campaign.world import STATE_DIR
from tests.cluster.containerd import Containerd
from tests.cluster.npu_node import CRITICAL_FAULT, PLUGIN_DIR, PROGRAMS
from tests.cluster.splitting import address_arguments
from tests.testbed.api import ApiError


@contextmanager
def killed(name, world, random):
    daemon = random.choice([each for each in world.processes if each[0] == name])
    world.processes[daemon].stop(signal.SIGKILL)
    yield
    world.start(daemon)


def kubelet_down(world, random):
    return random.choice(world.nodes).kubelet.stopped()


def containerd_down(world, random):
    return Containerd(world.cluster, random.choice(world.nodes)).stopped()


def api_server_down(world, _):
    return world.cluster.api_server.stopped()


def api_server_frozen(world, _):
    return world.cluster.api_server.frozen()


@contextmanager
def watches_expired(world, random):
    world.order(epoch=random.random())
    yield


@contextmanager
def replies(status, world, _):
    world.order(status=status)
    yield
    world.order(status=0)


@contextmanager
def token_rotated(world, _):
    world.rotate_token()
    yield


@contextmanager
def driver_hung(world, random):
    fake = world.fakes[random.choice(world.nodes)]
    fake.hang(chip=random.choice([None, random.randrange(8)]))
    yield
    fake.resume()


@contextmanager
def chip_flapping(world, random):
    fake, chip = world.fakes[random.choice(world.nodes)], random.randrange(8)
    fake.raise_fault(chip, CRITICAL_FAULT)
    for _ in range(random.randint(0, 5)):
        fake.clear_fault(chip, CRITICAL_FAULT)
        fake.raise_fault(chip, CRITICAL_FAULT)
    yield
    fake.clear_fault(chip, CRITICAL_FAULT, event=random.random() < 0.7)


@contextmanager
def chip_split(world, random):
    """Refused if a pod has the chip."""
    node, chip = random.choice(world.nodes), random.randrange(8)
    smi = PROGRAMS / "npukube-smi", "set", *address_arguments(world.fakes[node], chip), "-t"
    node.run(*smi, "create-vnpu", "-f", "vir05_1c_16g", check=False)
    yield
    for vnpu in world.fakes[node].vnpus(chip):
        node.run(*smi, "destroy-vnpu", "-v", vnpu.id)


@contextmanager
def config_map_deleted(world, random):
    ours = ("mindx-dl-deviceinfo-", "cluster-info-", "rings-config-")
    found = (each["metadata"] for each in world.api.items("/api/v1/configmaps"))
    chosen = random.choice([each for each in found if each["name"].startswith(ours)])
    with suppress(ApiError):  # Its job may have gone.
        world.api.delete("/api/v1/namespaces/{namespace}/configmaps/{name}".format_map(chosen))
    yield


@contextmanager
def socket_deleted(world, random):
    sockets = sorted(random.choice(world.nodes).path(PLUGIN_DIR).glob("npukube*.sock"))
    random.choice(sockets).unlink(missing_ok=True)
    yield


@contextmanager
def disk_full(world, random):
    filler = random.choice(world.nodes).path(STATE_DIR / "filler")
    with suppress(OSError):
        filler.write_bytes(bytes(4 * 2**20))
    yield
    filler.unlink()


# With how often each comes, and for how many seconds it stands at most.
FAULTS = {
    **{
        f"kill -9 {name}": (partial(killed, name), weight, 1)
        for name, weight in {
            "device-plugin": 6,
            "scheduler": 4,
            "operator": 4,
            "clusterd": 2,
            "noded": 1,
        }.items()
    },
    "kubelet restart": (kubelet_down, 2, 1),
    "containerd restart": (containerd_down, 2, 1),
    "API server restart": (api_server_down, 0.5, 1),
    "API server frozen": (api_server_frozen, 2, 3),
    "expired watches": (watches_expired, 4, 0.5),
    "409 replies": (partial(replies, 409), 4, 1.5),
    "429 replies": (partial(replies, 429), 4, 1.5),
    "rotated token": (token_rotated, 3, 0),
    "hung driver": (driver_hung, 2, 5),
    "flapping chip": (chip_flapping, 6, 0.5),
    "vNPU change": (chip_split, 3, 0.5),
    "deleted ConfigMap": (config_map_deleted, 4, 0),
    "deleted socket": (socket_deleted, 3, 0),
    "full disk": (disk_full, 3, 1.5),
}
