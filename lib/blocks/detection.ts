import * as z from 'zod/mini';
import { InputError } from '../contract/errors.ts';
import { hash } from '../contract/identities.ts';
import { member } from '../contract/json.ts';
import { isNumber, numberText } from '../contract/numbers.ts';
import { quote } from '../contract/text.ts';
import { anyObject, listOf, numeric, omissible, prepared, textUpTo, validate } from '../contract/validation.ts';
import { asStored, type BlockType, trialOf } from './block-type.ts';

const MAX_TRACKS = 5000;
const MAX_META_BYTES = 4096;
/** How far outside the frame a box may reach and still be clamped. The excess absorbs rounding. */
const TOLERANCE = 0.01 + 1e-9;

const number = omissible(numeric(z.number()));
const meta = omissible(
  anyObject.check(
    z.refine(
      (value) => Buffer.byteLength(JSON.stringify(value)) <= MAX_META_BYTES,
      `is over the limit of ${MAX_META_BYTES} bytes as JSON; shorten it`,
    ),
  ),
);
const labels = { label: omissible(z.string()), classId: omissible(numeric(z.int())), confidence: number, meta };

export const trackId: z.ZodMiniType<string> = prepared(
  (value) => (isNumber(value) ? numberText(value) : value),
  textUpTo(64),
);

const box = z.object({
  frame: numeric(z.int().check(z.gte(0))),
  timestampMs: number,
  ...{ x: number, y: number, w: number, h: number },
  ...{ x1: number, y1: number, x2: number, y2: number },
  ...labels,
});

const schema = z.object({
  schemaVersion: omissible(z.string().check(z.regex(/^(1(\..*)?)?$/, 'must have the major version 1'))),
  task: omissible(prepared((value) => (value === '' ? 'detection' : value), z.enum(['detection', 'pose']))),
  source: z.object({
    runId: textUpTo(40).check(z.minLength(1)),
    kind: omissible(z.string()),
    name: omissible(textUpTo(64)),
    version: omissible(textUpTo(32)),
  }),
  coordinateSpace: z.enum(['pixel', 'normalized']),
  media: omissible(z.object({ width: number, height: number, fps: number, frameCount: number, rotation: number })),
  tracks: listOf(
    z.object({
      id: trackId.check(z.refine((id) => id !== '', 'must not be empty')),
      ...labels,
      boxes: listOf(box).check(z.minLength(1)),
    }),
  ).check(z.minLength(1), z.maxLength(MAX_TRACKS)),
});

type Detection = z.infer<typeof schema>;
type Box = z.infer<typeof box>;
type Size = { width: number; height: number };

export const detection: BlockType = {
  mirror: 'detections',
  schema,

  read(data, { path, warn, identify }) {
    const fields = validate(schema, data, 'invalid_block', path);
    identify(`the detection of source.runId ${quote(fields.source.runId)}`);
    const size = frameSize(fields, path);
    assertUniqueIds(fields, path);
    const tracks = fields.tracks.flatMap((track, index) => {
      const byFrame = new Map<number, Box>();
      for (const [position, given] of track.boxes.entries()) {
        const stored = normalise(given, size);
        if (typeof stored === 'string') warn(`${path}.tracks[${index}].boxes[${position}] was dropped: ${stored}`);
        else byFrame.set(stored.frame, stored);
      }
      return byFrame.size === 0 ? [] : [{ ...track, boxes: [...byFrame.values()].sort((a, b) => a.frame - b.frame) }];
    });
    if (tracks.length === 0) {
      const cure = `give each box x, y, w, h or x1, y1, x2, y2 inside the frame, in ${fields.coordinateSpace} units`;
      throw new InputError('invalid_block', `${path}.tracks has no usable box; ${cure}`);
    }
    return ({ tenant, device, key, replay }) =>
      asStored({
        ...fields,
        task: fields.task ?? 'detection',
        coordinateSpace: 'normalized',
        tracks,
        ...tenant,
        deviceId: device.deviceKey ?? '',
        mediaKey: key,
        replay: replay?.label,
      });
  },

  entries(stored, recording) {
    const source = hash(String(member(stored.source, 'runId')));
    return [{ id: `detection#${recording.replay ? hash(source, ...trialOf(recording)) : source}`, value: stored }];
  },
};

function frameSize({ coordinateSpace, media }: Detection, path: string): Size {
  if (coordinateSpace === 'normalized') return { width: 1, height: 1 };
  const { width = 0, height = 0 } = media ?? {};
  if (width > 0 && height > 0) return { width, height };
  throw new InputError('invalid_block', `${path}.media needs a positive width and height for pixel coordinates`);
}

function assertUniqueIds({ tracks }: Detection, path: string): void {
  const seen = new Set<string>();
  for (const [index, { id }] of tracks.entries()) {
    if (seen.has(id)) {
      throw new InputError(
        'invalid_block',
        `${path}.tracks[${index}].id repeats ${quote(id)}; give each track its own`,
      );
    }
    seen.add(id);
  }
}

/** The stored form of a box, or why it is dropped. */
function normalise({ x, y, w, h, x1, y1, x2, y2, ...rest }: Box, { width, height }: Size): Box | string {
  let corners: [number, number, number, number];
  // Go may write zeros for the form that it does not use.
  if (x !== undefined && y !== undefined && w !== undefined && h !== undefined && (w || h || x2 === undefined))
    corners = [x, y, x + w, y + h];
  else if (x1 !== undefined && y1 !== undefined && x2 !== undefined && y2 !== undefined) corners = [x1, y1, x2, y2];
  else return 'it has neither x, y, w, h nor x1, y1, x2, y2';

  const scaled = corners.map((value, index) => value / (index % 2 === 0 ? width : height));
  if (!scaled.every((value) => value >= -TOLERANCE && value <= 1 + TOLERANCE)) return 'it is outside the frame';
  const [left = 0, top = 0, right = 0, bottom = 0] = scaled.map((value) => Math.min(1, Math.max(0, value)));
  if (right <= left || bottom <= top) return 'it has no positive size';
  return { ...rest, x1: left, y1: top, x2: right, y2: bottom };
}
