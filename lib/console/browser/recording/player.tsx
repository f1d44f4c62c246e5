import { Fragment, type VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { MINUTE } from '../../../contract/duration.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Loading } from '../ui/parts.tsx';
import { MarkerTimeline } from './marker-timeline.tsx';
import type { markersWithin, Recording } from './media.ts';
import { Overlay } from './overlay.tsx';
import type { Playback } from './playback.ts';
import type { TimedDetection } from './tracks.ts';

export interface PlayerProps {
  readonly recording: Recording;
  readonly playback: Playback;
  readonly detections: readonly TimedDetection[];
  readonly spans: ReturnType<typeof markersWithin>;
}

export function Player({
  recording,
  playback,
  detections,
  spans,
  startAt = 0,
}: PlayerProps & { startAt?: number }): VNode {
  const { key, tenant } = recording;
  const { video, duration, setDuration } = playback;
  const source = useResource<{ url: string; serial: number }>(key, async ({ get, previous }) => {
    const { signedUrl } = await get<{ signedUrl: string }>('media/url', { query: { key }, ...(tenant && { tenant }) });
    return { url: signedUrl, serial: (previous?.serial ?? 0) + 1 };
  });
  const [isBroken, setBroken] = useState(false);
  const [showsBoxes, setShowsBoxes] = useState(true);
  const [ratio, setRatio] = useState<number>();
  const screen = useRef<HTMLDivElement>(null);
  const place = useRef({ time: Math.max(0, startAt), isPlaying: false });
  const renewedAt = useRef(0);

  // A browser does not say why a video failed. An expired URL is the one cause that a new URL cures, so that is tried first.
  function onError({ currentTime, paused, readyState }: HTMLVideoElement): void {
    if (readyState > 0) place.current = { time: currentTime, isPlaying: !paused };
    if (Date.now() - renewedAt.current > MINUTE) return void renew();
    setBroken(true);
    setDuration(0);
  }
  async function renew(): Promise<void> {
    renewedAt.current = Date.now();
    await source.reload();
    setBroken(false);
  }
  function onLoaded(element: HTMLVideoElement): void {
    setRatio(element.videoWidth / element.videoHeight || 16 / 9);
    element.currentTime = place.current.time;
    element.autoplay = place.current.isPlaying;
  }

  if (isBroken) {
    return (
      <div class="notice" data-state="skipped" role="status">
        <p>
          <strong>The recording cannot be played. </strong>
          It is missing from the media bucket, or this browser does not know its format.
        </p>
        <Button onPress={renew}>Try again</Button>
      </div>
    );
  }
  return (
    <Loaded from={source} what="The video">
      {({ url, serial }) => (
        // A new URL gets a new video element, and all that follows its frames starts again with it.
        <Fragment key={serial}>
          {ratio === undefined && <Loading />}
          <div class="screen" ref={screen} hidden={ratio === undefined}>
            <div class="picture" style={{ '--ratio': ratio }}>
              {/* biome-ignore lint/a11y/useMediaCaption: a camera's recording has no captions; its markers are listed as text */}
              <video
                ref={video}
                src={url}
                aria-label={key}
                controls
                controlsList="nofullscreen"
                playsInline
                preload="metadata"
                onError={({ currentTarget }) => onError(currentTarget)}
                onLoadedMetadata={({ currentTarget }) => onLoaded(currentTarget)}
                // A recording that was streamed to its file has no length until it has been read to the end.
                onDurationChange={({ currentTarget }) => setDuration(currentTarget.duration)}
              />
              {duration > 0 && showsBoxes && <Overlay playback={playback} detections={detections} />}
            </div>
          </div>
          {duration > 0 && <MarkerTimeline playback={playback} spans={spans} />}
          {duration > 0 && startAt > duration && <p class="muted">That moment is after the end of this recording.</p>}
          {duration > 0 && (
            <div class="actions">
              {detections.length > 0 && (
                <label class="check grow">
                  <input type="checkbox" checked={showsBoxes} onChange={() => setShowsBoxes(!showsBoxes)} />
                  Show boxes
                </label>
              )}
              <Button kind="quiet" onPress={() => screen.current?.requestFullscreen()}>
                Full screen
              </Button>
            </div>
          )}
        </Fragment>
      )}
    </Loaded>
  );
}
