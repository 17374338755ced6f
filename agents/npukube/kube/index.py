"""A watch cache's objects, grouped."""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Object

T = TypeVar("T", bound=Object)
G = TypeVar("G", bound=Hashable)


class Index(Generic[T, G]):
    """Make it before the informer runs. `changed` is told of each group that gains, loses or changes one."""

    def __init__(
        self, informer: Informer[T], group_of: Callable[[T], G | None], changed: Callable[[G], object]
    ) -> None:
        self._group_of = group_of
        self._changed = changed
        self._groups: dict[G, dict[Key, T]] = {}
        informer.handlers.append(self._update)

    def __getitem__(self, group: G) -> Mapping[Key, T]:
        """A live view: copy it before any await."""
        return self._groups.get(group, {})

    def _update(self, before: T | None, after: T | None) -> None:
        if before and (group := self._group_of(before)) is not None:
            del self._groups[group][before.key]
            if not self._groups[group]:
                del self._groups[group]
            self._changed(group)
        if after and (group := self._group_of(after)) is not None:
            self._groups.setdefault(group, {})[after.key] = after
            self._changed(group)
