import { Fragment, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { MINUTE } from '../../../contract/duration.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Loading } from '../ui/parts.tsx';
import { MarkerTimeline } from './marker-timeline.tsx';
import { Overlay } from './overlay.tsx';
import { INTO_FRAME } from './playback.ts';
import type { PlayerProps } from './player-props.ts';

const TROUBLES = {
  failed: 'It is missing from the media bucket, or this browser does not know its format.',
  pictureless: 'This browser cannot show its picture, which may be H.265. Try another browser.',
  stalled: 'The media bucket does not answer.',
};
const PATIENCE_MS = 15_000;

export function Player({
  recording,
  playback,
  detections,
  spans,
  startAt = 0,
}: PlayerProps & { startAt?: number }): VNode {
  const { key, tenant } = recording;
  const { video, origin, duration, setClock } = playback;
  const source = useResource<{ url: string; serial: number }>(key, async ({ get, previous }) => {
    const { signedUrl } = await get<{ signedUrl: string }>('media/url', { query: { key }, ...(tenant && { tenant }) });
    return { url: signedUrl, serial: (previous?.serial ?? 0) + 1 };
  });
  const [trouble, setTrouble] = useState<keyof typeof TROUBLES>();
  const [showsBoxes, setShowsBoxes] = useState(true);
  const [ratio, setRatio] = useState<number>();
  const screen = useRef<HTMLDivElement>(null);
  const place = useRef({ time: Math.max(0, startAt), isPlaying: false });
  const renewedAt = useRef(0);

  // A browser does not say why a video failed. An expired URL is the one cause that a new URL cures, so that is tried first.
  function onError({ currentTime, paused, readyState }: HTMLVideoElement): void {
    if (readyState > 0) place.current = { time: currentTime - origin, isPlaying: !paused };
    if (Date.now() - renewedAt.current > MINUTE) return void renew();
    giveUp('failed');
  }
  function giveUp(why: keyof typeof TROUBLES): void {
    setTrouble(why);
    setClock({ origin: 0, duration: 0 });
  }
  useEffect(() => {
    if (!source.value || trouble) return undefined;
    const timer = setTimeout(() => video.current?.readyState === 0 && giveUp('stalled'), PATIENCE_MS);
    return () => clearTimeout(timer);
  }, [source.value, trouble]);
  async function renew(): Promise<void> {
    renewedAt.current = Date.now();
    await source.reload();
    setTrouble(undefined);
  }
  function onLoaded(element: HTMLVideoElement): void {
    if (element.videoWidth === 0) {
      giveUp('pictureless');
      return;
    }
    setRatio(element.videoWidth / element.videoHeight);
  }
  /** Before any seek, the element stands at its first frame. */
  function onFirstFrame(element: HTMLVideoElement): void {
    const first = element.currentTime;
    // A recording that was streamed to its file has no length until it has been read to the end.
    element.ondurationchange = () => setClock({ origin: first, duration: lengthOf(element, first) });
    setClock({ origin: first, duration: lengthOf(element, first) });
    if (place.current.time > 0) element.currentTime = first + place.current.time + INTO_FRAME;
    if (place.current.isPlaying) element.play().catch(() => undefined);
  }

  if (trouble) {
    return (
      <div class="notice" data-state="skipped" role="status">
        <p>
          <strong>The recording cannot be played. </strong>
          {TROUBLES[trouble]}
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
                onLoadedData={({ currentTarget }) => currentTarget.videoWidth > 0 && onFirstFrame(currentTarget)}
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

function lengthOf({ duration }: HTMLVideoElement, first: number): number {
  return duration > first ? duration - first : duration;
}
