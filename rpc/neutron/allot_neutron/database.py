"""Reads Neutron's tables, within the context's transaction or else in a new one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import netaddr
import sqlalchemy
from neutron_lib import constants
from neutron_lib.db import api as db_api


@dataclass(frozen=True)
class Layout:
    """A subnet as Neutron has it."""

    id: str
    project_id: str
    network_id: str
    cidr: netaddr.IPNetwork
    gateway: netaddr.IPAddress | None
    pools: list[netaddr.IPRange]

    @property
    def provisional(self) -> bool:
        """Whether its CIDR only stands in for one that IPv6 prefix delegation will bring."""
        return str(self.cidr) == constants.PROVISIONAL_IPV6_PD_PREFIX


@dataclass(frozen=True)
class Port:
    """What holds an address in Neutron."""

    id: str
    device_owner: str

    @property
    def floating(self) -> bool:
        return self.device_owner == constants.DEVICE_OWNER_FLOATINGIP


def _rows(context: Any, query: str, **values: str) -> list[Any]:
    with db_api.CONTEXT_READER.using(context) as session:
        return list(session.execute(sqlalchemy.text(query), values))


def subnet_ids(context: Any) -> set[str]:
    return {row.id for row in _rows(context, "SELECT id FROM subnets")}


def layout(context: Any, subnet_id: str) -> Layout | None:
    rows = _rows(
        context,
        """SELECT s.project_id, s.network_id, s.cidr, s.gateway_ip, p.first_ip, p.last_ip
           FROM subnets s LEFT JOIN ipallocationpools p ON p.subnet_id = s.id WHERE s.id = :subnet""",
        subnet=subnet_id,
    )
    if not rows:
        return None
    subnet = rows[0]
    return Layout(
        id=subnet_id,
        project_id=subnet.project_id or "",
        network_id=subnet.network_id,
        cidr=netaddr.IPNetwork(subnet.cidr),
        gateway=netaddr.IPAddress(subnet.gateway_ip) if subnet.gateway_ip else None,
        pools=sorted(netaddr.IPRange(row.first_ip, row.last_ip) for row in rows if row.first_ip),
    )


_HOLDERS = """SELECT a.ip_address, p.id, p.device_owner
              FROM ipallocations a JOIN ports p ON p.id = a.port_id WHERE a.subnet_id = :subnet"""


def ports(context: Any, subnet_id: str) -> dict[netaddr.IPAddress, Port]:
    """Return the port of each address in a subnet."""
    rows = _rows(context, _HOLDERS, subnet=subnet_id)
    return {netaddr.IPAddress(row.ip_address): Port(row.id, row.device_owner) for row in rows}


def has_address(context: Any, subnet_id: str, port: Port, address: netaddr.IPAddress) -> bool:
    rows = _rows(context, _HOLDERS + " AND a.port_id = :port", subnet=subnet_id, port=port.id)
    return any(netaddr.IPAddress(row.ip_address) == address for row in rows)
