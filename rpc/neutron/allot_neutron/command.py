"""The command allot-neutron-sync."""

from __future__ import annotations

import sys

from neutron_lib import context
from oslo_config import cfg
from oslo_db import exception as db_errors
from sqlalchemy.exc import SQLAlchemyError

from allot_neutron import config
from allot_neutron.client import Error
from allot_neutron.sync import Sync

_FLAGS = [
    cfg.BoolOpt("dry-run", default=False, help="Print the repairs, and make none."),
    # Not an IntOpt: oslo.config answers a bad number with exit status 0.
    cfg.StrOpt(
        "grace",
        default="600",
        metavar="SECONDS",
        help="Spare what is younger than this many seconds. It must exceed Neutron's longest request.",
    ),
    cfg.BoolOpt("allow-empty", default=False, help="Go on although Neutron has no subnets at all."),
]


def main() -> int:
    """Return 0 if all is repaired, 1 if not, and 3 if a dry run finds something to repair."""
    flags = cfg.CONF
    try:
        flags.register_cli_opts(_FLAGS)
        flags(sys.argv[1:], project="neutron", description="Make allot's records agree with Neutron's.")
        if not flags.grace.isdecimal():
            print("allot-neutron-sync: --grace takes a whole number of seconds", file=sys.stderr)
            return 2
        sync = Sync(
            config.store(),
            context.ContextBaseWithSession(),
            grace=int(flags.grace),
            dry_run=flags.dry_run,
            report=print,
        )
        sync.run(allow_empty=flags.allow_empty)
    except (Error, cfg.Error, db_errors.DBError, db_errors.CantStartEngineError, SQLAlchemyError) as error:
        print(f"allot-neutron-sync: {error}", file=sys.stderr)
        return 1
    repaired, spared, failed = (sync.counts[key] for key in ("repaired", "spared", "failed"))
    print(f"{repaired} {'to repair' if flags.dry_run else 'repaired'}, {spared} spared, {failed} failed")
    if failed:
        return 1
    return 3 if flags.dry_run and repaired else 0
