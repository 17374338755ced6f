"""A cache of objects that a watch keeps current."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Generic, NoReturn, TypeVar

import msgspec
import structlog

from npukube.domain.pacing import backoff, jittered
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.objects import Key, Object, Pod
from npukube.kube.paths import collection_path, object_path

T = TypeVar("T", bound=Object)

WATCH_SECONDS = 900
UNWATCHED_POLL_SECONDS = 300
POLLS_BETWEEN_TRIES = 6
ABSENT_KIND_POLL_SECONDS = 15
LONGEST_RETRY_AFTER = 60
PAGE = 500

log = structlog.get_logger()


class _Position(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct):
    metadata: _Position
    items: tuple[msgspec.Raw, ...] = ()


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Failure(msgspec.Struct):
    code: int = 0
    message: str = ""


class Informer(Generic[T]):
    """`report` is told what is wrong, or None, after each attempt to reach the API server.

    Only objects that `keep` accepts are cached. A kind that `may_be_absent`, such as one of Volcano's,
    counts as empty until it is installed. `labels` is a selector whose terms are `name` or `name=value`.
    """

    def __init__(
        self,
        api: Api,
        kind: type[T],
        plural: str,
        report: Callable[[str | None], None],
        *,
        only: Key | None = None,
        node: str = "",
        namespace: str = "",
        labels: str = "",
        keep: Callable[[T], object] = lambda _: True,
        may_be_absent: bool = False,
    ) -> None:
        self._api = api
        self._kind = kind
        self._node = node
        self._plural = plural
        self._report = report
        self._only = only
        self._labels = labels
        self._keep = keep
        self._may_be_absent = may_be_absent
        self._path = collection_path(plural, only.namespace if only else namespace)
        fields = f"metadata.name={only.name}" if only else node and f"spec.nodeName={node}"
        selectors = {"fieldSelector": fields, "labelSelector": labels}
        self._query = {name: selector for name, selector in selectors.items() if selector}
        self._objects: dict[Key, T] = {}
        self._version = 0
        self.listeners: set[Callable[[], None]] = set()
        # Each is called with an object before and after a change. None means that it is not there.
        self.handlers: list[Callable[[T | None, T | None], None]] = []
        self.synced = False
        self.is_served = False
        self.tried = asyncio.Event()

    @property
    def objects(self) -> Mapping[Key, T]:
        return self._objects

    @property
    def object(self) -> T | None:
        """For an informer of one object."""
        return self._objects.get(self._only) if self._only else None

    async def run(self) -> NoReturn:
        delays = backoff(0.1, 5)
        must_list = True
        while True:
            try:
                if must_list:
                    await self.load()
                    must_list = not self.is_served
                if must_list:
                    await asyncio.sleep(jittered(ABSENT_KIND_POLL_SECONDS))
                elif await self._watch():
                    delays = backoff(0.1, 5)
            except ApiError as error:
                # Not resuming also covers a restored etcd, whose versions have gone back.
                must_list = True
                if error.status == HTTPStatus.FORBIDDEN and self._only and await self._poll(self._only):
                    await self._keep_polling(self._only)
                elif error.status != HTTPStatus.GONE:
                    self._report(str(error))
                    self.tried.set()
                await asyncio.sleep(min(error.retry_after or 0, LONGEST_RETRY_AFTER))
            await asyncio.sleep(next(delays))

    async def load(self) -> None:
        """Read everything once. Raises ApiError."""
        try:
            await self._list()
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND or not self._may_be_absent:
                raise
            self.is_served = False
            self._replace({})

    async def refresh(self, key: Key) -> None:
        """Read one object now, for a decision that cannot wait for the watch."""
        before = self._objects.get(key)
        try:
            self.absorb(await self._api.request("GET", object_path(self._plural, key)))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            if before and self._objects.get(key) is before:
                self._apply(before, deleted=True)

    def absorb(self, answer: bytes) -> None:
        """Take in the answer to a read or write, unless the watch has already gone past it."""
        item = decode(answer, self._kind)
        if _version(item) > self._version:
            # A pod of that name on another node means that ours is gone, and the watch would never drop it.
            is_elsewhere = isinstance(item, Pod) and self._node not in ("", item.spec.node_name)
            self._apply(item, deleted=is_elsewhere or not _has_labels(item, self._labels))

    async def _list(self) -> None:
        # Version 0 is served from the API server's cache, which spares etcd when many nodes start at
        # once. But it comes in one piece, and may be old: no controller may act on that.
        is_of_a_node = self._only or self._node
        page = {"resourceVersion": "0"} if is_of_a_node and not self.synced else {"limit": str(PAGE)}
        found: dict[Key, T] = {}
        at_start = dict(self._objects)
        while page:
            listed = decode(await self._api.request("GET", self._path, query=self._query | page), _List)
            items = map(self._read, listed.items)
            found |= {item.key: item for item in items if item and self._keep(item)}
            page = {"limit": str(PAGE), "continue": more} if (more := listed.metadata.next_page) else {}
        self._version = int(listed.metadata.resource_version or 0)
        self.is_served = True
        # Every page is as old as the first, and what has been absorbed since may be newer.
        absorbed = (item for key, item in self._objects.items() if item is not at_start.get(key))
        found |= {item.key: item for item in absorbed if _version(item) > self._version}
        self._replace(found)

    def _replace(self, found: dict[Key, T]) -> None:
        before, self._objects = self._objects, found
        for key in before | found:
            if before.get(key) != found.get(key):
                self._hand_on(before.get(key), found.get(key))
        self._mark_synced()

    async def _watch(self) -> bool:
        """Whether anything came before the server ended the watch."""
        query = {
            **self._query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self._version),
            "timeoutSeconds": str(int(jittered(WATCH_SECONDS))),
        }
        received = False
        async with contextlib.aclosing(self._api.stream(self._path, query)) as lines:
            async for line in lines:
                self._handle(line)
                received = True
        return received

    def _handle(self, line: bytes) -> None:
        event = decode(line, _Event)
        if event.type == "ERROR":
            failure = decode(event.object, _Failure)
            raise ApiError(f"the watch of {self._plural} failed: {failure.message}", failure.code)
        if event.type == "BOOKMARK":
            self._version = _version(decode(event.object, Object))
            return
        if item := self._read(event.object):
            self._version = _version(item)
            self._apply(item, deleted=event.type == "DELETED")
            return
        unreadable = decode(event.object, Object)
        self._version = _version(unreadable)
        if (cached := self._objects.get(unreadable.key)) and _version(cached) <= self._version:
            self._apply(cached, deleted=True)

    def _read(self, raw: msgspec.Raw) -> T | None:
        """An object that is not of the expected shape counts as absent, and does not end the watch of all."""
        try:
            return decode(raw, self._kind)
        except ApiError as error:
            key = decode(raw, Object).key
            log.warning("ignoring an object", kind=self._plural, key=str(key), problem=str(error))
            return None

    async def _poll(self, key: Key) -> bool:
        """The vendor's role may get its Node but not watch it."""
        try:
            await self.refresh(key)
        except ApiError:
            return False
        self._mark_synced()
        return True

    async def _keep_polling(self, key: Key) -> None:
        """Until it fails, or it is time to see whether the role has been widened."""
        for _ in range(POLLS_BETWEEN_TRIES):
            await asyncio.sleep(jittered(UNWATCHED_POLL_SECONDS))
            if not await self._poll(key):
                return

    def _apply(self, item: T, deleted: bool) -> None:
        cached = self._objects.get(item.key)
        if cached and _version(cached) > _version(item):
            return
        current = item if not deleted and self._keep(item) else None
        if current == cached:
            return
        if current:
            self._objects[item.key] = current
        else:
            del self._objects[item.key]
        self._hand_on(cached, current)
        self._notify()

    def _hand_on(self, before: T | None, after: T | None) -> None:
        for handler in self.handlers:
            try:
                handler(before, after)
            except Exception:  # One odd object must not take the daemon down at every start.
                log.exception(
                    "cannot handle a change", of=str([each.key for each in (before, after) if each])
                )

    def _mark_synced(self) -> None:
        self.synced = True
        self.tried.set()
        self._report(None)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def _has_labels(item: Object, selector: str) -> bool:
    """The watch says nothing of an object without them, so a cached copy would never change."""
    labels, terms = item.metadata.labels, (term.partition("=") for term in selector.split(",") if term)
    return all(labels.get(name) == value if equals else name in labels for name, equals, value in terms)


def selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())


def _version(item: Object) -> int:
    return int(item.metadata.resource_version or 0)
