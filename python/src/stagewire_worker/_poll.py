"""Claims the invocations of a `pull` destination."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ._api import MAX_PAUSE, ApiError, Reply, StageApi, back_off, call_once
from ._heartbeats import Heartbeats
from ._invocation import Delivery, Invocation, check_invocation
from ._log import log
from ._output import encode, reason_of
from ._settings import check_count, check_origin, check_seconds, check_token
from ._worker import Handling, Worker

_MAX_CLAIMS = 10
_DELIVERED_ATTEMPTS = 5


def poll(
    worker: Worker,
    *,
    operation: str,
    concurrency: int = 1,
    idle: float = 5,
    wait_seconds: int = 0,
    token: str | Callable[[], str] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Works until SIGTERM, Ctrl-C or `stop`, and then finishes the work in hand. A second signal ends the process.

    Args:
        concurrency: How many invocations are worked on at once. No more than that are claimed.
        idle: The longest pause, in seconds, between two claims that bring nothing.
        wait_seconds: How long the API may keep a claim waiting, up to 20.
        token: One with the scope `workflow-runs.claim`, or a function that gives it. By default, the worker's.
        stop: With this event, signals are left to the caller.

    Raises:
        ApiError: The API refuses the claim, say for a revoked token. An outage is ridden out.
    """
    if worker.result_in_response:
        raise ValueError("poll has no response to put a result in; remove result_in_response")
    if not operation:
        raise ValueError("operation is missing; name the one whose invocations to claim")
    check_count("concurrency", concurrency)
    check_count("wait_seconds", wait_seconds, 0, 20)
    check_seconds("idle", idle)
    poller = _Poller(worker, check_origin(worker.origin), _token_source(worker, token), stop or threading.Event())
    # A signal's handler runs on this thread, which therefore must never hold the event's lock.
    with _stopping_on_signals(None if stop else poller.stop), ThreadPoolExecutor(1) as claiming:
        try:
            claiming.submit(poller.run, operation, concurrency, idle, wait_seconds).result()
        except KeyboardInterrupt:
            poller.stop.set()
            raise


def _token_source(worker: Worker, token: str | Callable[[], str] | None) -> Callable[[], str]:
    if callable(token):
        return lambda: check_token(token())
    fixed = token or worker.token
    if callable(fixed):
        raise ValueError("poll needs a token of its own, since the worker's is picked by invocation")
    checked = check_token(fixed)
    return lambda: checked


@contextmanager
def _stopping_on_signals(stop: threading.Event | None) -> Iterator[None]:
    if stop is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@dataclass(repr=False)
class _Poller:
    worker: Worker
    origin: str
    token: Callable[[], str]
    stop: threading.Event

    def run(self, operation: str, concurrency: int, idle: float, wait_seconds: int) -> None:
        in_hand: set[Future[None]] = set()
        fruitless = 0
        with ThreadPoolExecutor(concurrency, "stagewire-work") as pool:
            while not self.stop.is_set():
                in_hand = {work for work in in_hand if not work.done()}
                if len(in_hand) >= concurrency:
                    wait(in_hand, return_when=FIRST_COMPLETED)
                    continue
                asked_at, most = time.monotonic(), min(_MAX_CLAIMS, concurrency - len(in_hand))
                body = encode({"operation": operation, "max": most, "waitSeconds": wait_seconds})
                # A claim under way is never cut off: the API could still grant it, to nobody.
                reply = call_once(f"{self.origin}/workflows/invocations/claim", self.token, body)
                claims = reply.body.get("claims")
                if reply.transient:
                    log("trying the API again", operation=operation, detail=reply.summary)
                    pause = back_off(fruitless, MAX_PAUSE)
                elif reply.status != 200 or not isinstance(claims, list):
                    raise ApiError(f"invocations of {operation} cannot be claimed: {reply.summary}")
                elif claims:
                    in_hand |= {pool.submit(self._work, claim, reply) for claim in claims}
                    fruitless = 0
                    continue
                else:
                    pause = back_off(fruitless, idle) - (time.monotonic() - asked_at)
                fruitless += 1
                self.stop.wait(max(pause, reply.retry_after))

    def _work(self, claim: dict[str, Any], reply: Reply) -> None:
        try:
            invocation = check_invocation(claim.get("invocation"))
            delivery = Delivery.from_claim(claim, reply.lease(claim.get("leaseUntil")))
            if "callback" in invocation:
                self.worker.handle(invocation, delivery)
            else:
                self._work_and_acknowledge(invocation, delivery)
        except Exception as error:
            log("refused", detail=reason_of(error))

    def _work_and_acknowledge(self, invocation: Invocation, delivery: Delivery) -> None:
        """The stage takes no result. It stays this worker's until the work is done."""
        run_url = f"{self.origin}/workflows/runs/{quote(invocation['runId'], safe='')}"
        api = StageApi(invocation, run_url, self.token, self.worker.retry_for)
        with Heartbeats(api, [delivery], threading.RLock(), self.worker.heartbeat_every, lambda: None):
            handling = self._hold(invocation, delivery)
        # The worker is stopping, and another gets the stage when the lease ends.
        if handling.outcome == "deferred":
            return
        reply = api.failure(handling.detail or "", delivery) if handling.outcome == "refused" else api.ack(delivery)
        if reply.status not in (200, 202):
            log("the claim was not settled", **api.ids, detail=reply.summary)

    def _hold(self, invocation: Invocation, delivery: Delivery) -> Handling:
        raised = 0
        while (handling := self.worker.handle(invocation, delivery)).outcome == "deferred":
            raised += handling.raised
            if raised >= _DELIVERED_ATTEMPTS:
                return Handling("refused", f"the work raised {raised} times: {handling.detail}")
            if self.stop.wait(max(1, raised)):
                break
        return handling
