"""Ties changes in allot to the fate of Neutron's database transaction.

Neutron's own rollback has gaps: a port update frees the old address, fails to get the new one,
and never asks for the old one back. So what takes is done at once, and undone if the transaction
does not commit; what gives back waits for the commit. Either way allot holds at least what
Neutron does, and a crash in between can only leak, which sync repairs.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from oslo_log import log
from sqlalchemy import event

from allot_neutron.client import Error, Unavailable

LOG = log.getLogger(__name__)

Action = Callable[[], object]


class Journal:
    """What is left to do when a session's transaction ends, by what it is about."""

    def __init__(self) -> None:
        self.on_commit: dict[Hashable, Action] = {}
        self.on_rollback: dict[Hashable, Action] = {}
        self._committed = False

    @staticmethod
    def of(session: Any) -> Journal:
        journal: Journal | None = session.info.get(__name__)
        if journal is None:
            journal = session.info[__name__] = Journal()
            event.listen(session, "after_commit", journal._after_commit)
            event.listen(session, "after_transaction_end", journal._after_end)
        return journal

    def give_back(self, key: Hashable, action: Action) -> None:
        """Run action on commit. What this very transaction took is given back at once instead."""
        if key in self.on_rollback:
            self.on_rollback[key]()
            del self.on_rollback[key]
        else:
            self.on_commit[key] = action

    def _after_commit(self, session: Any) -> None:
        self._committed = True

    def _after_end(self, session: Any, transaction: Any) -> None:
        # Savepoints commit and end too, and decide nothing.
        committed, self._committed = self._committed, False
        if transaction.parent is not None:
            return
        actions = list(self.on_commit.values()) if committed else list(self.on_rollback.values())[::-1]
        self.on_commit, self.on_rollback = {}, {}
        # The request's outcome is final, so nothing may be raised from here.
        for action in actions:
            try:
                action()
            except Error as error:
                LOG.warning("allot is left for allot-neutron-sync to tidy: %s", error)
                if isinstance(error, Unavailable):
                    return
