"""Markers and detections, from NumPy's numbers and from times within the clip.

Further keyword arguments are the contract's optional fields, under its names.
"""

import math
from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsInt

from ._output import plain

_LONGEST_CLIP = 10 * 365 * 86_400  # A time past this is Unix time.


def _fields(what: str, **given: object) -> dict[str, Any]:
    return {name: plain(value, f"the {what}'s {name}") for name, value in given.items() if value is not None}


def _within_clip(name: str, seconds: SupportsFloat) -> float:
    if not 0 <= float(seconds) < _LONGEST_CLIP:
        raise ValueError(f"{name} must be seconds from the start of the clip, not {seconds}")
    return float(seconds)


def marker(
    name: str,
    start: SupportsFloat,
    end: SupportsFloat | None = None,
    *,
    recorded_at: SupportsFloat | None,
    **fields: object,
) -> dict[str, Any]:
    """A span on the timeline, from `start` to `end` seconds into the clip. It is widened to whole seconds.

    Pass `context.recorded_at` as `recorded_at`.
    """
    if recorded_at is None:
        raise ValueError("recorded_at is None, as the sender did not say when the recording began; give its Unix time")
    first = math.floor(float(recorded_at) + _within_clip("start", start))
    last = None if end is None else math.ceil(float(recorded_at) + _within_clip("end", end))
    return {"type": "marker", "data": _fields("marker", name=name, startTimestamp=first, endTimestamp=last, **fields)}


def box(
    frame: SupportsInt,
    *,
    xywh: Iterable[SupportsFloat] | None = None,
    xyxy: Iterable[SupportsFloat] | None = None,
    at: SupportsFloat | None = None,
    **fields: object,
) -> dict[str, Any]:
    """A rectangle in one frame, `at` seconds into the clip: its top left corner and size, or two corners."""
    numbers = [float(number) for given in (xywh, xyxy) if given is not None for number in given]
    if len(numbers) != 4:
        raise ValueError("a box takes four numbers, as either xywh or xyxy")
    geometry = dict(zip(("x1", "y1", "x2", "y2") if xywh is None else ("x", "y", "w", "h"), numbers, strict=True))
    milliseconds = None if at is None else round(_within_clip("at", at) * 1000)
    return _fields("box", frame=int(frame), timestampMs=milliseconds, **geometry, **fields)


def track(track_id: str | SupportsInt, boxes: Iterable[dict[str, Any]], **fields: object) -> dict[str, Any]:
    """One object's boxes."""
    name = track_id if isinstance(track_id, str) else str(int(track_id))
    return {**_fields("track", id=name, **fields), "boxes": list(boxes)}


def detection(
    source: str,
    tracks: Iterable[dict[str, Any]],
    *,
    size: Iterable[SupportsInt] | None,
    fps: SupportsFloat | None = None,
    **fields: object,
) -> dict[str, Any]:
    """Tracked boxes. A recording has one detection for each `source`.

    `size` is the frame's width and height for boxes in pixels, or None for boxes from 0 to 1.
    """
    pixels = () if size is None else tuple(map(int, size))
    if size is not None and len(pixels) != 2:
        raise ValueError(f"size must be the frame's width and height, not {pixels}")
    media = _fields("detection", **dict(zip(("width", "height"), pixels, strict=False)), fps=fps)
    space = "pixel" if pixels else "normalized"
    data = _fields("detection", source={"runId": source}, coordinateSpace=space, media=media or None, **fields)
    return {"type": "detection", "data": {**data, "tracks": list(tracks)}}
