"""From what the work returned or raised, to what the API is told."""

import json
import math
from collections.abc import Mapping
from typing import Any

RESULT_SCHEMA = "uug.ai/workflow-result/v1"
_MAX_RESULT_BYTES = 2**20
_MAX_REASON_BYTES = 1000
_MAX_CAUSES = 5


class PermanentError(Exception):
    """An error that no retry can cure: the stage fails at once, with this message."""


def plain(value: Any, path: str = "the output") -> Any:
    """JSON's types for those of NumPy, PyTorch and whatever else has `tolist`."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {plain(key, path): plain(member, f"{path}[{key!r}]") for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member, f"{path}[{index}]") for index, member in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        raise PermanentError(f"{path} is {value}, which JSON cannot hold; return None instead")
    if value is None or isinstance(value, str | int | float):
        return value
    raise PermanentError(f"{path} is a {type(value).__name__}, which JSON cannot hold")


def encode(value: object) -> bytes:
    # Half a surrogate pair becomes its JSON escape.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def result_body(operation: str, output: object) -> bytes:
    channel: dict[str, object]
    match plain(output):
        case None:
            channel = {"result": {}}
        case {"result": dict(result), **rest} if rest.get("blocks") is None:
            channel = {"result": result}
        case {"blocks": list(blocks), **rest} if rest.get("result") is None:
            channel = {"payload": {"blocks": blocks}}
        case _:
            raise PermanentError('the function must return {"result": {…}}, {"blocks": […]} or None')
    body = encode({"schema": RESULT_SCHEMA, "stage": {"operation": operation}, **channel})
    if len(body) > _MAX_RESULT_BYTES:
        raise PermanentError(
            f"the output is {len(body):,} bytes, over the limit of {_MAX_RESULT_BYTES:,} bytes; "
            "send a reference to large data"
        )
    return body


def clip(text: str, limit: int = _MAX_REASON_BYTES) -> str:
    encoded = text.encode(errors="replace")
    return encoded.decode() if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "…"


def reason_of(error: BaseException) -> str:
    """An exception with its causes. Its type is part of it: a KeyError's message is only the key."""
    said: list[str] = []
    cause: BaseException | None = error
    while cause is not None and len(said) <= _MAX_CAUSES:
        name, text = type(cause).__name__, str(cause)
        said.append(name if not text else text if isinstance(cause, PermanentError) else f"{name}: {text}")
        cause = cause.__cause__
    return clip(": ".join(said))
