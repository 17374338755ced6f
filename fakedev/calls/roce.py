"""A chip's network port."""

from ipaddress import ip_address

from fakedev import network
from fakedev.calls.answers import Out, require
from fakedev.errors import RefusedError
from fakedev.state import Chip, NodeState
from npukube.driver import abi
from npukube.driver.abi import Code


def get_device_ip(node: NodeState, chip: Chip, port_type: int, port: int, ip: Out, mask: Out) -> None:
    address = _configured(node, chip, port_type, port, ip.contents.ip_type)
    ip[0], mask[0] = _pack(address), _pack(network.netmask(address))


def get_device_gateway(node: NodeState, chip: Chip, port_type: int, port: int, out: Out) -> None:
    out[0] = _pack(network.gateway(_configured(node, chip, port_type, port, out.contents.ip_type)))


def get_device_network_health(node: NodeState, chip: Chip, out: Out) -> None:
    require(node.profile_of(chip).family.has_roce_port, Code.NOT_SUPPORTED)
    out[0] = chip.network_health


def _configured(node: NodeState, chip: Chip, port_type: int, port: int, ip_type: int) -> network.Ip:
    require(node.profile_of(chip).family.has_roce_port and port_type == abi.ROCE_PORT, Code.NOT_SUPPORTED)
    require(port == 0, Code.BAD_PARAMETER)
    address = ip_address(chip.ip) if chip.ip else None
    if address is None or (address.version == 6) != (ip_type == abi.IPV6):
        raise RefusedError(Code.NO_SUCH_CONFIGURATION)
    return address


def _pack(address: network.Ip) -> abi.IpAddr:
    return abi.IpAddr(tuple(address.packed), abi.IPV6 if address.version == 6 else abi.IPV4)
