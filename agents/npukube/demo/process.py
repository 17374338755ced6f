"""Runs the real plugin and npu-smi, as processes of their own, against an embedded kubelet."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from npukube.demo.kubelet import EmbeddedKubelet

# The plugin writes to whichever cluster it can reach, and the user's must stay untouched.
_CLUSTER_VARIABLES = ("KUBECONFIG", "KUBERNETES_SERVICE_HOST")


async def run_program(
    module: str, kubelet: EmbeddedKubelet, fake_dir: Path, *arguments: str
) -> tuple[int, str]:
    """The exit status and output of `npukube` (module main) or of our npu-smi (smi)."""
    environ = {"NPUKUBE_FAKE": str(fake_dir), "NPUKUBE_KUBELET_ROOT": str(kubelet.plugin_dir.parent)}
    script = f"from npukube.cli.{module} import main; raise SystemExit(main())"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", script, *arguments),
        env=os.environ | environ,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    return await process.wait(), output.decode()


@contextlib.asynccontextmanager
async def plugin_process(
    kubelet: EmbeddedKubelet, environ: Mapping[str, str], log: Path, flags: Sequence[str] = ()
) -> AsyncIterator[asyncio.subprocess.Process]:
    inherited = {name: value for name, value in os.environ.items() if name not in _CLUSTER_VARIABLES}
    with log.open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "npukube", "device-plugin", "--enable-healthz=false"),
            f"--plugin-dir={kubelet.plugin_dir}",
            f"--pod-resources-socket={kubelet.pod_resources_socket}",
            *flags,
            env=inherited | dict(environ),
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
