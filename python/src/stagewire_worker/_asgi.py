import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from ._invocation import MAX_INVOCATION_BYTES
from ._webhook import Answer, SigningSecret, Webhook
from ._worker import Worker

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class AsgiApp:
    """A class, because Starlette takes a function that is given as a route for a view."""

    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        if scope["type"] != "http" or (body := await _read(receive)) is None:
            return
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in scope["headers"]}
        taken = self._webhook.take(scope["method"], body, headers.get, asyncio.get_running_loop())
        if isinstance(taken, Answer):
            return await _answer(send, taken)
        work = asyncio.wrap_future(taken.handling)
        await asyncio.wait([work], timeout=taken.patience)
        await _answer(send, taken.answer())
        # A server that stops waits for its requests, and so for this work.
        await work

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await asyncio.to_thread(self._webhook.worker.drain)
        await send({"type": "lifespan.shutdown.complete"})


async def _read(receive: Receive) -> bytes | None:
    """Reads to the end even past the limit, so that the sender gets the answer. None if the sender has left."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        if len(body) <= MAX_INVOCATION_BYTES:
            body += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(body)
    return None


async def _answer(send: Send, answer: Answer) -> None:
    headers = [(name.encode(), value.encode()) for name, value in answer.headers]
    await send({"type": "http.response.start", "status": answer.status, "headers": headers})
    await send({"type": "http.response.body", "body": answer.body})


def asgi_app(
    worker: Worker,
    *,
    signing_secret: SigningSecret,
    answer_within: float | None = 5,
    concurrency: int | None = None,
    retry_after: float = 30,
) -> AsgiApp:
    """A webhook for FastAPI, Starlette or any ASGI server. `async` work runs on the server's loop.

    Args:
        signing_secret: The destination's `whsec_…`, or several between spaces. False accepts unsigned requests.
        answer_within: Work that takes more seconds is answered with 202, and goes on. None always waits.
        concurrency: How many invocations are worked on at once. Any more get 429, and are delivered again.
        retry_after: The `Retry-After` of that 429, in seconds.
    """
    return AsgiApp(Webhook(worker, signing_secret, answer_within, concurrency, retry_after))
