"""Does what an invocation's `data.job` says. conforming.ts is its twin."""

import asyncio
import os
import signal
import sys
import time
from pathlib import Path

from stagewire_worker import PermanentError, asgi_app, create_worker, poll, wsgi_app

env = os.environ


def say(line):
    os.write(1, f"{line}\n".encode())


def begin(invocation, context):
    job = invocation["data"]["job"]
    say(f"started {invocation['runId']}")
    if "progress" in job:
        context.heartbeat(job["progress"], "looking")
    return job


def is_held(job):
    return "gate" in job and not Path(job["gate"]).exists()


def end(job, context):
    if "raise" in job:
        raise (PermanentError if job.get("permanent") else RuntimeError)(job["raise"])
    if "bytes" in job:
        return {"result": {"text": "x" * job["bytes"]}}
    if "context" in job:
        return {"result": {"recordedAt": context.recorded_at, "origin": context.origin, "url": context.signed_url()}}
    return job.get("output")


def work(invocation, context):
    job = begin(invocation, context)
    while is_held(job) and not context.cancelled:
        time.sleep(0.02)
    say(f"left {invocation['runId']}")
    return end(job, context)


async def async_work(invocation, context):
    job = begin(invocation, context)
    try:
        while is_held(job):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    finally:
        say(f"left {invocation['runId']}")
    return await asyncio.to_thread(end, job, context)


worker = create_worker(
    async_work if "async" in sys.argv else work,
    callback_origin=env["STAGEWIRE_API_URL"],
    token=env["STAGEWIRE_TOKEN"],
    result_in_response="RESULT_IN_RESPONSE" in env,
)
options = {"signing_secret": env["STAGEWIRE_SIGNING_SECRET"], "answer_within": 0.2, "concurrency": 2, "retry_after": 7}

if "fastapi" in sys.argv:
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()
    app.add_route("/hook", asgi_app(worker, **options), methods=["POST"])
    say("ready")
    uvicorn.run(app, port=int(env["PORT"]), log_level="warning")
elif "flask" in sys.argv:
    from flask import Flask
    from werkzeug.middleware.dispatcher import DispatcherMiddleware

    app = Flask(__name__)
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/hook": wsgi_app(worker, **options)})
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    say("ready")
    app.run(port=int(env["PORT"]))
else:
    say("ready")
    poll(worker, operation=env["OPERATION"], concurrency=2, idle=0.2)
