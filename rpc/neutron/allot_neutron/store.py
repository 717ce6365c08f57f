"""How Neutron's subnets and addresses are kept in allot.

Each subnet has a space of its own, named after its UUID. So any worker finds it by that UUID
alone, even once Neutron's row is gone; subnets overlap freely; and what a failed request left
behind never stands in the way of its retry, which has a new UUID.
"""

from __future__ import annotations

import calendar
import contextlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import netaddr

from allot_neutron.client import Client, Message, Refused
from allot_neutron.database import Layout, Port

# Its value is the deployment. Nothing without it is ever released or deleted.
_MARK = "neutron"
# When the driver last changed a subnet, in Unix seconds. allot itself keeps no such time.
_CHANGED = "neutron-changed"


@dataclass(frozen=True)
class Holding:
    """An address as allot had it at one revision."""

    subnet_id: str
    address: netaddr.IPAddress
    owner: str
    revision: str
    created: float
    ours: bool


@contextlib.contextmanager
def _unless(*reasons: str) -> Iterator[None]:
    """Leave the block quietly if a call is refused for one of these reasons."""
    try:
        yield
    except Refused as error:
        if error.reason not in reasons:
            raise


_ABSENT = ("SPACE_NOT_FOUND", "SUBNET_NOT_FOUND")


def _seconds(timestamp: str) -> float:
    return calendar.timegm(time.strptime(timestamp[:19], "%Y-%m-%dT%H:%M:%S"))


def _settings(layout: Layout) -> Message:
    return {
        "name": layout.id,
        "cidr": str(layout.cidr),
        "gateway": "none" if layout.gateway is None else str(layout.gateway),
        "ranges": [f"{pool[0]}-{pool[-1]}" for pool in layout.pools],
    }


def _address_set(ranges: list[str]) -> netaddr.IPSet:
    addresses = netaddr.IPSet()
    for item in ranges:
        addresses.add(netaddr.IPRange(*item.split("-")) if "-" in item else netaddr.IPNetwork(item))
    return addresses


def matches(subnet: Message, layout: Layout) -> bool:
    """Report whether allot's subnet has the CIDR, gateway and pools of Neutron's."""
    gateway = None if subnet["gateway"] in ("", "none") else netaddr.IPAddress(subnet["gateway"])
    return bool(
        netaddr.IPNetwork(subnet["cidr"]) == layout.cidr
        and gateway == layout.gateway
        and _address_set(subnet["ranges"]) == _address_set(_settings(layout)["ranges"])
    )


def changed_at(subnet: Message) -> float:
    """Return when the driver last updated a subnet, or 0."""
    stamp = subnet["labels"].get(_CHANGED, "")
    return int(stamp) if stamp.isdecimal() else 0


class Store:
    """One deployment's records."""

    def __init__(self, client: Client, deployment: str) -> None:
        self._client = client
        self._deployment = deployment
        self._mark = {_MARK: deployment}

    def now(self) -> float:
        return self._client.now()

    def subnet_ids(self) -> dict[str, float]:
        """Return the subnets that have a space, and when it was made."""
        prefix = self._space("")
        return {
            space["name"].removeprefix(prefix): _seconds(space["createTime"])
            for space in self._client.items("ListSpaces", "spaces", {"labels": self._mark})
            if space["name"].startswith(prefix)
        }

    def subnet(self, subnet_id: str) -> Message | None:
        with _unless(*_ABSENT):
            found: Message = self._read("GetSubnet", subnet_id, name=subnet_id)["subnet"]
            return found
        return None

    def create_subnet(self, layout: Layout) -> None:
        """Make whichever of a subnet and its space is missing."""
        labels = {**self._mark, "neutron-network": layout.network_id, "neutron-project": layout.project_id}
        with _unless("NAME_TAKEN"):
            self._client.write("CreateSpace", {"name": self._space(layout.id), "labels": labels})
        # Neutron lets a router have an IPv6 prefix's first address, gateway or not.
        subnet = {**_settings(layout), "labels": labels, "useFirstAndLast": layout.cidr.version == 6}
        with _unless("NAME_TAKEN"):
            self._write("CreateSubnet", layout.id, subnet=subnet)

    def update_subnet(self, old: Message, layout: Layout) -> Message:
        """Give a subnet, which must still be as old shows it, Neutron's layout."""
        labels = {**old["labels"], _CHANGED: str(int(self.now()))}
        return self._replace(old, {**_settings(layout), "labels": labels})

    def restore_subnet(self, new: Message, old: Message) -> None:
        """Undo update_subnet, unless the subnet has been changed again."""
        with _unless("REVISION_MISMATCH", *_ABSENT):
            self._replace(new, {key: old[key] for key in ("name", "cidr", "gateway", "ranges", "labels")})

    def _replace(self, old: Message, subnet: Message) -> Message:
        mask = "cidr,gateway,ranges,labels"
        reply = self._write(
            "UpdateSubnet", old["name"], subnet=subnet, updateMask=mask, ifRevision=old["revision"]
        )
        new: Message = reply["subnet"]
        return new

    def delete_subnet(self, subnet_id: str) -> None:
        """Remove a subnet and its space, with the addresses that Neutron still has there.

        Neutron drops those of DHCP ports and SLAAC without a word to its driver.
        """
        for holding in self.holdings(subnet_id):
            if holding.ours:
                self.release(holding)
        with _unless(*_ABSENT):
            self._write("DeleteSubnet", subnet_id, name=subnet_id)
        with _unless(*_ABSENT):
            self._client.write("DeleteSpace", {"name": self._space(subnet_id)})

    def holdings(self, subnet_id: str) -> list[Holding]:
        with _unless(*_ABSENT):
            found = self._client.items("ListAllocations", "allocations", {"space": self._space(subnet_id)})
            return [self._holding(subnet_id, allocation) for allocation in found]
        return []

    def lookup(self, subnet_id: str, address: netaddr.IPAddress) -> Holding | None:
        with _unless("ADDRESS_NOT_HELD", *_ABSENT):
            return self._holding(
                subnet_id, self._read("Lookup", subnet_id, address=str(address))["allocation"]
            )
        return None

    def allocate(self, subnet_id: str, port: Port, address: netaddr.IPAddress | None) -> Holding:
        """Give a port one more address: this one, or any."""
        request = {
            "subnet": subnet_id,
            "owner": port.id,
            # A port may ask for "any address" twice, and nothing tells the requests apart.
            "interface": uuid.uuid4().hex[:12],
            "address": "" if address is None else str(address),
            "floating": port.floating,
            "labels": self._mark,
        }
        with _unless("ADDRESS_IS_GATEWAY"):
            return self._holding(subnet_id, self._write("Allocate", subnet_id, **request)["allocations"][0])
        # Neutron lets any port ask for the gateway, since a machine may be the router. No other
        # port is marked as one, or the gateway could be moved to its address.
        reply = self._write("Allocate", subnet_id, **request, allowGateway=True)
        return self._holding(subnet_id, reply["allocations"][0])

    def release(self, holding: Holding) -> bool:
        """Free an address, and report whether it was still as holding shows it."""
        with _unless("REVISION_MISMATCH", "WRONG_HOLDER", *_ABSENT):
            reply = self._write(
                "Release",
                holding.subnet_id,
                owner=holding.owner,
                address=str(holding.address),
                ifRevision=holding.revision,
            )
            return bool(reply["released"])
        return False

    def _holding(self, subnet_id: str, allocation: Message) -> Holding:
        return Holding(
            subnet_id=subnet_id,
            address=netaddr.IPAddress(allocation["address"]),
            owner=allocation["owner"],
            revision=allocation["revision"],
            created=_seconds(allocation["createTime"]),
            ours=allocation["labels"].get(_MARK) == self._deployment,
        )

    def _space(self, subnet_id: str) -> str:
        return f"{self._deployment}-{subnet_id}"

    def _read(self, method: str, subnet_id: str, **request: Any) -> Message:
        return self._client.read(method, {**request, "space": self._space(subnet_id)})

    def _write(self, method: str, subnet_id: str, **request: Any) -> Message:
        return self._client.write(method, {**request, "space": self._space(subnet_id)})
