"""Heartbeats have threads of their own, so that they go on while the work blocks."""

import math
import threading
import time
from collections.abc import Callable
from typing import Literal

from ._api import StageApi
from ._invocation import Delivery
from ._log import log

_FIRST_AFTER = 0.5  # Unless there is known to be no lease, the first goes early: it begins one, or tells its length.
_USUAL_PAUSE = 60
_LONGEST_PAUSE = 300  # With no lease to keep, the pause grows to this.
_LEAST_PAUSE = 0.1
_PROGRESS_PAUSE = 1
_RETRY_PAUSE = 2
_BEATS_PER_LEASE = 3  # Two in a row may be lost.


class Heartbeats:
    """Keeps a stage's lease inside a `with` block, and learns when the stage has ended.

    `deliveries` are those that the work answers, and more may join under `lock`. It beats for the last, removes each
    that the API has given up, and calls `on_end` when none is left.
    """

    def __init__(
        self,
        api: StageApi,
        deliveries: list[Delivery],
        lock: "threading.RLock",
        every: float | Literal["auto"] | None,
        on_end: Callable[[], None],
    ) -> None:
        self._api, self._deliveries, self._every, self._on_end = api, deliveries, every, on_end
        self._changed = threading.Condition(lock)
        self._started_at = time.monotonic()
        # Infinite where there is no lease, and None until that is known.
        self._lease = math.inf if deliveries[-1].heartbeat_timeout == 0 else deliveries[-1].claimed_for
        self._latest: dict[str, object] = {}
        self._complaint = ""
        self._stopped = False
        self._sent_at = -math.inf
        first = min(self._interval, _FIRST_AFTER) if self._lease is None else self._interval
        self._due = time.monotonic() + first if every else math.inf

    def __enter__(self) -> "Heartbeats":
        threading.Thread(target=self._keep_time, name="stagewire-heartbeats", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def report(self, progress: dict[str, object]) -> None:
        with self._changed:
            self._latest.update(progress)
            self._send_by(self._sent_at + min(_PROGRESS_PAUSE, self._interval))

    @property
    def _interval(self) -> float:
        worked = time.monotonic() - self._started_at if self._lease == math.inf else 0
        every = min(_USUAL_PAUSE + worked, _LONGEST_PAUSE) if self._every == "auto" else self._every
        lease = math.inf if self._lease is None else self._lease
        return max(_LEAST_PAUSE, min(every or math.inf, lease / _BEATS_PER_LEASE))

    def _send_by(self, at: float) -> None:
        if at < self._due:
            self._due = at
            self._changed.notify()

    def _keep_time(self) -> None:
        with self._changed:
            while not self._stopped:
                if (left := self._due - time.monotonic()) > 0:
                    self._changed.wait(min(left, threading.TIMEOUT_MAX))
                    continue
                self._sent_at = time.monotonic()
                self._due = self._sent_at + self._interval if self._every else math.inf
                # A heartbeat that hangs must not hold up the next.
                threading.Thread(target=self._send, args=(self._deliveries[-1], {**self._latest}), daemon=True).start()

    def _send(self, delivery: Delivery, progress: dict[str, object]) -> None:
        reply = self._api.heartbeat(delivery, **progress)
        with self._changed:
            if self._stopped:
                return
            if reply.status == 410:
                self._give_up(delivery)
                return
            if reply.status == 200:
                self._lease = reply.lease(reply.body.get("leaseUntil"))
            elif reply.summary != self._complaint:
                self._complaint = reply.summary
                log("a heartbeat was not taken", **self._api.ids, detail=reply.summary)
            if self._every:
                self._send_by(self._sent_at + min(self._interval, _RETRY_PAUSE if reply.transient else math.inf))

    def _give_up(self, delivery: Delivery) -> None:
        if delivery in self._deliveries:
            self._deliveries.remove(delivery)
        self._send_by(-math.inf)
        if not self._deliveries:
            self._stopped = True
            self._on_end()
