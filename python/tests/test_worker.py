import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stagewire_worker import Delivery, MemoryStore, create_worker, poll, wsgi_app
from stagewire_worker._heartbeats import Heartbeats
from stagewire_worker.testing import sample_invocation


def handle(api, work, media=None, **options):
    worker = create_worker(work, **{"callback_origin": api.url, "token": "t", **options})
    return worker.handle(sample_invocation(callback={"url": f"{api.url}/run"}, media={"key": "a", **(media or {})}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"token": "t"}, "callback_origin must be the URL"),
        ({"callback_origin": "http://api.invalid", "token": "t"}, "must start with https"),
        ({"callback_origin": "https://api.invalid"}, "token is missing"),
        ({"callback_origin": "https://api.invalid", "token": "Bearer t"}, "give it alone"),
    ],
)
def test_settings_are_checked_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        create_worker(print, **options)


@pytest.mark.parametrize("secret", [None, "", " ", "whsec_", "whsec_!!!"])
def test_a_webhook_needs_a_real_secret(secret):
    with pytest.raises(ValueError, match="signing_secret"):
        wsgi_app(create_worker(print, result_in_response=True), signing_secret=secret)


def test_a_callback_outlasts_an_outage_and_a_rotated_token(api):
    statuses, tokens = iter([503, 401, 202]), iter(["old", "old", "new"])
    api.answer = lambda *_: (next(statuses), b"<html>", {})
    assert handle(api, print, token=lambda _: next(tokens), heartbeat_every=None).outcome == "completed"
    assert api.requests[-1][2] == "Bearer new"


def test_no_redirect_is_followed(api):
    api.answer = lambda *_: (302, {}, {"location": f"{api.url}/elsewhere"})
    assert handle(api, print, heartbeat_every=None).outcome == "refused"
    assert [path for path, *_ in api.requests] == ["/run"]


def test_an_exit_in_async_work_fails_only_its_stage(api):
    async def leave(*_):
        sys.exit("no GPU")

    for _ in range(2):
        assert handle(api, leave).detail == "SystemExit: no GPU"


def test_a_redelivery_joins_the_work_and_takes_over_its_lease(api):
    working, beaten, calls = threading.Event(), threading.Event(), []

    def answer(_, body):
        if body.get("dispatchId") == "second":
            beaten.set()
        return 200, {}, {}

    def work(*_):
        calls.append(working.set())
        assert beaten.wait(60)

    api.answer = answer
    worker = create_worker(work, callback_origin=api.url, token="t", heartbeat_every=0.1)
    invocation = sample_invocation(callback={"url": f"{api.url}/run"})
    with ThreadPoolExecutor() as pool:
        first = pool.submit(worker.handle, invocation, Delivery("first"))
        working.wait(60)
        assert worker.handle(invocation, Delivery("second")).outcome == first.result().outcome == "completed"
    assert len(calls) == 1


def test_a_download_renews_its_url_and_repeats_a_short_transfer(api):
    whole = iter([(200, b"fra", {"content-length": 6}), (200, b"frames", {})])
    answers = {"/old": (403, b"", {}), "/run/stages/test/media": (200, {"signedUrl": f"{api.url}/new"}, {})}
    api.answer = lambda path, _: next(whole) if path == "/new" else answers.get(path, (200, {}, {}))

    def work(_, context):
        return {"result": {"text": context.download().read_text()}}

    handle(api, work, {"signedUrl": f"{api.url}/old"}, heartbeat_every=None)
    assert api.requests[-1][1]["result"] == {"text": "frames"}
    assert {token for path, _, token in api.requests if path in ("/old", "/new")} == {None}


def test_a_download_reads_no_file_of_this_machine(api, tmp_path):
    (tmp_path / "own").write_text("private")
    handling = handle(api, lambda _, context: context.download(), {"signedUrl": (tmp_path / "own").as_uri()})
    assert "not an HTTP URL" in handling.detail


def test_an_empty_claim_waits_for_its_retry_after(api):
    stop, times = threading.Event(), []

    def answer(*_):
        times.append(time.monotonic())
        if len(times) == 2:
            stop.set()
        return 200, {"claims": []}, {"retry-after": 1}

    api.answer = answer
    poll(create_worker(print, callback_origin=api.url, token="t"), operation="a", idle=0.01, stop=stop)
    assert times[1] - times[0] >= 1


def test_the_store_lets_claims_lapse_and_forgets_the_oldest():
    store = MemoryStore(2)
    assert [store.claim("a", -1), store.claim("a", 60), store.claim("a", 60)] == ["claimed", "claimed", "busy"]
    store.complete("a")
    assert [store.claim(key, 60) for key in "abca"] == ["done", "claimed", "claimed", "claimed"]


@pytest.mark.parametrize(
    ("timeout", "worked", "pause"), [("0", 0, 60), ("0", 180, 240), ("0", 3600, 300), ("90", 3600, 60)]
)
def test_heartbeats_grow_seldom_only_without_a_lease(monkeypatch, timeout, worked, pause):
    delivery = Delivery.from_headers({"Stagewire-Heartbeat-Timeout": timeout}.get)
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    heartbeats = Heartbeats(None, [delivery], threading.RLock(), "auto", print)
    monkeypatch.setattr(time, "monotonic", lambda: worked)
    assert (heartbeats._due, heartbeats._interval) == (60 if timeout == "0" else 0.5, pause)
