"""`npukube demo`."""

import argparse
import asyncio
import tempfile
from functools import partial
from pathlib import Path

from fakedev.node import FakeNode
from npukube.cli.ending import finish
from npukube.demo.story import tell

# A Unix socket's path has at most 107 bytes, and the plugin's needs 60 of them.
LONGEST_TMPDIR = 30


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser(
        prog="npukube demo",
        description="Run the device plugin on a fake node. Needs no root, cluster or NPU.",
    ).parse_args(arguments)
    return finish("npukube demo", _play)


def _play() -> int:
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= LONGEST_TMPDIR else "/tmp"
    with tempfile.TemporaryDirectory(prefix="npu", dir=parent) as scratch:
        fake_dir = Path(scratch, "node")
        hardware = FakeNode.create(fake_dir, "910a")
        asyncio.run(tell(Path(scratch), fake_dir, hardware, partial(print, flush=True)))
    return 0
