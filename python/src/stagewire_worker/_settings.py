"""A worker's settings mostly come from the environment, so each is checked before an invocation needs it."""

import re
from urllib.parse import urlsplit

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}" + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def check_origin(url: str | None) -> str:
    origin = origin_of((url or "").strip())
    if not origin:
        raise ValueError(f"callback_origin must be the URL of the Stagewire API, not {url!r}")
    if origin.startswith("http:") and not _LOOPBACK.fullmatch(urlsplit(origin).hostname or ""):
        raise ValueError("callback_origin must start with https://, unless it is on loopback: the token travels to it")
    return origin


def check_token(text: str | None) -> str:
    """Never repeats the token, as `http.client` would in its own complaint about a header."""
    token = (text or "").strip()
    if not token:
        raise ValueError("token is missing; ask the operator for one with the scope workflow-runs.update")
    if not re.fullmatch("[!-~]+", token):
        raise ValueError('token holds a space or a line break; give it alone, without "Bearer"')
    return token


def check_count(name: str, value: int, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, int) and value >= least and (most is None or value <= most):
        return value
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")


def check_seconds(name: str, value: float) -> float:
    if isinstance(value, int | float) and value > 0:
        return value
    raise ValueError(f"{name} must be a number of seconds above 0, not {value!r}")
