"""Which tests share a pytest-xdist worker, and which start first."""

from pathlib import Path

import pytest

_TESTS = Path(__file__).parent
# Directories that need the test bed, slowest first. The quick tests come last and fill the gaps.
_SLOWEST_FIRST = (
    "chart",
    "campaign",
    "cluster",
    "peer",
    "health",
    "scheduler",
    "tables",
    "operator",
    "admin",
    "noded",
    "clusterd",
)
# Too long for one worker. Their files share only session fixtures, which a worker starts once.
_SPLIT_BY_FILE = ("cluster", "health")


def distribute(items: list[pytest.Item]) -> None:
    """A directory stays on one worker, so that the clusters and daemons that it shares start once."""
    ranks = {directory: rank for rank, directory in enumerate(_SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get(_directory_of(item), len(ranks)))
    for item in items:
        directory = _directory_of(item)
        group = f"{directory}.{item.path.stem}" if directory in _SPLIT_BY_FILE else directory
        item.add_marker(pytest.mark.xdist_group(group))


def _directory_of(item: pytest.Item) -> str:
    return item.path.relative_to(_TESTS).parts[0]
