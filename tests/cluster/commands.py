"""An administrator's commands, run in this process to spare each the start of Python."""

import importlib
import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def succeeded(self) -> str:
        assert (self.status, self.err) == (0, "")
        return self.out


def run_command(kubeconfig, command, *arguments) -> Outcome:
    main = importlib.import_module(f"npukube.cli.{command}").main
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            status = main([f"--kubeconfig={kubeconfig}", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())
