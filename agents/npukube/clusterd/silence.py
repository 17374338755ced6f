"""Which reporters have died: those whose object we have not seen change, by our own clock alone."""

from collections.abc import Mapping
from typing import NamedTuple


class _Sign(NamedTuple):
    version: str
    seen_at: float
    patience: float


class Silence:
    """Of one kind of reporter, by node."""

    def __init__(self, known_dead: Mapping[str, str]) -> None:
        """A reporter that the last leader found dead is still so, if its object has that same version."""
        self._signs: dict[str, _Sign] = {}
        self.dead = dict(known_dead)
        # If most are late, the fault is hardly theirs: a rollout, a lost role or the network.
        self.is_widespread = False

    def hear(self, node: str, version: str | None, patience: float, now: float) -> None:
        """No version means that the node has no such reporter."""
        if self.dead.get(node) != version:
            self.dead.pop(node, None)
        if version is None:
            self._signs.pop(node, None)
        elif node not in self._signs or self._signs[node].version != version:
            self._signs[node] = _Sign(version, now, patience)

    def suspects(self, now: float) -> list[str]:
        """Those that have used up half of our patience."""
        late = (node for node, sign in self._signs.items() if now > sign.seen_at + sign.patience / 2)
        return [node for node in late if node not in self.dead]

    def excuse(self, now: float) -> None:
        """They may have been unable to write, or we to hear."""
        self._signs = {node: sign._replace(seen_at=now) for node, sign in self._signs.items()}

    def judge(self, now: float) -> set[str]:
        """Returns the nodes to be shown anew."""
        suspects, was_widespread = self.suspects(now), self.is_widespread
        self.is_widespread = 2 * (len(suspects) + len(self.dead)) > len(self._signs)
        signs = ((node, self._signs[node]) for node in suspects)
        died = {node: sign.version for node, sign in signs if now > sign.seen_at + sign.patience}
        self.dead |= died
        return set(died if self.is_widespread == was_widespread else self.dead)
