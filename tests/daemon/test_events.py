import asyncio
import contextlib

from npukube.daemon.events import Notice, Recorder, Subject
from npukube.kube.api import ApiError
from npukube.kube.objects import Key


class Events:
    def __init__(self):
        self.raised = asyncio.Queue()

    async def request(self, method, path, body):
        if "/broken/" in path:
            raise ApiError("a webhook is down", 500)
        self.raised.put_nowait(body["message"])


def notice(message, namespace="default"):
    return Notice(Subject("Pod", Key(namespace, "a"), "uid"), "Reason", message)


@contextlib.asynccontextmanager
async def running(recorder):
    task = asyncio.create_task(recorder.run())
    try:
        async with asyncio.timeout(30):
            yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def test_an_event_that_keeps_failing_holds_up_no_other():
    recorder = Recorder(api := Events(), "test")
    async with running(recorder):
        recorder.stand("topic", [notice("first", "broken"), notice("second")])
        assert await api.raised.get() == "second"


async def test_a_notice_is_raised_once_in_each_leadership():
    recorder = Recorder(api := Events(), "test")
    for _ in range(2):
        async with running(recorder):
            recorder.stand("topic", [notice("stands")])
            assert await api.raised.get() == "stands"
            recorder.stand("topic", [notice("stands"), notice("new")])
            assert await api.raised.get() == "new"
