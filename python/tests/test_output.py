import asyncio

import numpy as np
import pytest

from stagewire_worker import Cancelled, PermanentError, box, detection, marker, track
from stagewire_worker.testing import try_work


def test_numpy_values_become_json():
    result = {"score": np.float32(0.5), "seen": np.bool_(True), "counts": {np.int64(3): np.arange(2)}}
    assert try_work(lambda *_: {"result": result}).result == {"score": 0.5, "seen": True, "counts": {"3": [0, 1]}}


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"result": {"score": np.float32("nan")}}, r"\['score'\] is nan"),
        ({"result": {"seen": {1}}}, r"\['seen'\] is a set"),
        ({"decision": "allow"}, "must return"),
        ({"result": {}, "blocks": []}, "must return"),
        ({"result": {"text": "é" * 2**19}}, "over the limit"),
    ],
)
def test_an_output_that_cannot_be_sent_names_its_cause(output, cause):
    with pytest.raises(PermanentError, match=cause):
        try_work(lambda *_: output)


def test_a_marker_covers_its_span_in_unix_seconds():
    made = marker("motion", np.float32(1.5), np.float32(3.25), recorded_at=1790258400)
    assert made["data"] == {"name": "motion", "startTimestamp": 1790258401, "endTimestamp": 1790258404}
    with pytest.raises(ValueError, match="from the start of the clip"):
        marker("motion", 1790258401, recorded_at=1790258400)


def test_a_detection_takes_arrays():
    boxes = [box(np.int64(3), xyxy=np.array([1, 2, 3, 4]), at=np.float32(0.25), confidence=np.float32(0.5))]
    assert detection("yolo", [track(np.int32(7), boxes)], size=np.array([640, 360]))["data"] == {
        "source": {"runId": "yolo"},
        "coordinateSpace": "pixel",
        "media": {"width": 640, "height": 360},
        "tracks": [
            {"id": "7", "boxes": [dict(frame=3, timestampMs=250, x1=1, y1=2, x2=3, y2=4, confidence=0.5)]}  # noqa: C408
        ],
    }
    with pytest.raises(ValueError, match="either xywh or xyxy"):
        box(0, xywh=(1, 2, 3, 4), xyxy=(1, 2, 3, 4))


def test_the_kit_gives_a_copy_of_the_recording_and_removes_it(tmp_path):
    (tmp_path / "clip").write_text("frames")
    paths = []

    def work(invocation, context):
        paths.append(context.download())
        context.heartbeat(np.float32(0.5), "half")
        return {"result": {"text": paths[0].read_text(), **invocation["data"]}}

    tried = try_work(work, recording=tmp_path / "clip", data={"id": 2**60})
    assert tried.result == {"text": "frames", "id": 2**60}
    assert tried.heartbeats == [{"progress": 0.5, "message": "half"}]
    assert (paths[0].suffix, paths[0].exists()) == (".mp4", False)


def test_the_kit_refuses_a_percentage_as_progress():
    with pytest.raises(ValueError, match="from 0 to 1"):
        try_work(lambda _, context: context.heartbeat(50))


def test_async_work_is_cancelled_and_has_cleaned_up():
    cleaned = []

    async def work(_, context):
        try:
            context.heartbeat()
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    with pytest.raises(Cancelled):
        try_work(work, cancel_after=1)
    assert cleaned
