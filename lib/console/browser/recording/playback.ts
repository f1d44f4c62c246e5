import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** What the player shares with the lists beside it. Its times count from the first frame. */
export interface Playback {
  readonly video: RefObject<HTMLVideoElement | null>;
  /** In seconds. Zero while there is nothing to play. */
  readonly duration: number;
  /** The first frame's time on the file's own clock, which a fragmented file need not start at zero. */
  readonly origin: number;
  setClock(clock: { origin: number; duration: number }): void;
  seek(seconds: number): void;
}

/** A time that was rounded down would show the frame before. */
export const INTO_FRAME = 0.001;

export function usePlayback(): Playback {
  const video = useRef<HTMLVideoElement>(null);
  const [{ origin, duration }, setClock] = useState({ origin: 0, duration: 0 });
  function seek(seconds: number): void {
    if (!video.current) return;
    video.current.currentTime = origin + Math.max(0, seconds) + INTO_FRAME;
    video.current.scrollIntoView({ block: 'nearest' });
  }
  return { video, origin, duration, setClock, seek };
}

/** The time of the frame on the screen. Only the component that asks is drawn again with each frame. */
export function useFrameTime(playback: Playback): number {
  const [time, setTime] = useState(playback.video.current?.currentTime ?? 0);
  useLayoutEffect(() => {
    const video = playback.video.current;
    if (!video) return undefined;
    let request = 0;
    const follow = (): void => {
      request = video.requestVideoFrameCallback((_now, { mediaTime }) => {
        setTime(mediaTime);
        follow();
      });
    };
    setTime(video.currentTime);
    follow();
    return () => video.cancelVideoFrameCallback(request);
  }, []);
  return time - playback.origin;
}
