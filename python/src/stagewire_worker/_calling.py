"""Calls the work, be it plain or `async`."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from ._context import Context

Work = Callable[[Any, Context], object]

_starting = threading.Lock()


@cache
def _shared_loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for all work, so that a client which the work keeps stays usable. A forked process gets its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="stagewire-loop", daemon=True).start()
    return loop


def call(work: Work, context: Context, loop: asyncio.AbstractEventLoop | None = None) -> object:
    """Blocks until the work has ended. What is `async` runs on `loop`, and is cancelled with its stage."""
    with context._cleanup:
        output = work(context._invocation, context)
        if not inspect.isawaitable(output):
            return output
        with _starting:
            loop = loop or _shared_loop(os.getpid())
        output, error = asyncio.run_coroutine_threadsafe(_settle(output, context), loop).result()
        if error:
            raise error
        return output


async def _settle(output: Awaitable[object], context: Context) -> tuple[object, BaseException | None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    context._interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
    if context.cancelled:
        task.cancel()
    try:
        return await output, None
    except BaseException as error:  # Left to the task, a `SystemExit` would stop the loop under all other work.
        return None, error
    finally:
        context._interrupt = lambda: None
