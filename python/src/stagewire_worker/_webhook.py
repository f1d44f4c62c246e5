"""What the ASGI and WSGI apps share."""

import asyncio
import math
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

from standardwebhooks import Webhook as Key

from ._invocation import MAX_INVOCATION_BYTES, Delivery, Invocation, ids_of, read_invocation
from ._log import log
from ._output import encode
from ._settings import check_count, check_seconds
from ._worker import Handling, Worker

SigningSecret = str | Literal[False] | None

# The forwarder tries a 503 again, and fails the stage on a 422.
_STATUSES = {"refused": 422, "deferred": 503}
_SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")
# Lambda, Cloud Run functions, Azure Functions and Vercel set these. They freeze a process once it has answered.
_FREEZING_HOSTS = ("AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME", "VERCEL")


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    more_headers: tuple[tuple[str, str], ...] = ()

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [("content-type", "application/json"), ("content-length", str(len(self.body))), *self.more_headers]


@dataclass(frozen=True)
class Started:
    """Work under way, and the seconds that its answer may wait for it: None is as long as it takes."""

    invocation: Invocation
    handling: "Future[Handling]"
    patience: float | None

    def answer(self) -> Answer:
        if not self.handling.done():
            self.handling.add_done_callback(self._warn_of_loss)
            return Answer(202, encode({"outcome": "working"}))
        handling = self.handling.result()
        said = {"outcome": handling.outcome, **({"detail": handling.detail} if handling.detail else {})}
        return Answer(_STATUSES.get(handling.outcome, 200), handling.response or encode(said))

    def _warn_of_loss(self, done: "Future[Handling]") -> None:
        if done.result().outcome == "deferred":
            log("result dropped: the stage will time out", **ids_of(self.invocation), detail=done.result().detail)


def refuse(status: int, detail: str) -> Answer:
    log("refused", status=status, detail=detail)
    return Answer(status, encode({"outcome": "refused", "detail": detail}))


class Webhook:
    def __init__(
        self,
        worker: Worker,
        signing_secret: SigningSecret,
        answer_within: float | None,
        concurrency: int | None,
        retry_after: float,
    ) -> None:
        self.worker = worker
        self._keys = None if signing_secret is False else _keys_in(signing_secret)
        waits = answer_within in (None, math.inf) or any(map(os.environ.get, _FREEZING_HOSTS))
        self._answer_within = None if waits else answer_within
        self._concurrency = math.inf if concurrency is None else check_count("concurrency", concurrency)
        self._retry_after = str(math.ceil(check_seconds("retry_after", retry_after)))
        self._lock = threading.Lock()
        self._busy: Counter[str] = Counter()

    def take(
        self,
        method: str,
        body: bytes,
        header: Callable[[str], str | None],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Answer | Started:
        """`body` may be cut off just past the limit. `header` takes names in lower case."""
        if method != "POST":
            return Answer(405, encode({"detail": "this endpoint takes invocations by POST"}), (("allow", "POST"),))
        if len(body) > MAX_INVOCATION_BYTES:
            return refuse(413, f"the body is over the limit of {MAX_INVOCATION_BYTES:,} bytes")
        if not body and (header("content-length") or "0") != "0":
            return refuse(500, "the body was read already, and the signature covers its bytes; mount this app first")
        if self._keys and (flaw := _signature_flaw(self._keys, body, header)):
            return refuse(401, f"the signature is not valid: {flaw}")
        try:
            invocation = read_invocation(body)
        except ValueError as error:
            return refuse(400, str(error))
        with self._lock:
            if len(self._busy) >= self._concurrency and invocation["executionId"] not in self._busy:
                said = {"outcome": "deferred", "detail": f"this worker is at its concurrency of {self._concurrency}"}
                return Answer(429, encode(said), (("retry-after", self._retry_after),))
            # Unless a callback follows, the answer ends the stage, so it must wait until the work is done.
            may_go_on = "callback" in invocation and not self.worker.result_in_response
            started = Started(invocation, Future(), self._answer_within if may_go_on else None)
            started.handling.set_running_or_notify_cancel()
            arguments = (started, invocation["executionId"], Delivery.from_headers(lambda n: header(n.lower())), loop)
            # No daemon, whatever the server's thread is: an interpreter that exits waits for the work.
            threading.Thread(target=self._work, args=arguments, name="stagewire-work", daemon=False).start()
            self._busy[invocation["executionId"]] += 1
        return started

    def _work(self, started: Started, key: str, delivery: Delivery, loop: asyncio.AbstractEventLoop | None) -> None:
        handling = Handling("deferred", "the worker was interrupted")
        try:
            handling = self.worker.handle(started.invocation, delivery, loop=loop)
        finally:
            with self._lock:
                self._busy -= Counter([key])
            started.handling.set_result(handling)


def _keys_in(secrets: str | None) -> list[Key]:
    if not secrets or not secrets.strip():
        raise ValueError("signing_secret is missing; set it to the destination's whsec_… key, or False to go without")
    try:
        return [Key(secret) for secret in secrets.split()]
    except Exception:
        raise ValueError("signing_secret must be whsec_ and Base64, or several of those between spaces") from None


def _signature_flaw(keys: list[Key], body: bytes, header: Callable[[str], str | None]) -> str | None:
    """None if any key signed the body, within five minutes of now."""
    headers = {name: header(name) or "" for name in _SIGNATURE_HEADERS}
    flaw = None
    for key in keys:
        try:
            key.verify(body, headers, json_parse=False)
            return None
        except Exception as error:  # A malformed header raises whatever its parsing does.
            flaw = str(error).lower() or "it is malformed"
    return flaw
