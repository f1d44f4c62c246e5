import { expect, test } from 'vitest';
import { boxAt, timeDetection } from '../../lib/console/browser/recording/tracks.ts';

const START = 1790258400;
const box = (frame, rest = {}) => ({ frame, x1: frame / 1000, y1: 0, x2: 1, y2: 1, ...rest });
const timed = (boxes, media?) => timeDetection({ media, tracks: [{ id: 'a', boxes }] }, 20, START);

test.each([
  ['its own offset', box(50, { timestampMs: 1500 }), { fps: 10 }, 1.5, false],
  ['its own Unix time', box(50, { timestampMs: START * 1000 + 1500 }), undefined, 1.5, false],
  [
    'the frame rate, when its time is a zero that stands for nothing',
    box(50, { timestampMs: 0 }),
    { fps: 10 },
    5,
    false,
  ],
  ['the number of frames', box(50), { fps: 0, frameCount: 100 }, 10, false],
  ['a guess, which is owned up to', box(50), undefined, 2, true],
])('a box is placed by %s', (_, given, media, time, isGuessed) => {
  expect(timed([given], media)).toMatchObject({ isGuessed, tracks: [{ times: [time] }] });
});

test('a box glides between samples, and is gone before, after and during a long gap', () => {
  const [track] = timed(
    [10, 14, 18, 60, 64].map((frame) => box(frame)),
    { fps: 10 },
  ).tracks;
  const frameShownAt = (time) => boxAt(track, time) && Math.round(boxAt(track, time).x1 * 1000);
  expect([1, 1.1, 1.7, 1.8, 6, 6.4].map(frameShownAt)).toEqual([10, 11, 17, 18, 60, 64]);
  expect([0.9, 1.9, 4, 5.9, 6.5].filter(frameShownAt)).toEqual([]);
});
