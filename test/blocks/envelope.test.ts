import { expect, test } from 'vitest';
import { BLOCK_TYPES, entriesOf, readEnvelope } from '../../lib/blocks/envelope.ts';
import { InputError } from '../../lib/contract/errors.ts';
import { parseJson } from '../../lib/contract/json.ts';
import { checkOutput } from '../../lib/runs/output.ts';
import { vectors } from '../support/vectors.ts';

const { run, cases } = vectors('blocks');
const recording = {
  key: run.key,
  tenant: { organisationId: run.organisationId, projectId: run.projectId },
  device: { deviceKey: run.deviceKey },
};
const mirror = (payload) => readEnvelope(payload).mirrorFor(recording);
const one = (type, data) => ({ blocks: [{ type, data }] });
const detection = (boxes, rest = {}) =>
  one('detection', { source: { runId: 'r' }, coordinateSpace: 'normalized', tracks: [{ id: 1, boxes }], ...rest });
const box = { frame: 0, x: 0, y: 0, w: 0.5, h: 0.5 };

test.each(cases.filter(({ accepted }) => accepted))('Hub stores the same: $name', ({ payload, stored }) => {
  const mirrored = mirror(payload);
  const all = Object.entries(BLOCK_TYPES).flatMap(([type, { mirror }]) =>
    (mirrored[mirror] ?? []).map((block) => ({ type, ...block })),
  );
  expect(all).toMatchObject(stored);
});

test.each(cases.filter(({ accepted }) => !accepted))('Hub refuses it too: $name', ({ payload }) => {
  expect(() => mirror(payload)).toThrow(InputError);
  expect(() => mirror(payload)).toThrow(/^payload\.blocks/);
});

test.each([
  [one('marker', { name: 'é'.repeat(33), startTimestamp: 1 }), 'name is longer than the limit of 64 bytes'],
  [one('media-patch', { mediaKey: 'other.mp4', star: true }), "mediaKey is not this run's recording"],
  [one('media-patch', { star: true }), 'needs mediaKey or mediaId'],
  [one('media-patch', { mediaId: 'a'.repeat(24), star: true, owner: 'me' }), 'remove "owner"'],
  [detection([box], { coordinateSpace: 'pixel' }), 'needs a positive width and height'],
  [detection([{ ...box, x: 2 }]), 'no usable box'],
  [detection([], { tracks: [1, '1'].map((id) => ({ id, boxes: [box] })) }), 'tracks[1].id repeats "1"'],
  [detection([], { tracks: Array.from({ length: 5001 }, (_, id) => ({ id, boxes: [box] })) }), 'limit of 5000'],
])('a bad block is refused with its field (%#)', (payload, cause) => {
  expect(() => mirror(payload)).toThrow(cause);
});

test('an end before the start becomes the start, and 1790258400.0 is a whole number', () => {
  const data = parseJson(
    '{"name":"a","startTimestamp":1790258400.0,"endTimestamp":5,"metadata":{"id":9007199254740993}}',
  );
  const [stored] = mirror(one('marker', data)).markers;
  expect(stored).toMatchObject({ startTimestamp: 1790258400, endTimestamp: 1790258400, duration: 0 });
  expect(JSON.stringify(stored.metadata)).toBe('{"id":9007199254740993}');
});

test('the last box of a frame wins, exactly 0.01 outside is clamped, and a dropped box is named', () => {
  const payload = detection([box, { frame: 0, x1: -0.01, y1: 0, x2: 1.01, y2: 1 }, { ...box, frame: 1, x: -0.02 }]);
  expect(JSON.stringify(mirror(payload).detections[0].tracks[0].boxes)).toBe(
    '[{"frame":0,"x1":0,"y1":0,"x2":1,"y2":1}]',
  );
  expect(readEnvelope(payload).warnings).toEqual([
    'payload.blocks[0].data.tracks[0].boxes[2] was dropped: it is outside the frame',
  ]);
});

test('of two blocks with one identity, the later is stored', () => {
  const blocks = ['first', 'second'].map((description) => ({
    type: 'marker',
    data: { name: 'a', startTimestamp: 1, description },
  }));
  expect(entriesOf(mirror({ blocks }), recording).map(({ value }) => value.description)).toEqual(['second']);
  expect(readEnvelope({ blocks }).warnings).toEqual([
    'payload.blocks[1] replaces blocks[0]: both are the marker "a" at 1',
  ]);
  const twice = [...detection([box]).blocks, ...detection([box]).blocks];
  expect(readEnvelope({ blocks: twice }).warnings).toEqual([expect.stringContaining('both are the detection')]);
});

test.each([
  [{ startTimestamp: 12 }, 'startTimestamp looks like an offset into the recording'],
  [{ startTimestamp: 1790258400000 }, 'startTimestamp must be in Unix seconds; this looks like milliseconds'],
  [{ startTimestamp: 1790258400, endTimestamp: 1790258401000 }, 'endTimestamp must be in Unix seconds'],
  [{ startTimestamp: 1790258400, events: [{ startTimestamp: 1790258401000 }] }, 'events[0].startTimestamp must be'],
])('a marker with %j is refused', (times, cause) => {
  const read = () => readEnvelope(one('marker', { name: 'a', ...times }));
  expect(() => read().mirrorFor({ ...recording, recordingTimestamp: 1790258400 })).toThrow(cause);
});

test('a camera whose clock was never set keeps its markers', () => {
  const { mirrorFor } = readEnvelope(one('marker', { name: 'a', startTimestamp: 12 }));
  expect(mirrorFor({ ...recording, recordingTimestamp: 5 }).markers).toMatchObject([{ startTimestamp: 12 }]);
});

test('corners count when the other form is all zeros', () => {
  const corners = { frame: 0, x1: 0.25, y1: 0.25, x2: 0.5, y2: 0.5 };
  expect(mirror(detection([{ ...corners, x: 0, y: 0, w: 0, h: 0 }])).detections[0].tracks[0].boxes).toEqual([corners]);
});

test('blocks that would be too large to read back are refused', async () => {
  const boxes = Array.from({ length: 54_000 }, (_, frame) => ({ frame, x: 1, y: 1, w: 1, h: 1 }));
  const { outcomeFor } = await checkOutput({
    payload: detection(boxes, { coordinateSpace: 'pixel', media: { width: 1920, height: 1080 } }),
  });
  expect(() => outcomeFor(recording)).toThrow('over the limit of 5,000,000 bytes');
});
