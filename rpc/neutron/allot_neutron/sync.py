"""Makes allot's records agree with Neutron's, beside live traffic.

The driver writes to allot before Neutron commits, and releases after. So allot is always read
first: what it then had for longer than any transaction lasts, and Neutron lacks afterwards, is
a leak. Each removal names the revision that was judged, and so misses anything newer.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import Any

import netaddr

from allot_neutron import database, store
from allot_neutron.client import Error, Refused
from allot_neutron.database import Port
from allot_neutron.store import Holding, Store


class Sync:
    """One pass. It counts what it repaired (or would have), spared as too young, and failed at."""

    def __init__(
        self, records: Store, context: Any, *, grace: float, dry_run: bool, report: Callable[[str], None]
    ) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._records = records
        self._context = context
        self._grace = grace
        self._dry_run = dry_run
        self._report = report

    def run(self, *, allow_empty: bool) -> None:
        in_allot = self._records.subnet_ids()
        cutoff = self._cutoff()
        in_neutron = database.subnet_ids(self._context)
        if not in_neutron and not allow_empty and any(made < cutoff for made in in_allot.values()):
            raise Error(
                f"Neutron has no subnets and allot has {len(in_allot)}: "
                "if this is the right database, give --allow-empty"
            )
        for subnet_id in sorted(in_neutron | in_allot.keys()):
            try:
                if subnet_id in in_neutron:
                    self._subnet(subnet_id)
                elif in_allot[subnet_id] >= cutoff:
                    self.counts["spared"] += 1
                else:
                    self._delete(subnet_id)
            except Refused as error:
                self._failed(f"subnet {subnet_id}", error)

    def _cutoff(self) -> float:
        """Return the time after which a record may be an open transaction's. Ask before reading Neutron."""
        # Records' times are rounded down to the second.
        return self._records.now() - self._grace - 1 if self._grace else math.inf

    def _delete(self, subnet_id: str) -> None:
        if not self._dry_run:
            self._records.delete_subnet(subnet_id)
        self._repaired(f"delete subnet {subnet_id}")

    def _subnet(self, subnet_id: str) -> None:
        subnet = self._records.subnet(subnet_id)
        held = {holding.address: holding for holding in self._records.holdings(subnet_id)}
        cutoff = self._cutoff()
        layout = database.layout(self._context, subnet_id)
        if layout is None or layout.provisional:
            return
        ports = database.ports(self._context, subnet_id)

        # Leaks go first, since one may stand in the way of either step below.
        for address, holding in held.items():
            if holding.ours and (address not in ports or ports[address].id != holding.owner):
                self._release(holding, cutoff)

        if subnet is None:
            if not self._dry_run:
                self._records.create_subnet(layout)
            self._repaired(f"create subnet {subnet_id} {layout.cidr}")
        elif not store.matches(subnet, layout):
            try:
                if store.changed_at(subnet) >= cutoff:
                    self.counts["spared"] += 1
                else:
                    if not self._dry_run:
                        self._records.update_subnet(subnet, layout)
                    self._repaired(f"update subnet {subnet_id} {layout.cidr}")
            except Refused as error:
                if error.reason != "REVISION_MISMATCH":
                    self._failed(f"subnet {subnet_id}", error)

        for address, port in sorted(ports.items()):
            if address not in held or held[address].owner != port.id:
                self._allocate(subnet_id, address, port, held.get(address), cutoff)

    def _release(self, holding: Holding, cutoff: float) -> None:
        if holding.created >= cutoff:
            self.counts["spared"] += 1
            return
        if self._dry_run:
            found = self._records.lookup(holding.subnet_id, holding.address) == holding
        else:
            found = self._records.release(holding)
        if found:
            self._repaired(f"release {holding.address} of port {holding.owner} in subnet {holding.subnet_id}")

    def _allocate(
        self, subnet_id: str, address: netaddr.IPAddress, port: Port, seen: Holding | None, cutoff: float
    ) -> None:
        what = f"{address} to port {port.id} in subnet {subnet_id}"
        # The port may have come, or gone, since the lists were read.
        holding = self._records.lookup(subnet_id, address)
        if holding and holding.owner == port.id:
            return
        if not database.has_address(self._context, subnet_id, port, address):
            return
        if holding and not holding.ours:
            self._failed(what, f"it is held outside Neutron, by {holding.owner}")
            return
        if holding and not (self._dry_run and holding == seen and holding.created < cutoff):
            return  # Another port's, and too young to judge.
        if not self._dry_run:
            try:
                holding = self._records.allocate(subnet_id, port, address)
            except Refused as error:
                if error.reason != "ADDRESS_TAKEN":
                    self._failed(what, error)
                return
            if not database.has_address(self._context, subnet_id, port, address):
                self._records.release(holding)
                return
        self._repaired(f"allocate {what}")

    def _repaired(self, what: str) -> None:
        self.counts["repaired"] += 1
        self._report(what)

    def _failed(self, what: str, why: object) -> None:
        self.counts["failed"] += 1
        self._report(f"failed: {what}: {why}")
