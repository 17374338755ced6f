"""What an administrator can choose."""

from pathlib import Path
from typing import Literal, NamedTuple

from npukube.host import leases
from npukube.host.files import below
from npukube.host.needs import Host
from npukube.wire import reservation


class Settings(NamedTuple):
    node_name: str
    plugin_dir: Path
    pod_resources_socket: Path
    host_root: Path
    injection: Literal["allocate", "cdi", "hook"]
    cdi_dir: Path
    extra_mounts: tuple[str, ...]
    scheduler_chooses: bool
    split_groups: bool
    hold_busy_chips: bool
    fault_config_dir: Path
    # The vendor's runtime is installed, so ASCEND_VISIBLE_DEVICES alone gives a container chips.
    variable_grants_chips: bool
    driver_timeout: float
    repair_period: float
    late_chip_wait: float

    @property
    def host(self) -> Host:
        return Host(str(self.host_root).rstrip("/"), self.extra_mounts)

    @property
    def leases_dir(self) -> Path:
        return Path(below(str(self.host_root), leases.DIRECTORY))

    @property
    def state_dir(self) -> Path:
        """The one host directory that the vendor's manifests let us write and that outlasts a reboot."""
        return self.plugin_dir / reservation.DIRECTORY
