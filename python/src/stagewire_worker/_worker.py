"""Turns a function from an invocation to its output into a worker, which an adapter feeds."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Literal, NoReturn

from ._api import Reply, StageApi
from ._calling import Work, call
from ._context import Context
from ._heartbeats import Heartbeats
from ._invocation import Delivery, Invocation, check_invocation, ids_of
from ._log import log, log_traceback
from ._output import PermanentError, reason_of, result_body
from ._settings import check_origin, check_seconds, check_token, origin_of
from ._store import ExecutionStore, MemoryStore

Outcome = Literal["completed", "duplicate", "failed", "closed", "refused", "deferred"]
Token = str | Callable[[Invocation], str] | None


@dataclass(frozen=True)
class Handling:
    """What became of one delivery. Only `deferred` asks for another."""

    outcome: Outcome
    detail: str | None = None
    raised: bool = False
    """It is deferred because the work raised, and not because something else was out of reach."""
    response: bytes | None = None
    """With `result_in_response`: the body to answer with."""


@dataclass
class _Job:
    invocation: Invocation
    delivery: Delivery
    loop: asyncio.AbstractEventLoop | None
    deliveries: list[Delivery]
    """`delivery`, and those of the same stage that have joined its work. It is empty once the stage has moved on."""
    has_worked: bool = False
    handling: "Future[Handling]" = field(default_factory=Future)


@dataclass(eq=False, repr=False)
class Worker:
    """Made by `create_worker`. Its `repr` shows no token."""

    work: Work
    origin: str | None
    token: Token
    result_in_response: bool
    store: ExecutionStore
    lease: float
    retry_for: float
    heartbeat_every: float | Literal["auto"] | None

    def __post_init__(self) -> None:
        self._lock = threading.RLock()
        self._running: dict[str, _Job] = {}

    def handle(
        self, invocation: Invocation, delivery: Delivery | None = None, *, loop: asyncio.AbstractEventLoop | None = None
    ) -> Handling:
        """Blocks until the delivery is dealt with. One of a stage that is being worked on shares that outcome."""
        execution, delivery = check_invocation(invocation)["executionId"], delivery or Delivery()
        while True:
            with self._lock:
                job = self._running.get(execution)
                if job is None:
                    job = self._running[execution] = _Job(invocation, delivery, loop, [delivery])
                    break
                repeats = any(known.dispatch_id == delivery.dispatch_id for known in (job.delivery, *job.deliveries))
                # The stage was given out again while its work went on, and that work now answers for both.
                joins = not repeats and not job.has_worked and bool(job.deliveries)
                if joins:
                    job.deliveries.append(delivery)
            shared = job.handling.result()
            if repeats or (joins and job.has_worked):
                return shared
        handling = Handling("deferred", "the worker was interrupted")
        try:
            handling = self._route(job)
        except Exception as error:
            handling = Handling("deferred", reason_of(error))
        finally:
            with self._lock:
                del self._running[execution]
            job.handling.set_result(handling)
        level = logging.WARNING if handling.detail else logging.INFO
        log(handling.outcome, level, **ids_of(invocation), detail=handling.detail)
        return handling

    def drain(self) -> None:
        """Waits until no work is left."""
        while jobs := list(self._running.values()):
            wait([job.handling for job in jobs])

    def _route(self, job: _Job) -> Handling:
        invocation, token = job.invocation, self.token
        if "callback" not in invocation:
            return self._once(job, lambda: self._acknowledge(job))
        if not self.origin:
            return self._respond(job, _no_url("renewing the URL takes callback_origin and a token"))
        url = invocation["callback"]["url"]
        if origin_of(url) != self.origin:
            return Handling("refused", f"callback.url {url[:200]!r} is not on this worker's callback_origin")
        api = StageApi(
            invocation, url, lambda: check_token(token(invocation) if callable(token) else token), self.retry_for
        )
        # A response is delivered again only when it was lost, so to remember it as done would lose the result.
        if self.result_in_response:
            return self._respond(job, api.signed_url)
        return self._once(job, lambda: self._call_back(job, api))

    def _once(self, job: _Job, complete: Callable[[], Handling]) -> Handling:
        # The API gives a claim to one worker at a time. A store would only keep it from taking over from a dead one.
        if job.delivery.claimed_for is not None:
            return complete()
        key = ":".join(filter(None, (job.invocation["executionId"], job.delivery.dispatch_id)))
        claim = self.store.claim(key, self.lease)
        if claim == "done":
            return Handling("duplicate")
        if claim == "busy":
            return Handling("deferred", "another process is working on this execution")
        handling = None
        try:
            handling = complete()
            return handling
        finally:
            (self.store.complete if handling and handling.outcome == "completed" else self.store.release)(key)

    def _work_on(self, job: _Job, context: Context, *, for_result: bool = True) -> bytes | BaseException:
        """A callback's body, or why there is none."""
        operation = job.invocation["stage"]["operation"]
        try:
            output = call(self.work, context, job.loop)
            return result_body(operation, output) if for_result else b""
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A library that calls `sys.exit` has failed, too.
            if not context.cancelled:
                log_traceback(error)
            return error
        finally:
            with self._lock:
                job.has_worked = True

    def _acknowledge(self, job: _Job) -> Handling:
        """`completionMode: delivered`: the transport's acknowledgement is the only answer."""
        context = Context(job.invocation, job.delivery, _no_url("only a callback stage can renew its URL"))
        verdict = self._work_on(job, context, for_result=False)
        if isinstance(verdict, bytes):
            return Handling("completed")
        if isinstance(verdict, PermanentError):
            return Handling("refused", reason_of(verdict))
        return Handling("deferred", reason_of(verdict), raised=True)

    def _respond(self, job: _Job, signed_url: Callable[[], str]) -> Handling:
        """The sender waits for the work, so there is no lease to keep."""
        verdict = self._work_on(job, Context(job.invocation, job.delivery, signed_url))
        if isinstance(verdict, bytes):
            return Handling("completed", response=verdict)
        return Handling("refused", reason_of(verdict))

    def _call_back(self, job: _Job, api: StageApi) -> Handling:
        """Works under heartbeats, and posts the output, or else the reason why there is none."""
        context = Context(job.invocation, job.delivery, api.signed_url)
        with Heartbeats(api, job.deliveries, self._lock, self.heartbeat_every, context._cancel) as heartbeats:
            context._report = heartbeats.report
            verdict = self._work_on(job, context)
        if context.cancelled:
            return Handling("closed", "the stage ended during the work")
        if isinstance(verdict, bytes):
            reply = api.result(verdict)
            if reply.status not in (400, 413):
                return _judge(reply, Handling("completed"))
            # Left at that, the stage would stay open until it timed out, and nobody would see why.
            verdict = PermanentError(f"the worker's output was refused: {reply.summary}")
        reason = reason_of(verdict)
        return _judge(api.failure(reason, job.deliveries[-1]), Handling("failed", reason))


def _judge(reply: Reply, accepted: Handling) -> Handling:
    if reply.status in (200, 202):
        return accepted
    if reply.status in (409, 410):
        return Handling("closed", reply.summary)
    # A token can be replaced before the next delivery.
    return Handling("deferred" if reply.status == 401 or reply.transient else "refused", reply.summary)


def _no_url(why: str) -> Callable[[], str]:
    def refuse() -> NoReturn:
        raise PermanentError(why)

    return refuse


def create_worker(
    work: Work,
    *,
    callback_origin: str | None = None,
    token: Token = None,
    result_in_response: bool = False,
    store: ExecutionStore | None = None,
    lease: float = 15 * 60,
    retry_for: float = 10 * 60,
    heartbeat_every: float | Literal["auto"] | None = "auto",
) -> Worker:
    """Makes a worker of `work(invocation, context)`, which may be `async`. Times are in seconds.

    Args:
        work: Returns `{"result": {…}}`, `{"blocks": […]}` or None. It runs on several threads at once.
        callback_origin: The API's URL. The token goes there only, and an invocation that names another is refused.
        token: One with the scope `workflow-runs.update`, or a function that picks one for an invocation.
        result_in_response: As on the destination. `callback_origin` and `token` are then optional.
        store: Remembers executions. By default, those of this process.
        lease: How long a claim in the store keeps other processes off an execution.
        retry_for: How long a callback is tried again after 429, 5xx or a network error.
        heartbeat_every: The longest time between two heartbeats. None sends only those that the work asks for.
            "auto" is a minute, and grows to five where the destination has no `heartbeatTimeout`.
    """
    if not callable(work):
        raise TypeError("create_worker takes the function that does the work as its first argument")
    origin = None if result_in_response and not token else check_origin(callback_origin)
    if origin and not callable(token):
        check_token(token)
    check_seconds("lease", lease)
    if heartbeat_every is not None and heartbeat_every != "auto":
        check_seconds("heartbeat_every", heartbeat_every)
    store = MemoryStore() if store is None else store
    return Worker(work, origin, token, result_in_response, store, lease, retry_for, heartbeat_every)
