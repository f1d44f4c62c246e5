import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

from ._api import back_off
from ._settings import origin_of

_TRIES = 5
_SILENCE = 60
_CHUNK_BYTES = 2**20


def download(url: str | None, renew: Callable[[], str], path: Path, sleep: Callable[[float], None]) -> None:
    """Streams a recording to `path`. It renews an expired URL once, and starts again after a broken transfer."""
    renewed = url is None
    url = url or renew()
    for tries in range(_TRIES):
        try:
            return _copy(url, path, sleep)
        except HTTPError as error:
            error.close()
            cause = f"the storage answered {error.code}"
            # S3 answers 400 when the signer's session has expired, and 403 when the URL has.
            if error.code in (400, 403) and not renewed:
                url, renewed = renew(), True
            elif error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, HTTPException) as error:
            cause = str(error)
        sleep(back_off(tries, 5))
    path.unlink(missing_ok=True)
    raise OSError(f"the recording could not be downloaded: {cause}")


def _copy(url: str, path: Path, sleep: Callable[[float], None]) -> None:
    # `urlopen` would also read a file of this machine.
    if not origin_of(url):
        raise ValueError("media.signedUrl is not an HTTP URL")
    with urllib.request.urlopen(url, timeout=_SILENCE) as response, path.open("wb") as file:
        while chunk := response.read(_CHUNK_BYTES):
            sleep(0)  # It raises once the stage has ended.
            file.write(chunk)
        if response.length:
            raise OSError(f"the transfer ended {response.length:,} bytes early")
