"""What a worker receives."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, cast

INVOCATION_SCHEMA = "uug.ai/workflow-invocation/v1"
MAX_INVOCATION_BYTES = 8 * 2**20


class _Always(TypedDict):
    schema: str
    executionId: str
    runId: str
    workflow: dict[str, Any]
    stage: dict[str, Any]
    tenant: dict[str, Any]
    media: dict[str, Any]


class Invocation(_Always, total=False):
    """A plain dict, with the contract's names. `data` holds the binding's fields."""

    traceId: str
    device: dict[str, Any]
    data: dict[str, Any]
    callback: dict[str, Any]


@dataclass(frozen=True)
class Delivery:
    """What came with an invocation."""

    dispatch_id: str | None = None
    recorded_at: float | None = None
    origin: str | None = None
    claimed_for: float | None = None
    """Set when it was claimed from the API: the seconds that the claim lasts without a heartbeat."""
    heartbeat_timeout: float | None = None
    """The destination's, in seconds. 0 says that there is no lease to keep."""

    @classmethod
    def from_claim(cls, claim: Mapping[str, object], claimed_for: float | None = None) -> "Delivery":
        """What is missing or malformed is left out."""
        dispatch_id, recorded_at, origin = (claim.get(name) for name in ("dispatchId", "recordedAt", "origin"))
        return cls(
            dispatch_id if isinstance(dispatch_id, str) and re.fullmatch("[!-~]{1,256}", dispatch_id) else None,
            _seconds(recorded_at),
            str(origin) if origin in ("automatic", "manual", "replay") else None,
            claimed_for,
            _seconds(claim.get("heartbeatTimeout")),
        )

    @classmethod
    def from_headers(cls, header: Callable[[str], object]) -> "Delivery":
        """`header` gives the value of a header, or of a message's attribute, by its name."""
        names = {
            "dispatchId": "Dispatch-Id",
            "recordedAt": "Recorded-At",
            "origin": "Origin",
            "heartbeatTimeout": "Heartbeat-Timeout",
        }
        return cls.from_claim({key: header(f"Stagewire-{name}") for key, name in names.items()})


def _seconds(value: object) -> float | None:
    return float(str(value)) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(value)) else None


def read_invocation(body: bytes) -> Invocation:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        raise ValueError("the invocation is not JSON") from None
    return check_invocation(value)


def check_invocation(value: object) -> Invocation:
    """Version 1 may gain fields, so only those that a worker relies on are checked."""
    if not isinstance(value, dict) or value.get("schema") != INVOCATION_SCHEMA:
        raise ValueError(f"an invocation is an object whose schema is {INVOCATION_SCHEMA}")
    paths = ["executionId", "runId", "workflow.id", "stage.operation", "media.key"]
    paths += ["tenant.organisationId", "tenant.projectId", *(["callback.url"] if "callback" in value else [])]
    for path in paths:
        member: object = value
        for step in path.split("."):
            member = member.get(step) if isinstance(member, dict) else None
        if not isinstance(member, str) or (not member and path in ("executionId", "runId", "stage.operation")):
            raise ValueError(f"the invocation's {path} must be text")
    for name in ("data", "device"):
        if not isinstance(value.get(name, {}), dict):
            raise ValueError(f"the invocation's {name} must be an object")
    return cast(Invocation, value)


def ids_of(invocation: Invocation) -> dict[str, Any]:
    return {
        "run_id": invocation["runId"],
        "operation": invocation["stage"]["operation"],
        "execution_id": invocation["executionId"],
        "trace_id": invocation.get("traceId"),
    }
