import type { VNode } from 'preact';
import { formatOffset } from '../ui/time.tsx';
import { type Playback, useFrameTime } from './playback.ts';
import type { PlayerProps } from './player-props.ts';

const MAX_LANES = 5;
const MAX_MARKS = 300;

/** A lane for each name of a marker. A click on a marker goes to its start, and elsewhere in a lane to that time. */
export function MarkerTimeline({ playback, spans }: Pick<PlayerProps, 'playback' | 'spans'>): VNode | null {
  const { duration, seek } = playback;
  if (spans.size === 0) return null;
  const marks = [...spans].slice(0, MAX_MARKS).map(([{ name }, span]) => ({ name, ...span }));
  const length = Number.isFinite(duration) ? duration : Math.max(1, ...marks.map(({ to }) => to));
  const names = [...new Set(marks.map(({ name }) => name))];
  const own = names.length > MAX_LANES ? names.slice(0, MAX_LANES - 1) : names;
  const lanes = Map.groupBy(marks, ({ name }) => (own.includes(name) ? name : `${names.length - own.length} others`));
  const percent = (seconds: number): string => `${(100 * seconds) / length}%`;
  const seekToPointer = ({ currentTarget, clientX }: { currentTarget: Element; clientX: number }): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    seek(((clientX - left) / width) * length);
  };
  return (
    <div class="lanes">
      {[...lanes].map(([lane, members]) => (
        <div key={lane} class="lane">
          <span title={lane}>{lane}</span>
          <div class="track" onPointerDown={(event) => event.target === event.currentTarget && seekToPointer(event)}>
            {members.map(({ name, from, to }) => (
              <button
                type="button"
                class="mark"
                title={`${name} at ${formatOffset(from)}`}
                style={{ left: `min(${percent(from)}, 100% - 8px)`, width: percent(to - from) }}
                onClick={() => seek(from)}
              />
            ))}
          </div>
        </div>
      ))}
      <div class="lane" aria-hidden="true">
        <span />
        <div class="axis">
          <span>0:00</span>
          <span>{formatOffset(length / 2)}</span>
          <span>{formatOffset(length)}</span>
        </div>
      </div>
      <Playhead playback={playback} length={length} />
      {spans.size > MAX_MARKS && (
        <p class="muted">{`These are the first ${MAX_MARKS} markers; the list has them all.`}</p>
      )}
    </div>
  );
}

function Playhead({ playback, length }: { playback: Playback; length: number }): VNode {
  return <span class="playhead" style={{ '--at': Math.min(1, useFrameTime(playback) / length) }} />;
}
