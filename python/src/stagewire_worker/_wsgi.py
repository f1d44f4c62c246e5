import sys
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from http import HTTPStatus
from typing import Any

from ._invocation import MAX_INVOCATION_BYTES
from ._webhook import SigningSecret, Started, Webhook
from ._worker import Worker

WsgiApp = Callable[[dict[str, Any], Callable[..., object]], Iterable[bytes]]

_CHUNK_BYTES = 2**16


def wsgi_app(
    worker: Worker,
    *,
    signing_secret: SigningSecret,
    answer_within: float | None = 5,
    concurrency: int | None = None,
    retry_after: float = 30,
) -> WsgiApp:
    """A webhook for Flask, Django or any WSGI server. Its options are those of `asgi_app`."""
    webhook = Webhook(worker, signing_secret, answer_within, concurrency, retry_after)

    def app(environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        def header(name: str) -> str | None:
            key = name.upper().replace("-", "_")
            return environ.get(key if key == "CONTENT_LENGTH" else f"HTTP_{key}")

        answer = webhook.take(environ["REQUEST_METHOD"], _read(environ), header)
        if isinstance(answer, Started):
            wait([answer.handling], answer.patience)
            answer = answer.answer()
        start_response(f"{answer.status} {HTTPStatus(answer.status).phrase}", answer.headers)
        return [answer.body]

    return app


def _read(environ: dict[str, Any]) -> bytes:
    """Reads to the end even past the limit, so that the sender gets the answer and not a broken connection."""
    length = environ.get("CONTENT_LENGTH") or ""
    left = int(length) if length.isdecimal() else sys.maxsize if environ.get("wsgi.input_terminated") else 0
    body = bytearray()
    while left > 0 and (chunk := environ["wsgi.input"].read(min(left, _CHUNK_BYTES))):
        left -= len(chunk)
        if len(body) <= MAX_INVOCATION_BYTES:
            body += chunk
    return bytes(body)
