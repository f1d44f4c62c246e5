import threading
import time
from collections import OrderedDict
from typing import Literal, Protocol

Claim = Literal["claimed", "busy", "done"]


class ExecutionStore(Protocol):
    """Remembers executions, because delivery is at least once. Several processes need one that they share."""

    def claim(self, key: str, lease: float, /) -> Claim:
        """Must be atomic. A claim lapses after `lease` seconds, so that a dead process's work is taken up again."""

    def complete(self, key: str, /) -> object:
        """Remembers that the work was done."""

    def release(self, key: str, /) -> object:
        """Forgets a claim, so that the next delivery is worked on."""


class MemoryStore:
    """Remembers the last `capacity` dispatches of this process."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._leases: OrderedDict[str, float | Literal["done"]] = OrderedDict()

    def claim(self, key: str, lease: float) -> Claim:
        with self._lock:
            known = self._leases.get(key)
            if known == "done":
                return "done"
            if known is not None and known > time.monotonic():
                return "busy"
            self._leases[key] = time.monotonic() + lease
            while len(self._leases) > self._capacity:
                self._leases.popitem(last=False)
            return "claimed"

    def complete(self, key: str) -> None:
        with self._lock:
            self._leases[key] = "done"

    def release(self, key: str) -> None:
        with self._lock:
            self._leases.pop(key, None)
