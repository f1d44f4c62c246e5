"""Requests to the Stagewire API."""

import json
import random
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.parse import quote

from ._invocation import Delivery, Invocation, ids_of
from ._log import log
from ._output import clip, encode, reason_of

_TIMEOUT = 35  # Just over API Gateway's own limit.
_HEARTBEAT_TIMEOUT = 10
MAX_PAUSE = 30


class ApiError(Exception):
    """The API has refused a request, and would refuse it again."""


@dataclass(frozen=True)
class Reply:
    status: int
    """0 when no answer came."""
    summary: str
    body: dict[str, Any] = field(default_factory=dict)
    retry_after: float = 0
    at: float = field(default_factory=time.time)
    """The server's time when it answered."""

    @property
    def transient(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500

    def lease(self, until: object) -> float:
        """The seconds from this reply to a `leaseUntil`."""
        try:
            return max(0, datetime.fromisoformat(str(until).replace("Z", "+00:00")).timestamp() - self.at)
        except ValueError:
            return float("inf")


def back_off(tries: int, most: float) -> float:
    return min(most, 0.25 * 2.0 ** min(tries, 32)) * random.uniform(0.5, 1)


class _EveryAnswer(urllib.request.HTTPErrorProcessor):
    """Raises for no status, and follows no redirect, which would take the token to an origin that nobody named."""

    def http_response(self, request: urllib.request.Request, response: Any) -> Any:
        return response

    https_response = http_response


_opener = urllib.request.build_opener(_EveryAnswer)


def _send(url: str, token: str, body: bytes | None, timeout: float) -> Reply:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "User-Agent": "stagewire-worker"}
    try:
        with _opener.open(urllib.request.Request(url, body, headers), timeout=timeout) as response:
            text = response.read()
    except (OSError, HTTPException) as error:
        return Reply(0, f"the API did not answer: {error}")
    answer: dict[str, Any] = {}
    # The gateway's own errors, and a proxy's, need not be JSON.
    with suppress(ValueError, TypeError):
        answer = dict(json.loads(text))
    detail = f": {clip(answer['detail'], 800)}" if isinstance(answer.get("detail"), str) else ""
    wait = response.headers.get("Retry-After", "")
    summary = f"the API answered {response.status}{detail}"
    return Reply(response.status, summary, answer, int(wait) if wait.isdecimal() else 0, _time_of(response.headers))


def _time_of(headers: Any) -> float:
    """The `Date` header has whole seconds, so our own clock is the better one unless it is plainly wrong."""
    with suppress(ValueError, TypeError):
        theirs = float(parsedate_to_datetime(headers["Date"]).timestamp())
        if abs(theirs - time.time()) > 2:
            return theirs + 1
    return time.time()


def call_once(url: str, token: Callable[[], str], body: bytes | None, timeout: float = _TIMEOUT) -> Reply:
    """Never raises. After a 401 it asks for the token once more, as that may have been rotated meanwhile."""
    try:
        first = token()
        reply = _send(url, first, body, timeout)
        second = token() if reply.status == 401 else first
        return reply if second == first else _send(url, second, body, timeout)
    except Exception as error:
        return Reply(0, f"the request could not be made: {reason_of(error)}")


class StageApi:
    """The routes under one invocation's callback URL."""

    def __init__(self, invocation: Invocation, run_url: str, token: Callable[[], str], retry_for: float) -> None:
        self.ids = ids_of(invocation)
        self._run_url = run_url
        self._stage_url = f"{run_url}/stages/{quote(invocation['stage']['operation'], safe='')}"
        self._token = token
        self._retry_for = retry_for

    def result(self, body: bytes) -> Reply:
        return self._call(self._run_url, body)

    def failure(self, reason: str, delivery: Delivery) -> Reply:
        return self._call(f"{self._stage_url}/failure", _report(delivery, reason=clip(reason)))

    def ack(self, delivery: Delivery) -> Reply:
        return self._call(f"{self._stage_url}/ack", _report(delivery))

    def heartbeat(self, delivery: Delivery, **progress: object) -> Reply:
        return call_once(f"{self._stage_url}/heartbeat", self._token, _report(delivery, **progress), _HEARTBEAT_TIMEOUT)

    def signed_url(self) -> str:
        reply = self._call(f"{self._stage_url}/media", None)
        if not isinstance(url := reply.body.get("signedUrl"), str):
            raise ApiError(f"there is no signed URL: {reply.summary}")
        return url

    def _call(self, url: str, body: bytes | None) -> Reply:
        deadline, tries = time.monotonic() + self._retry_for, 0
        while (reply := call_once(url, self._token, body)).transient and (left := deadline - time.monotonic()) > 0:
            log("trying the API again", **self.ids, detail=reply.summary)
            time.sleep(min(left, max(back_off(tries, MAX_PAUSE), reply.retry_after)))
            tries += 1
        if warnings := reply.body.get("warnings"):
            log("the API warns", **self.ids, warnings=warnings)
        return reply


def _report(delivery: Delivery, **fields: object) -> bytes:
    given = {"dispatchId": delivery.dispatch_id, **fields}
    return encode({name: value for name, value in given.items() if value is not None})
