"""Runs a worker's function in a unit test, with no stack and no variables."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._calling import Work, call
from ._context import Cancelled, Context
from ._invocation import INVOCATION_SCHEMA, Delivery, Invocation, read_invocation
from ._output import RESULT_SCHEMA, encode, plain, result_body

__all__ = ["Tried", "sample_invocation", "try_work"]

_RUN_ID = "0" * 23 + "1"


@dataclass(frozen=True)
class Tried:
    """What would be posted, as it reads after JSON."""

    result: dict[str, Any] | None
    blocks: list[dict[str, Any]] | None
    heartbeats: list[dict[str, object]]


def sample_invocation(**fields: object) -> Invocation:
    """A valid invocation with these fields, as a worker reads it off the wire."""
    url = f"https://api.invalid/workflows/runs/{_RUN_ID}"
    sample = {
        "schema": INVOCATION_SCHEMA,
        "executionId": "wfx_" + "0" * 64,
        "runId": _RUN_ID,
        "workflow": {"id": "test", "name": "test"},
        "stage": {"operation": "test"},
        "tenant": {"organisationId": "acme", "projectId": "acme"},
        "media": {"key": "yard/1790258400_gate.mp4"},
        "device": {"key": "gate", "name": "Yard gate"},
        "callback": {"url": url, "method": "POST", "resultSchema": RESULT_SCHEMA},
    }
    return read_invocation(encode(plain({**sample, **fields}, "the sample")))


def try_work(
    work: Work,
    *,
    recording: str | os.PathLike[str] | None = None,
    recorded_at: float = 1790258400,
    origin: str = "automatic",
    cancel_after: int | None = None,
    **fields: object,
) -> Tried:
    """Runs `work` once on `sample_invocation(**fields)`, and raises what it raises or why its output cannot be sent.

    Args:
        recording: The file that `context.download` gives a copy of.
        cancel_after: The stage ends after this many heartbeats, and `Cancelled` is raised.
    """
    invocation = sample_invocation(**fields)
    heartbeats: list[dict[str, object]] = []

    def signed_url() -> str:
        if "signedUrl" not in invocation["media"]:
            raise LookupError("there is no signed URL: give try_work a recording, or the sample a media.signedUrl")
        return str(invocation["media"]["signedUrl"])

    class TestContext(Context):
        def _fetch(self, url: str | None, path: Path) -> None:
            if recording is None:
                super()._fetch(url, path)
            else:
                shutil.copyfile(recording, path)

    def report(progress: dict[str, object]) -> None:
        heartbeats.append(progress)
        if len(heartbeats) == cancel_after:
            context._cancel()

    context = TestContext(invocation, Delivery(recorded_at=recorded_at, origin=origin), signed_url)
    context._report = report
    if cancel_after == 0:
        context._cancel()
    try:
        output = call(work, context)
    finally:
        if context.cancelled:
            raise Cancelled
    if context._flaw:
        raise ValueError(context._flaw)
    posted = json.loads(result_body(invocation["stage"]["operation"], output))
    return Tried(posted.get("result"), posted.get("payload", {}).get("blocks"), heartbeats)
