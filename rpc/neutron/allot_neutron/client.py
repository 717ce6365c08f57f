"""Calls allot's IpamService in JSON, with retries and failover."""

from __future__ import annotations

import collections
import email.utils
import http.client
import json
import random
import ssl
import time
import urllib.parse
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from allot_neutron import detail

Message = dict[str, Any]

# A node that has no quorum says so within 5.5 s. One that takes longer is passed over.
_ATTEMPT_SECONDS = 7.0
_IDLE_CONNECTIONS = 16
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Error(Exception):
    """A call failed."""


class Unavailable(Error):
    """No node answered in time. A write may have taken effect."""


class Refused(Error):
    """A node answered with an error that a retry would not cure."""

    def __init__(self, code: str, reason: str, message: str) -> None:
        super().__init__(f"{message} ({code}, {reason})")
        self.code = code
        self.reason = reason


class _Endpoint:
    """One node, and the idle connections to it."""

    def __init__(self, url: str, tls: ssl.SSLContext, has_token: bool) -> None:
        parts = urllib.parse.urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("each endpoint must be a URL such as https://10.0.0.1:7420")
        if has_token and parts.scheme == "http" and parts.hostname not in _LOOPBACK:
            raise ValueError(f"{url} would get the token in the clear: use https")
        self.url = url
        self._host = parts.hostname
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._path = parts.path.rstrip("/") + "/allot.v1.IpamService/"
        self._tls = tls if parts.scheme == "https" else None
        # A deque needs no lock, among native threads or green ones.
        self._idle: collections.deque[http.client.HTTPConnection] = collections.deque()

    def post(
        self, method: str, body: bytes, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        connection = self._connection()
        try:
            connection.timeout = timeout
            if connection.sock:
                connection.sock.settimeout(timeout)
            connection.request("POST", self._path + method, body, headers)
            response = connection.getresponse()
            reply = response.read()
        except BaseException:
            # The idle ones are older, so they are unlikely to be in better shape.
            connection.close()
            self._idle.clear()
            raise
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()
        return response, reply

    def _connection(self) -> http.client.HTTPConnection:
        try:
            return self._idle.pop()
        except IndexError:
            if self._tls:
                return http.client.HTTPSConnection(self._host, self._port, context=self._tls)
            return http.client.HTTPConnection(self._host, self._port)


class Client:
    """A cluster. It is safe for concurrent use, but not across a fork."""

    def __init__(
        self,
        endpoints: Sequence[str],
        *,
        ca_file: str | None,
        token_file: str | None,
        tenant: str | None,
        timeout: float,
    ) -> None:
        if not endpoints:
            raise ValueError("no endpoints are given")
        tls = ssl.create_default_context(cafile=ca_file)
        self._endpoints = [_Endpoint(url, tls, bool(token_file)) for url in endpoints]
        self._token_file = token_file
        self._tenant = tenant
        self._timeout = timeout
        self._preferred = 0
        self._clock = (time.time(), time.monotonic())

    def now(self) -> float:
        """Return the time by the clock of the node that answered last, up to a second behind."""
        then, at = self._clock
        return then + time.monotonic() - at

    def write(self, method: str, request: Message) -> Message:
        """Make a change once, however many attempts that takes."""
        return self._call(method, {**request, "requestId": str(uuid.uuid4())})

    def read(self, method: str, request: Message) -> Message:
        """Read linearizably, since another worker may just have written through another node."""
        return self._call(method, {**request, "consistency": "CONSISTENCY_LINEARIZABLE"})

    def items(self, method: str, field: str, request: Message) -> Iterator[Message]:
        """Yield the items of every page of a list."""
        token = ""
        while True:
            page = self.read(method, {**request, "pageSize": 1000, "pageToken": token})
            yield from page[field]
            token = page["nextPageToken"]
            if not token:
                return

    def _call(self, method: str, request: Message) -> Message:
        if self._tenant:
            request["tenant"] = self._tenant
        body, headers = json.dumps(request).encode(), self._headers()
        deadline = time.monotonic() + self._timeout
        failures: dict[str, Exception] = {}
        first, pause = self._preferred, 0.05
        while True:
            for step in range(len(self._endpoints)):
                left = deadline - time.monotonic()
                if left <= 0:
                    raise _give_up(method, failures)
                index = (first + step) % len(self._endpoints)
                endpoint = self._endpoints[index]
                try:
                    reply = self._decode(*endpoint.post(method, body, headers, min(left, _ATTEMPT_SECONDS)))
                except Refused:
                    self._preferred = index
                    raise
                except (OSError, http.client.HTTPException, Unavailable) as error:
                    failures[endpoint.url] = error
                else:
                    self._preferred = index
                    return reply
            if all(isinstance(error, ssl.SSLCertVerificationError) for error in failures.values()):
                raise _give_up(method, failures)
            time.sleep(max(0, min(random.uniform(pause / 2, pause), deadline - time.monotonic())))
            pause = min(2 * pause, 1)

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "User-Agent": "allot-neutron"}
        if self._token_file:
            # Read each time, so that a token can be replaced without a restart.
            try:
                token = Path(self._token_file).read_bytes().strip().decode("ascii", "replace")
            except OSError as error:
                raise Error(f"reading the token: {error}") from error
            # http.client would put a bad header's value in its message.
            if not (token and token.isascii() and token.isprintable()):
                raise Error(f"{self._token_file} must hold a token on one line")
            headers["Authorization"] = "Bearer " + token
        return headers

    def _decode(self, response: http.client.HTTPResponse, body: bytes) -> Message:
        try:
            reply = json.loads(body)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise Unavailable(f"HTTP {response.status}, and not from allot")
        if response.status == http.HTTPStatus.OK:
            if date := email.utils.parsedate_tz(response.getheader("Date", "")):
                self._clock = (email.utils.mktime_tz(date), time.monotonic())
            return reply
        reason = detail.reason(reply)
        error = Refused(reply.get("code", ""), reason, reply.get("message", ""))
        # Without a reason it is a proxy's answer, and its not_found must not be believed.
        if error.code in ("unavailable", "deadline_exceeded", "canceled") or reason in (
            "",
            "OVERLOADED",
            "RATE_LIMITED",
        ):
            raise Unavailable(str(error))
        raise error


def _give_up(method: str, failures: dict[str, Exception]) -> Unavailable:
    causes = "; ".join(f"{url}: {error}" for url, error in failures.items())
    return Unavailable(f"no node answered {method}: {causes}")
