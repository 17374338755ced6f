"""Every command that runs on a node, from its start to its exit, and the start of the node's daemons."""

import asyncio
from collections import defaultdict

from tests.bench.deviceplugin.rig import new_rig
from tests.bench.deviceplugin.sandbox import NodeStage
from tests.bench.rows import Row, benchmark
from tests.bench.timing import time_of
from tests.bench.watch import watching
from tests.cluster.npu_node import PROGRAMS
from tests.cluster.splitting import address_arguments
from tests.noded.rig import LEASES
from tests.operator.rig import make_namespace

RUNS = 3
# The profile, a template if its chips can be split, and the vNPUs on each chip.
SIZES = {
    "1 chip": ("310b", None, 0),
    "16 chips": ("a3", "vir06_1c_16g", 0),
    "112 vNPUs": ("910a", "vir02", 14),
}
# In an order in which each round leaves the node as it was.
COMMANDS = {
    "smi-version": "npu-smi -v",
    "smi-info": "npu-smi info",
    "smi-cards": "npu-smi info -l",
    "smi-ids": "npu-smi info -m",
    **{f"smi-{kind}": f"npu-smi info -t {kind} -i CARD" for kind in ("board", "health", "power")},
    **{
        f"smi-{kind}": f"npu-smi info -t {kind}"
        for kind in ("topo", "template-info", "vnpu-mode", "vnpu-cfg-recover")
    },
    "smi-info-vnpu": "npu-smi info -t info-vnpu -i CARD -c CHIP",
    "smi-create": "npu-smi set -t create-vnpu -i CARD -c CHIP -f TEMPLATE",
    "smi-destroy": "npu-smi set -t destroy-vnpu -i CARD -c CHIP -v VNPU",
    "smi-set-mode": "npu-smi set -t vnpu-mode -d 0",
    "smi-set-recover": "npu-smi set -t vnpu-cfg-recover -d 1",
    "smi-link": "npu-smi link DIR",
    "version": "npukube --version",
    "inspect": "npukube inspect ID",
    "cdi": "npukube cdi generate --output DIR",
    "ranktable-generate": "npukube ranktable generate --server-id 192.0.2.1 -o FILE CHIPS",
    "ranktable-check": "npukube ranktable check FILE",
    "doctor": "npukube doctor --local",
    "shadow": "npukube shadow --wait 0 -volcanoType=true",
    "cordon": "npukube cordon NODE ID --reason fan",
    "uncordon": "npukube uncordon NODE ID",
    "hook-install": "npukube hook install",
    "hook-status": "npukube hook status",
    "hook-uninstall": "npukube hook uninstall --purge",
    "demo": "npukube demo",
}
_ONLY_ON_SERVERS = {"smi-topo", "ranktable-generate", "ranktable-check"}
_ONLY_IF_WHOLE = {"smi-set-mode", "ranktable-generate", "ranktable-check"}
_ONLY_IF_SPLITTABLE = {name for name, line in COMMANDS.items() if "vnpu" in line or "template" in line}
# Their status is 1 when they have a finding, and this shows that they got that far.
_VERDICTS = {"doctor": "driver", "shadow": "Differences:", "hook-status": "containers through the hook"}
# No size changes their work.
_ONLY_ONCE = {"smi-version", "smi-link", "version", "hook-install", "hook-status", "hook-uninstall", "demo"}


@benchmark(
    Row("cli-plugin-start", "`npukube device-plugin`, to its first ConfigMap", "ms"),
    Row("cli-noded-start", "`npukube noded`, to its Lease", "ms"),
    *(Row(f"cli-{name}", f"`{line}`", "ms") for name, line in COMMANDS.items()),
    stage=NodeStage,
    sizes=tuple(SIZES),
)
async def commands(setting):
    profile, template, slices = SIZES[setting.variant.size]
    skipped = (_ONLY_ONCE if template else _ONLY_ON_SERVERS | _ONLY_IF_SPLITTABLE) | (
        _ONLY_IF_WHOLE if slices else set()
    )
    samples = defaultdict(list)
    async with new_rig(setting._replace(variant=setting.variant._replace(profile=profile))) as rig:
        for chip in rig.chips * slices:
            rig.fake.create_vnpu(chip, template)
        for run in range(RUNS):
            async with rig.plugin("-volcanoType=true"):
                samples["plugin"].append(await time_of(rig.until_published()) - rig.started)
                if slices:  # Makes room for the one that is timed.
                    rig.fake.destroy_vnpu(rig.chips[0], rig.fake.vnpus(rig.chips[0])[-1].id)
                for name in COMMANDS:
                    if name not in skipped and not (name == "demo" and run):
                        samples[name].append(await _time_command(setting, rig, name, template))
                if slices:
                    rig.fake.create_vnpu(rig.chips[0], template)
            await rig.delete_config_map()
            samples["noded"].append(await _time_noded(setting, rig))
    return [samples[name] for name in ("plugin", "noded", *COMMANDS)]


async def _time_command(setting, rig, name, template) -> float:
    chip, log = rig.chips[0], rig.config_dir / f"{name}.log"
    _, card, _, device = address_arguments(rig.fake, chip)
    values = {
        "npu-smi": PROGRAMS / "npukube-smi",
        "npukube": PROGRAMS / "npukube",
        "CARD": card,
        "CHIP": device,
        "TEMPLATE": template,
        "VNPU": max((each.id for each in rig.fake.vnpus(chip)), default=None),
        "ID": rig.chips[-1],
        "CHIPS": ",".join(map(str, rig.chips)),
        "NODE": rig.name,
        "DIR": setting.stage.node.scratch(),
        "FILE": rig.config_dir / "hccl.json",
    }
    command = [values.get(word, word) for word in COMMANDS[name].split()]
    environ = {"NODE_NAME": rig.name, "KUBECONFIG": setting.cluster.directory / "kubeconfig.internal"}
    log.write_text("")
    async with rig.sandbox.running(command, environ, log) as process:
        ended = asyncio.ensure_future(process.wait())
        took = await time_of(ended) - process.at
    output = log.read_text()
    has_verdict = name in _VERDICTS and _VERDICTS[name] in output and "Traceback" not in output
    assert ended.result() == 0 or has_verdict, f"{command} failed:\n{output}"
    return took


async def _time_noded(setting, rig) -> float:
    make_namespace(rig.api, "mindx-dl")
    lease = f"npukube-noded-{rig.name}"
    environ = {
        "NODE_NAME": rig.name,
        "KUBECONFIG": setting.cluster.directory / "kubeconfig.internal",
        "NPUKUBE_FAKE": rig.fake.directory,  # For the BMC.
    }
    command = PROGRAMS / "npukube", "noded", "--enable-healthz=false"
    async with (
        watching(setting.cluster, LEASES) as leases,
        rig.sandbox.running(command, environ, rig.log) as process,
    ):
        took = await time_of(leases.until(lease, bool)) - process.at
    rig.api.delete(f"{LEASES}/{lease}")
    return took
