"""A webhook worker with nothing but Python's standard library. Replace `work`, and keep the rest.

It answers a delivery only after its callback, so the forwarder delivers again if the process dies.
The work must therefore fit in the destination's `timeout`.
"""

import base64
import hmac
import json
import os
import random
import sys
import threading
import time
from collections import OrderedDict
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

MAX_INVOCATION_BYTES = 8 * 1024 * 1024
MAX_CALLBACK_BYTES = 1024 * 1024
MAX_CLOCK_SKEW_SECONDS = 300
CALLBACK_TRIES = 5
REMEMBERED_EXECUTIONS = 100_000


def work(invocation: dict) -> dict:
    """Returns {"result": {...}} or {"payload": {"blocks": [...]}}. An exception fails the stage."""
    seen = invocation.get("data", {}).get("seen")
    if not isinstance(seen, list):
        raise ValueError("data.seen is missing; add it to the fields of the binding")
    return {"result": {"decision": "review" if "person" in seen else "allow"}}


def setting(name: str) -> str:
    return os.environ.get(name, "").strip() or sys.exit(f"{name} is not set")


API = urlsplit(setting("STAGEWIRE_API_URL"))
TOKEN = setting("STAGEWIRE_TOKEN")
KEYS = [base64.b64decode(key.removeprefix("whsec_")) for key in setting("STAGEWIRE_SIGNING_SECRET").split()]

executions: OrderedDict[str, str] = OrderedDict()
executions_lock = threading.Lock()


def is_signed(headers: Message, body: bytes) -> bool:
    """Standard Webhooks: an HMAC of the id, the time and the body's bytes."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or len(timestamp) > 12 or abs(time.time() - int(timestamp)) > MAX_CLOCK_SKEW_SECONDS:
        return False
    content = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = [b"v1," + base64.b64encode(hmac.digest(key, content, "sha256")) for key in KEYS]
    given = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(ours, theirs) for ours in expected for theirs in given)


def post(path: str, body: bytes) -> tuple[int, str]:
    """Posts to the configured API only, and tries 429, 5xx and network errors again. Status 0 is no answer."""
    for attempt in range(CALLBACK_TRIES):
        if attempt > 0:
            time.sleep(random.uniform(0.125, 0.25) * 2**attempt)
        connection = (HTTPSConnection if API.scheme == "https" else HTTPConnection)(API.netloc, timeout=35)
        try:
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            status, text = response.status, response.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            status, text = 0, str(error)
        finally:
            connection.close()
        if 0 < status < 500 and status != 429:
            break
    return status, text


def answer(invocation: dict, path: str, operation: str, dispatch: dict) -> tuple[int, bool]:
    """Posts the output, or the reason why there is none. Returns the API's status, and whether a result went."""
    try:
        envelope = {"schema": "uug.ai/workflow-result/v1", "stage": {"operation": operation}}
        body = json.dumps({**envelope, **work(invocation)}, allow_nan=False).encode()
        if len(body) > MAX_CALLBACK_BYTES:
            raise ValueError(f"the output is over the limit of {MAX_CALLBACK_BYTES} bytes")
        status, text = post(path, body)
        if status != 400:
            return status, True
        reason = f"the worker's output was refused: {text}"
    except Exception as error:
        reason = str(error) or type(error).__name__
    failure = json.dumps({"reason": reason[:1000], **dispatch}).encode()
    return post(f"{path}/stages/{quote(operation, safe='')}/failure", failure)[0], False


def handle(body: bytes, dispatch_id: str) -> tuple[int, str]:
    """The forwarder tries a 503 again, and fails the stage on a 400 or 422."""
    try:
        invocation = json.loads(body)
        execution_id, operation = str(invocation["executionId"]), str(invocation["stage"]["operation"])
        callback = urlsplit(str(invocation["callback"]["url"]))
        if invocation["schema"] != "uug.ai/workflow-invocation/v1":
            raise ValueError("unknown schema")
    except (ValueError, KeyError, TypeError):
        return 400, "this is not an invocation with a callback"
    if (callback.scheme, callback.netloc) != (API.scheme, API.netloc):
        return 422, "callback.url is not on STAGEWIRE_API_URL"

    # A manual retry, or a run that is opened again, is a new dispatch of the same execution.
    key = f"{execution_id}:{dispatch_id}"
    with executions_lock:
        if key in executions:
            return (200, "done before") if executions[key] == "done" else (503, "still working on it")
        executions[key] = "busy"
        while len(executions) > REMEMBERED_EXECUTIONS:
            executions.popitem(last=False)
    status, was_result = answer(invocation, callback.path, operation, {"dispatchId": dispatch_id} if dispatch_id else {})
    with executions_lock:
        if was_result and status in (200, 202):
            # A copy that has lost its dispatch id is then known as well.
            executions[key] = executions[f"{execution_id}:"] = "done"
        else:
            executions.pop(key, None)
    return {200: 200, 202: 200, 409: 200, 410: 200, 404: 422}.get(status, 503), f"the API answered {status}"


class Webhook(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_INVOCATION_BYTES:
            return self.reply(413, f"send a Content-Length of at most {MAX_INVOCATION_BYTES}")
        body = self.rfile.read(int(length))
        if not is_signed(self.headers, body):
            return self.reply(401, "the signature is not valid")
        self.reply(*handle(body, self.headers.get("Stagewire-Dispatch-Id", "")))

    def reply(self, status: int, detail: str) -> None:
        body = json.dumps({"detail": detail}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    host, port = os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "4781"))
    server = ThreadingHTTPServer((host, port), Webhook)
    print(f"Listening on {host}:{port}", flush=True)
    server.serve_forever()
