"""Stands in for a training program: one rank for each chip, which greets every other rank over TCP.

With a framework's variables, the ranks meet at the address in them. Otherwise hccl.json alone says who is
where. With --stay the program keeps answering afterwards, as a Deployment's must.
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, NamedTuple

TABLE = Path(os.environ.get("RANK_TABLE_FILE", "/user/serverid/devindex/config/hccl.json"))
FIRST_PORT = 29600
PATIENCE = 300
# The meeting point's address and port, the pod's rank, its chips, and the job's chips.
FRAMEWORKS = (
    ("MASTER_ADDR", "MASTER_PORT", "RANK", "LOCAL_WORLD_SIZE", "WORLD_SIZE"),
    ("MS_SCHED_HOST", "MS_SCHED_PORT", "MS_NODE_RANK", "MS_LOCAL_WORKER", "MS_WORKER_NUM"),
    ("CM_CHIEF_IP", "CM_CHIEF_PORT", "CM_RANK", "CM_LOCAL_WORKER", "CM_WORKER_SIZE"),
)

Address = tuple[str, int]


class Variables(NamedTuple):
    meeting_point: Address
    ranks: range
    size: int


class Entry(NamedTuple):
    rank: int
    chip: int
    pod_ip: str

    @property
    def address(self) -> Address:
        return self.pod_ip, FIRST_PORT + self.chip


def read_variables() -> Variables | None:
    for host, *numbers in FRAMEWORKS:
        if host in os.environ:
            port, pod_rank, chips, size = (int(os.environ[name]) for name in numbers)
            return Variables((os.environ[host], port), range(pod_rank * chips, (pod_rank + 1) * chips), size)
    return None


def read_table() -> list[Entry]:
    return sorted(
        Entry(int(device["rank_id"]), int(device["device_id"]), server["container_ip"])
        for server in json.loads(TABLE.read_text())["server_list"]
        for device in server["device"]
    )


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: {found}, but the table says {wanted}")


async def ask(address: Address, question: object) -> Any:
    """The other side may not have started yet, and a Service leads nowhere until its pod is ready."""
    while True:
        try:
            reader, writer = await asyncio.wait_for(asyncio.open_connection(*address), 2)
            writer.write(json.dumps(question).encode() + b"\n")
            answer = await reader.readline()
            writer.close()
            return json.loads(answer)
        except (OSError, ValueError):
            await asyncio.sleep(0.2)


async def answer(writer: asyncio.StreamWriter, message: object) -> None:
    writer.write(json.dumps(message).encode() + b"\n")
    writer.close()
    await writer.wait_closed()


async def host_meeting(port: int, size: int) -> None:
    """Once every rank has said where it listens, tells each where all are."""
    guests: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    server = await asyncio.start_server(lambda *streams: guests.put_nowait(streams), port=port)
    addresses, writers = {}, {}
    while len(addresses) < size:
        reader, writer = await guests.get()
        rank, address = json.loads(await reader.readline())
        addresses[rank], writers[rank] = address, writer
    for writer in writers.values():
        await answer(writer, [addresses[rank] for rank in range(size)])
    server.close()
    print(f"{size} ranks met here", flush=True)


async def run_rank(me: Entry, table: list[Entry], variables: Variables | None) -> None:
    callers: asyncio.Queue[int] = asyncio.Queue()

    async def on_greeting(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller = json.loads(await reader.readline())
        await answer(writer, me.rank)
        callers.put_nowait(caller)

    await asyncio.start_server(on_greeting, *me.address)
    if variables:
        addresses = [tuple(each) for each in await ask(variables.meeting_point, [me.rank, me.address])]
        expect("the ranks that met", addresses, [entry.address for entry in table])
    others = [entry for entry in table if entry != me]
    heard = [await ask(other.address, me.rank) for other in others]
    expect("the ranks that answered", heard, [other.rank for other in others])
    way = "{}:{}".format(*variables.meeting_point) if variables else TABLE.name
    print(f"rank {me.rank} on /dev/davinci{me.chip} heard from {heard} through {way}", flush=True)
    # Nobody leaves while another still has to call.
    awaited = set(heard)
    while awaited and "--stay" not in sys.argv:
        awaited.discard(await callers.get())


async def run_pod() -> None:
    if os.environ.get("MS_ROLE") == "MS_SCHED":
        await host_meeting(int(os.environ["MS_SCHED_PORT"]), int(os.environ["MS_WORKER_NUM"]))
        return
    variables, table = read_variables(), read_table()
    mine = [entry for entry in table if entry.pod_ip == os.environ["POD_IP"]]
    devices = [path for path in Path("/dev").glob("davinci[0-9]*") if path.is_char_device()]
    chips = sorted(int(path.name.removeprefix("davinci")) for path in devices)
    expect("this container's chips", chips, sorted(entry.chip for entry in mine))
    work = []
    if variables:
        expect("this pod's ranks", list(variables.ranks), [entry.rank for entry in mine])
        expect("the job's size", variables.size, len(table))
        if 0 in variables.ranks and "MS_ROLE" not in os.environ:
            work.append(host_meeting(variables.meeting_point[1], variables.size))
    await asyncio.gather(*work, *(run_rank(entry, table, variables) for entry in mine))


async def main() -> None:
    try:
        await asyncio.wait_for(run_pod(), PATIENCE)
    except TimeoutError:
        sys.exit(f"the other ranks did not all answer within {PATIENCE} s")
    if "--stay" in sys.argv:
        await asyncio.Future()


if __name__ == "__main__":
    # A container's first process ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
    asyncio.run(main())
