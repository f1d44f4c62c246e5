import os
import re
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import SupportsFloat

from ._download import download
from ._invocation import Delivery, Invocation, ids_of
from ._log import log
from ._output import clip

_MESSAGE_BYTES = 200


class Cancelled(BaseException):
    """The stage has ended, so the work has no more use. Like asyncio's, it passes `except Exception`."""


class Context:
    """The second argument of the work."""

    recorded_at: float | None
    """The recording's start, in Unix seconds."""
    origin: str | None
    """`automatic`, `manual` or `replay`. Work with an effect on the world should leave a replay alone."""

    def __init__(self, invocation: Invocation, delivery: Delivery, signed_url: Callable[[], str]) -> None:
        self.recorded_at = delivery.recorded_at
        self.origin = delivery.origin
        self._invocation = invocation
        self._signed_url = signed_url
        self._report: Callable[[dict[str, object]], None] = lambda _: None
        self._interrupt: Callable[[], object] = lambda: None
        self._ended = threading.Event()
        self._cleanup = ExitStack()
        self._flaw: str | None = None

    @property
    def cancelled(self) -> bool:
        """Whether a heartbeat has learnt that the stage has ended. The work's output is then dropped."""
        return self._ended.is_set()

    def sleep(self, seconds: float) -> None:
        """Waits, and raises `Cancelled` as soon as the stage has ended."""
        if self._ended.wait(seconds):
            raise Cancelled

    def heartbeat(self, progress: SupportsFloat | None = None, message: str | None = None) -> None:
        """Shows progress, from 0 to 1, on the stage. It never waits, and raises `Cancelled` once that has ended."""
        self.sleep(0)
        latest: dict[str, object] = {} if message is None else {"message": clip(str(message), _MESSAGE_BYTES)}
        if isinstance(progress, SupportsFloat) and 0 <= float(progress) <= 1:
            latest["progress"] = float(progress)
        elif progress is not None and not self._flaw:
            self._flaw = f"progress must be a number from 0 to 1, not {progress!r}"
            log("a heartbeat is flawed", **ids_of(self._invocation), detail=self._flaw)
        self._report(latest)

    def signed_url(self) -> str:
        """A new URL of the recording. The binding must set `includeSignedUrl`."""
        return self._signed_url()

    def download(self, to: str | os.PathLike[str] | None = None) -> Path:
        """Saves the recording, by default in a file that is removed when the work ends."""
        media = self._invocation["media"]
        if to is None:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            suffix = re.search(r"\.[A-Za-z0-9]{1,8}\Z", media["key"])
            to = Path(folder, "recording" + (suffix[0] if suffix else ""))
        self._fetch(media.get("signedUrl"), Path(to))
        return Path(to)

    def _fetch(self, url: str | None, path: Path) -> None:
        download(url, self._signed_url, path, self.sleep)

    def _cancel(self) -> None:
        self._ended.set()
        self._interrupt()
