"""A pulling worker with nothing but Python's standard library. Replace `work`, and keep the rest.

It only connects outwards. If the process dies, its heartbeats stop and another worker gets the invocation.
"""

import json
import os
import random
import signal
import sys
import threading
import time
from datetime import datetime, timezone
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit

MAX_CALLBACK_BYTES = 1024 * 1024
CALLBACK_TRIES = 10
IDLE_SECONDS = 5
MAX_HEARTBEAT_SECONDS = 30


def work(invocation: dict, ended: threading.Event) -> dict:
    """Returns {"result": {...}} or {"payload": {"blocks": [...]}}. An exception fails the stage.

    Long work should stop once `ended` is set: the stage has ended, and takes no result.
    """
    seen = invocation.get("data", {}).get("seen")
    if not isinstance(seen, list):
        raise ValueError("data.seen is missing; add it to the fields of the binding")
    ended.wait(float(os.environ.get("SECONDS_PER_OBJECT", "0")) * len(seen))  # Your model goes here.
    return {"result": {"decision": "review" if "person" in seen else "allow"}}


def setting(name: str) -> str:
    return os.environ.get(name, "").strip() or sys.exit(f"{name} is not set")


API = urlsplit(setting("STAGEWIRE_API_URL"))
TOKEN = setting("STAGEWIRE_TOKEN")
OPERATION = os.environ.get("OPERATION", "analyse")
if API.scheme != "https" and not (API.scheme == "http" and API.hostname in ("localhost", "127.0.0.1", "::1")):
    sys.exit("STAGEWIRE_API_URL must start with https://, unless it is on loopback: the token travels to it")


def is_transient(status: int) -> bool:
    return status in (0, 408, 429) or status >= 500


def post(path: str, body: str, tries: int = 1) -> tuple[int, str]:
    """Posts to the configured API only, and follows no redirect. Status 0 is no answer."""
    for attempt in range(tries):
        if attempt > 0:
            time.sleep(random.uniform(0.5, 1) * min(30, 0.25 * 2**attempt))
        connection = (HTTPSConnection if API.scheme == "https" else HTTPConnection)(API.netloc, timeout=35)
        try:
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
            connection.request("POST", path, body.encode(), headers)
            response = connection.getresponse()
            status, text = response.status, response.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            status, text = 0, str(error)
        finally:
            connection.close()
        if not is_transient(status):
            break
    return status, text


def keep_lease(claim: dict, stage_path: str, finished: threading.Event, ended: threading.Event) -> None:
    """Sends three heartbeats to a lease, so that two may be lost."""
    lease = datetime.fromisoformat(claim["leaseUntil"].replace("Z", "+00:00")) - datetime.now(timezone.utc)
    while not finished.wait(min(MAX_HEARTBEAT_SECONDS, max(0.25, lease.total_seconds() / 3))):
        if post(f"{stage_path}/heartbeat", json.dumps({"dispatchId": claim["dispatchId"]}))[0] == 410:
            return ended.set()


def handle(claim: dict) -> str:
    """Posts the output, or the reason why there is none. Returns what became of it."""
    invocation, finished, ended = claim["invocation"], threading.Event(), threading.Event()
    if "callback" not in invocation:  # completionMode: delivered
        try:
            work(invocation, ended)
            return "completed"
        except Exception as error:
            return f"dropped: {error!r}"

    path = urlsplit(invocation["callback"]["url"]).path
    stage_path = f"{path}/stages/{quote(OPERATION, safe='')}"
    threading.Thread(target=keep_lease, args=(claim, stage_path, finished, ended), daemon=True).start()
    try:
        envelope = {"schema": "uug.ai/workflow-result/v1", "stage": {"operation": OPERATION}}
        body = json.dumps({**envelope, **work(invocation, ended)}, allow_nan=False)
        if ended.is_set():
            return "the stage ended during the work"
        if len(body) > MAX_CALLBACK_BYTES:
            raise ValueError(f"the output is over the limit of {MAX_CALLBACK_BYTES} bytes")
        status, text = post(path, body, CALLBACK_TRIES)
        if status != 400:
            return f"the API answered {status} to the result"
        reason = f"the worker's output was refused: {text}"
    except Exception as error:
        reason = str(error) or type(error).__name__
    finally:
        finished.set()
    failure = json.dumps({"reason": reason[:1000], "dispatchId": claim["dispatchId"]})
    return f"the API answered {post(f'{stage_path}/failure', failure, CALLBACK_TRIES)[0]} to the failure"


def main() -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    print(f"Claiming {OPERATION}", flush=True)
    pause = 0.0
    while not stopping.wait(pause):
        status, text = post("/workflows/invocations/claim", json.dumps({"operation": OPERATION}))
        if is_transient(status):
            print(json.dumps({"message": "trying the API again", "status": status, "detail": text[:200]}), file=sys.stderr)
        elif status != 200:
            sys.exit(f"invocations of {OPERATION} cannot be claimed: the API answered {status}: {text[:800]!r}")
        claims = json.loads(text)["claims"] if status == 200 else []
        for claim in claims:
            print(json.dumps({"message": handle(claim), "runId": claim["invocation"]["runId"]}), file=sys.stderr)
        pause = 0 if claims else min(IDLE_SECONDS, max(0.25, pause * 2))


if __name__ == "__main__":
    main()
