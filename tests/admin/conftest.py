import importlib
import json
from typing import NamedTuple

import pytest
import structlog

from tests.admin.scene import Scene


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Commands:
    """Runs them in this process, which spares each the start of Python."""

    def __init__(self, kubeconfig, namespace, capsys):
        self._flags, self._capsys = [f"--kubeconfig={kubeconfig}", f"-n={namespace}"], capsys

    def run(self, command, *words):
        self._capsys.readouterr()
        try:
            status = importlib.import_module(f"npukube.cli.{command}").main([*self._flags, *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *self._capsys.readouterr())

    def text(self, *words):
        status, out, err = self.run(*words)
        assert (status, err) == (0, "")
        return out

    def json(self, *words):
        return json.loads(self.text(*words, "-o", "json"))


@pytest.fixture
def scene(simulation):
    staged = Scene(simulation.cluster.api)
    yield staged
    staged.clear()


@pytest.fixture
def commands(simulation, scene, capsys):
    logging = structlog.get_config()
    yield Commands(simulation.cluster.kubeconfig, scene.namespace, capsys)
    structlog.configure(**logging)
