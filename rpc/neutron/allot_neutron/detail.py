"""Reads the reason from a Connect error.

The protocol lets no client depend on a detail's "debug" key, so this decodes its binary "value".
"""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

_TYPE = "allot.v1.ErrorDetail"
_REASON_FIELD = 1
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def reason(error: dict[str, Any]) -> str:
    """Return the reason that allot gave, or "" for an error that is malformed or not allot's."""
    try:
        for item in error["details"]:
            if item["type"] == _TYPE:
                # It comes without padding, of which too much does no harm.
                return _field(base64.b64decode(item["value"] + "=="), _REASON_FIELD).decode()
    except (KeyError, TypeError, ValueError, StopIteration):
        pass
    return ""


def _field(message: bytes, number: int) -> bytes:
    """Return a string field of a protobuf message. Raises StopIteration if there is none."""
    data = iter(message)
    while True:
        found, kind = divmod(_varint(data), 8)
        if kind == _VARINT:
            _varint(data)
            continue
        size = _varint(data) if kind == _LENGTH_DELIMITED else _FIXED_SIZES[kind]
        value = bytes([next(data) for _ in range(size)])
        if found == number:
            return value


def _varint(data: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(data)) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift
