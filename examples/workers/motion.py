"""Finds motion in a recording with OpenCV, and returns a detection with a marker for each stretch of it.

pip install ./python opencv-python-headless
STAGEWIRE_API_URL=… STAGEWIRE_TOKEN=… python examples/workers/motion.py

The operation's destination is `pull`, and its binding has `includeSignedUrl: true`.
"""

import logging
import os

import cv2

from stagewire_worker import PermanentError, box, create_worker, detection, marker, poll, track

LEAST_CHANGE = 25  # Of a pixel's brightness, out of 255.
LEAST_AREA = 0.0005  # Of the frame.
PAUSE = 1.0  # So many seconds of stillness end a stretch.
BOXES_A_SECOND = 5
# One result holds 64 blocks and 1 MiB.
MAX_MARKERS = 63
MAX_BOXES = 8000


def samples(video, context):
    """Yields a few frames of each second, with their numbers and times, as smooth grey pictures."""
    frames, fps = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
    step = max(1 / BOXES_A_SECOND, frames / fps / MAX_BOXES if fps > 0 else 0)
    number, due = -1, 0
    while video.grab():
        number += 1
        # The frame's own time, since a camera's frame rate varies.
        at = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if at + 0.001 >= due:
            due = at + step
            context.heartbeat(min(1, number / frames) if frames > 0 else None)
            yield number, at, cv2.GaussianBlur(cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2GRAY), (5, 5), 0)


def stretches_of_motion(video, context):
    """Each stretch lists its times, with a box around all that has changed since the sample before."""
    stretches, before = [], None
    for number, at, picture in samples(video, context):
        changed = cv2.compare(cv2.absdiff(picture, picture if before is None else before), LEAST_CHANGE, cv2.CMP_GT)
        before = picture
        if cv2.countNonZero(changed) < LEAST_AREA * changed.size:
            continue
        if not stretches or (at - stretches[-1][-1][0] > PAUSE and len(stretches) < MAX_MARKERS):
            stretches.append([])
        stretches[-1].append((at, box(number, xywh=cv2.boundingRect(changed), at=at)))
    return stretches


def find_motion(invocation, context):
    video = cv2.VideoCapture(str(context.download()))
    try:
        if not video.isOpened():
            raise PermanentError(f"OpenCV cannot read {invocation['media']['key']}")
        size = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        stretches = stretches_of_motion(video, context)
    finally:
        video.release()
    if not stretches:
        return None
    tracks, markers = [], []
    for number, stretch in enumerate(stretches):
        times, boxes = zip(*stretch, strict=True)
        tracks.append(track(number, boxes, label="motion"))
        link = {"runId": "motion", "trackId": str(number)}
        markers.append(marker("motion", times[0], times[-1], recorded_at=context.recorded_at, detections=[link]))
    return {"blocks": [detection("motion", tracks, size=size), *markers]}


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    operation = os.environ.get("OPERATION", "analyse")
    worker = create_worker(
        find_motion, callback_origin=os.environ.get("STAGEWIRE_API_URL"), token=os.environ.get("STAGEWIRE_TOKEN")
    )
    print(f"Claiming {operation}", flush=True)
    poll(worker, operation=operation)
