"""The customer's side of a stage that Stagewire forwards."""

from ._api import ApiError
from ._asgi import asgi_app
from ._blocks import box, detection, marker, track
from ._context import Cancelled, Context
from ._invocation import Delivery, Invocation
from ._output import PermanentError
from ._poll import poll
from ._store import ExecutionStore, MemoryStore
from ._worker import Handling, Worker, create_worker
from ._wsgi import wsgi_app

__all__ = [
    "ApiError",
    "Cancelled",
    "Context",
    "Delivery",
    "ExecutionStore",
    "Handling",
    "Invocation",
    "MemoryStore",
    "PermanentError",
    "Worker",
    "asgi_app",
    "box",
    "create_worker",
    "detection",
    "marker",
    "poll",
    "track",
    "wsgi_app",
]
