"""Neutron's pluggable IPAM interface."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import netaddr
from neutron.ipam import driver, requests, subnet_alloc, utils
from neutron.ipam import exceptions as ipam_errors
from neutron_lib import exceptions as errors
from neutron_lib.db import api as db_api
from oslo_db import exception as db_errors
from oslo_log import log

from allot_neutron import config, database, store
from allot_neutron.client import Error, Message, Refused
from allot_neutron.database import Layout, Port
from allot_neutron.journal import Journal
from allot_neutron.store import Holding

LOG = log.getLogger(__name__)


class IpamUnavailable(errors.ServiceUnavailable):
    message = "The IPAM service is unavailable. Try again later."


class SubnetNotMigrated(errors.ServiceUnavailable):
    message = "The IPAM service lacks subnet %(subnet_id)s. An administrator must run allot-neutron-sync."


class IpamConflict(errors.Conflict):
    message = "The IPAM service refused: %(reason)s"


def _translate(error: Error, subnet_id: str, address: netaddr.IPAddress | None) -> Exception:
    """Return what Neutron, and its caller, should see of a failed call."""
    if isinstance(error, Refused):
        if error.reason in ("ADDRESS_TAKEN", "ADDRESS_RESERVED", "ADDRESS_COOLING", "ADDRESS_EXCLUDED"):
            return ipam_errors.IpAddressAlreadyAllocated(ip=address, subnet_id=subnet_id)
        if error.reason in ("ADDRESS_OUTSIDE_SUBNET", "ADDRESS_UNUSABLE"):
            return ipam_errors.InvalidIpForSubnet(ip=address, subnet_id=subnet_id)
        if error.reason in ("SUBNET_FULL", "DRAINING"):
            return ipam_errors.IpAddressGenerationFailure(subnet_id=subnet_id)
        if error.reason in ("SPACE_NOT_FOUND", "SUBNET_NOT_FOUND"):
            return SubnetNotMigrated(subnet_id=subnet_id)
        if error.reason == "QUOTA_EXCEEDED":
            return errors.OverQuota(overs=["IP addresses"])
        if error.reason == "REVISION_MISMATCH":
            return db_errors.RetryRequest(IpamConflict(reason=error))
        if error.code == "invalid_argument":
            return errors.InvalidInput(error_message=str(error))
        if error.code in ("failed_precondition", "already_exists"):
            return IpamConflict(reason=error)
    # Endpoints and credentials are for the operator's eyes.
    LOG.error("allot cannot serve subnet %s: %s", subnet_id, error)
    return IpamUnavailable()


@contextlib.contextmanager
def _operation(context: Any, subnet_id: str, address: netaddr.IPAddress | None = None) -> Iterator[Journal]:
    """Join Neutron's transaction, or open one if it has none, and raise only Neutron's exceptions."""
    with db_api.CONTEXT_WRITER.using(context) as session:
        try:
            yield Journal.of(session)
        except Error as error:
            raise _translate(error, subnet_id, address) from error


@dataclass(frozen=True)
class _Release:
    """A journal's action that shows whose address it frees."""

    holding: Holding

    def __call__(self) -> None:
        config.store().release(self.holding)


@dataclass(frozen=True)
class _Restore:
    """A journal's action that undoes the update of a subnet."""

    new: Message
    old: Message

    def __call__(self) -> None:
        config.store().restore_subnet(self.new, self.old)


class AddressRequestFactory(requests.AddressRequestFactory):
    """Notes on each request which port it is for."""

    @classmethod
    def get_request(cls, context: Any, port: Any, ip_dict: dict[str, Any]) -> Any:
        request = super().get_request(context, port, ip_dict)
        request.allot_port = Port(port["id"], port["device_owner"])
        return request


class SubnetRequestFactory(requests.SubnetRequestFactory):
    """Notes on each request which network it is for."""

    @classmethod
    def get_request(cls, context: Any, subnet: dict[str, Any], subnetpool: Any) -> Any:
        request = super().get_request(context, subnet, subnetpool)
        request.allot_network_id = subnet.get("network_id", "")
        return request


class Subnet(driver.Subnet):
    def __init__(self, context: Any, layout: Layout) -> None:
        self._context = context
        self._layout = layout

    def get_details(self) -> Any:
        layout = self._layout
        # By position: Neutron has renamed the first parameter.
        return requests.SpecificSubnetRequest(
            layout.project_id, layout.id, layout.cidr, layout.gateway, layout.pools
        )

    def allocate(self, address_request: Any) -> str:
        subnet_id, port = self._layout.id, address_request.allot_port
        if isinstance(address_request, requests.SpecificAddressRequest):
            address = address_request.address
        elif self._layout.pools:
            address = None
        else:
            # To allot, no ranges means the whole subnet.
            raise ipam_errors.IpAddressGenerationFailure(subnet_id=subnet_id)

        with _operation(self._context, subnet_id, address) as journal:
            waiting = journal.on_commit.pop((subnet_id, address), None)
            if isinstance(waiting, _Release):
                if waiting.holding.owner == port.id:
                    # Neutron rolls a release back, and the address has never been free.
                    return str(address)
                waiting()
            holding = config.store().allocate(subnet_id, port, address)
            journal.on_rollback[subnet_id, holding.address] = _Release(holding)
            return str(holding.address)

    def deallocate(self, address: Any) -> None:
        subnet_id, address = self._layout.id, netaddr.IPAddress(address)
        with _operation(self._context, subnet_id, address) as journal:
            # Neutron names no port. The revision keeps the release off any later holder.
            holding = config.store().lookup(subnet_id, address)
            if holding and holding.ours:
                journal.give_back((subnet_id, address), _Release(holding))


class Pool(subnet_alloc.SubnetAllocator):
    """The driver. Neutron makes a new one for every operation.

    The base class carves subnet pools. Their prefixes, quotas and members change without a call
    to the driver, so only Neutron's tables can say what is free in one.
    """

    def get_address_request_factory(self) -> type[AddressRequestFactory]:
        return AddressRequestFactory

    def get_subnet_request_factory(self) -> type[SubnetRequestFactory]:
        return SubnetRequestFactory

    def get_subnet(self, subnet_id: str) -> Subnet:
        return Subnet(self._context, self._layout(subnet_id))

    def allocate_subnet(self, request: Any) -> Subnet:
        exact = super().allocate_subnet(request).get_details() if self._subnetpool else request
        if not isinstance(exact, requests.SpecificSubnetRequest):
            raise ipam_errors.InvalidSubnetRequestType(subnet_type=type(exact))
        layout = Layout(
            id=exact.subnet_id,
            project_id=exact.project_id if hasattr(exact, "project_id") else exact.tenant_id,
            network_id=request.allot_network_id,
            cidr=exact.subnet_cidr,
            gateway=exact.gateway_ip,
            pools=exact.allocation_pools or utils.generate_pools(exact.subnet_cidr, exact.gateway_ip),
        )
        if layout.provisional:
            raise ipam_errors.InvalidSubnetRequest(reason="allot does not support IPv6 prefix delegation")
        with _operation(self._context, layout.id) as journal:
            # Noted first, since the space may be made and the subnet refused.
            journal.on_rollback[layout.id] = functools.partial(config.store().delete_subnet, layout.id)
            config.store().create_subnet(layout)
        return Subnet(self._context, layout)

    def update_subnet(self, request: Any) -> Subnet:
        with _operation(self._context, request.subnet_id) as journal:
            # The request cannot tell a removed gateway from an unchanged one. The row, which
            # Neutron has already written, can.
            self._context.session.flush()
            layout, records = self._layout(request.subnet_id), config.store()
            old = records.subnet(layout.id)
            if old is None:
                raise SubnetNotMigrated(subnet_id=layout.id)
            if not store.matches(old, layout):
                new = records.update_subnet(old, layout)
                # Of several updates in one transaction, the first knows what to go back to.
                first = journal.on_rollback.get((layout.id, "update"))
                original = first.old if isinstance(first, _Restore) else old
                journal.on_rollback[layout.id, "update"] = _Restore(new, original)
        return Subnet(self._context, layout)

    def remove_subnet(self, subnet_id: str) -> None:
        with _operation(self._context, subnet_id) as journal:
            records = config.store()
            if not all(holding.ours for holding in records.holdings(subnet_id)):
                reason = "Something outside Neutron holds addresses in it"
                raise errors.SubnetInUse(subnet_id=subnet_id, reason=reason)
            journal.give_back(subnet_id, functools.partial(records.delete_subnet, subnet_id))

    def _layout(self, subnet_id: str) -> Layout:
        layout = database.layout(self._context, subnet_id)
        if layout is None:
            raise errors.SubnetNotFound(subnet_id=subnet_id)
        return layout
