"""The section [allot] of neutron.conf."""

from __future__ import annotations

import functools
import os
from typing import Any

from oslo_config import cfg, types

from allot_neutron.client import Client, Error
from allot_neutron.store import Store

_OPTIONS = [
    cfg.ListOpt("endpoints", default=[], help="The URLs of allot's nodes."),
    cfg.StrOpt("ca_file", help="The CA of the nodes' certificates. Default: the system's."),
    cfg.StrOpt("token_file", help="A file with the token of a tenant admin."),
    cfg.StrOpt("tenant", help="The allot tenant to act as. Default: the token's."),
    cfg.Opt(
        "deployment",
        # With a hyphen and a UUID, it must fit in a name of 63 characters.
        type=types.String(regex=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,25}$"),
        default="neutron",
        help="Tells apart the Neutrons that share a tenant. Do not change it once it is in use.",
    ),
    # allot remembers a request id for 60 s, so a later retry could take effect twice.
    cfg.IntOpt("timeout", default=15, min=1, max=50, help="Seconds for which one call is retried."),
]

cfg.CONF.register_opts(_OPTIONS, group="allot")


def list_opts() -> list[tuple[str, list[Any]]]:
    """Describe the options to oslo-config-generator."""
    return [("allot", _OPTIONS)]


def store() -> Store:
    """Return this process's store. A forked worker must not share its parent's connections."""
    return _store_of(os.getpid())


@functools.cache
def _store_of(pid: int) -> Store:
    options = cfg.CONF.allot
    try:
        client = Client(
            options.endpoints,
            ca_file=options.ca_file,
            token_file=options.token_file,
            tenant=options.tenant,
            timeout=options.timeout,
        )
        return Store(client, options.deployment)
    except OSError as error:
        raise Error(f"[allot] ca_file {options.ca_file}: {error}") from error
    except ValueError as error:
        raise Error(f"[allot]: {error}") from error
