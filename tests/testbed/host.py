"""Running programs inside one of the test bed's sets of namespaces."""

import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.testbed.waiting import DEADLINE, wait_for


class Host:
    """A node, or the machine that the control plane runs on."""

    def __init__(self, directory: Path):
        self.directory = directory

    def run(self, *command, env=None, check=True, timeout=DEADLINE) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(self._argv(command, env), capture_output=True, text=True, timeout=timeout)
        if check and result.returncode:
            raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def spawn(self, *command, env=None) -> "Process":
        prefix = f"{Path(command[0]).name}-"
        with tempfile.NamedTemporaryFile(
            dir=self.directory, prefix=prefix, suffix=".log", delete=False
        ) as log:
            argv = self._argv(command, env)
            nsenter = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return Process(nsenter, Path(log.name))

    def http_get(self, port: int, path: str) -> tuple[int, str] | None:
        """Status and body from a server on its loopback, or None if nothing answers."""
        request = f"printf 'GET {path} HTTP/1.0\\r\\n\\r\\n'"
        script = f"exec 3<>/dev/tcp/127.0.0.1/{port} && {request} >&3 && cat <&3"
        head, _, body = self.run("bash", "-c", script, check=False).stdout.partition("\n\n")
        return (int(head.split()[1]), body) if head else None

    def _argv(self, command, env):
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return [self.directory / "exec", *variables, *map(str, command)]


class Process:
    """A program started by Host.spawn. As a context manager it is killed on exit."""

    def __init__(self, nsenter: subprocess.Popen, log_path: Path):
        self._nsenter = nsenter
        self.log_path = log_path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def pid(self) -> int | None:
        """As this machine sees it; None once the program has ended."""
        wait_for(lambda: not self.is_running() or self._program(), "nsenter to start the program")
        return self._program()

    def is_running(self) -> bool:
        return self._nsenter.poll() is None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait(self) -> int:
        return self._nsenter.wait(DEADLINE)

    def stop(self, signum=signal.SIGTERM) -> int:
        """End the program, and return its exit status."""
        self._signal(signum)
        return self.wait()

    @contextmanager
    def frozen(self):
        self._signal(signal.SIGSTOP)
        # nsenter mirrors its child: it stops too, and wakes the child when it is woken itself.
        wait_for(lambda: psutil.Process(self._nsenter.pid).status() == psutil.STATUS_STOPPED, "it to freeze")
        try:
            yield
        finally:
            self._nsenter.send_signal(signal.SIGCONT)

    def _signal(self, signum):
        if pid := self.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).send_signal(signum)

    def _program(self) -> int | None:
        # nsenter forks to enter a PID namespace, and passes on no signal.
        with suppress(psutil.NoSuchProcess):
            if self.is_running() and (parent := psutil.Process(self._nsenter.pid)).name() == "nsenter":
                return next((child.pid for child in parent.children()), None)
        return None


class Service:
    """A daemon that the test bed's scripts restart whenever it exits."""

    def __init__(self, host: Host, name: str, is_ready):
        self._host, self._name, self._is_ready = host, name, is_ready
        self._pid_file = host.directory / f"{name}.pid"
        self._hold_file = host.directory / f"{name}.hold"

    def stop(self):
        self._hold_file.touch()
        self._signal("KILL")
        wait_for(lambda: not self._pid_file.exists(), f"{self._name} to exit")

    def start(self):
        self._hold_file.unlink(missing_ok=True)
        wait_for(self._is_ready, f"{self._name} to be ready")

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        self._signal("STOP")
        try:
            yield
        finally:
            self._signal("CONT")

    def _signal(self, name):
        self._host.run("sh", "-c", f"kill -{name} {int(self._pid_file.read_text())}")
