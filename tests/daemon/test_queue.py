import asyncio
import contextlib

from npukube.daemon.queue import WorkQueue
from npukube.kube.api import ApiError


@contextlib.asynccontextmanager
async def running(reconcile, *keys):
    queue = WorkQueue("test", reconcile)
    task = asyncio.create_task(queue.run(lambda: keys))
    try:
        async with asyncio.timeout(30):
            yield queue
    finally:
        task.cancel()
        await asyncio.wait([task])


async def test_keys_that_hang_or_fail_delay_no_other_and_are_retried():
    calls = asyncio.Queue()

    async def reconcile(key):
        calls.put_nowait(key)
        if key == "hangs":
            await asyncio.Future()
        if key != "works":
            raise ApiError("no", 500) if key == "unreachable" else KeyError(key)

    async with running(reconcile, "hangs", "unreachable", "has a bug", "works") as queue:
        seen = []
        while min(seen.count("unreachable"), seen.count("has a bug")) < 3:
            seen.append(await calls.get())
        assert (seen.count("works"), seen.count("hangs")) == (1, 1)
        assert queue.failing == {"unreachable", "has a bug"}


async def test_changes_during_a_pass_make_one_more_and_a_wish_to_be_called_again_is_kept():
    started, may_end, answers = asyncio.Queue(), asyncio.Event(), [None, 0.01, None]

    async def reconcile(key):
        started.put_nowait(key)
        await may_end.wait()
        return answers.pop(0)

    async with running(reconcile, "a") as queue:
        await started.get()
        for _ in range(100):
            queue.add("a")
        may_end.set()
        await started.get()
        await started.get()
        assert (queue.runs, answers) == (3, [])
