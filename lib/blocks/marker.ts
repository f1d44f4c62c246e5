import * as z from 'zod/mini';
import { InputError } from '../contract/errors.ts';
import { hash } from '../contract/identities.ts';
import { quote } from '../contract/text.ts';
import { LAST_PLAUSIBLE_SECOND } from '../contract/time.ts';
import { anyObject, listOf, numeric, omissible, prepared, textUpTo, validate } from '../contract/validation.ts';
import { asStored, type BlockType, trialOf } from './block-type.ts';
import { trackId } from './detection.ts';

/** The start of 1980. An offset into a recording is smaller, even in milliseconds. */
const EARLIEST = 315_532_800;

const text = omissible(z.string());
const seconds = omissible(numeric(z.int()));
const named = omissible(listOf(z.object({ name: z.string() })));

const schema = z.object({
  name: prepared((value) => (typeof value === 'string' ? value.trim() : value), textUpTo(64).check(z.minLength(1))),
  startTimestamp: numeric(z.int().check(z.gte(1))),
  endTimestamp: seconds,
  description: text,
  siteId: text,
  groupId: text,
  categories: named,
  tags: named,
  events: omissible(
    listOf(
      z.object({
        name: text,
        description: text,
        startTimestamp: seconds,
        endTimestamp: seconds,
        duration: seconds,
        tags: omissible(listOf(z.union([z.string(), z.object({ name: z.string() })], 'must be text or {name}'))),
      }),
    ),
  ),
  metadata: omissible(anyObject),
  detections: omissible(listOf(z.object({ runId: text, trackId: omissible(trackId) }))),
});

export const marker: BlockType = {
  mirror: 'markers',
  schema,

  read(data, { path, identify }) {
    const fields = validate(schema, data, 'invalid_block', path);
    const { name, startTimestamp, events = [] } = fields;
    assertSeconds(fields, path);
    for (const [index, event] of events.entries()) assertSeconds(event, `${path}.events[${index}]`);
    identify(`the marker ${quote(name)} at ${startTimestamp}`);
    const endTimestamp = Math.max(fields.endTimestamp ?? 0, startTimestamp);
    const span = { endTimestamp, duration: endTimestamp - startTimestamp };
    return ({ tenant, device, key, recordingTimestamp = 0, replay }) => {
      // A camera whose clock was never set dates its recordings as early.
      if (startTimestamp < EARLIEST && recordingTimestamp >= EARLIEST) {
        const cause = "looks like an offset into the recording; add the recording's own time, to give Unix seconds";
        throw new InputError('invalid_block', `${path}.startTimestamp ${cause}`);
      }
      const place = { ...tenant, deviceId: device.deviceKey ?? '', mediaKeys: [key] };
      return asStored({ ...fields, ...span, ...place, replay: replay?.label });
    };
  },

  entries(stored, recording) {
    const { device, key } = recording;
    // Without a device, nothing says that two recordings show the same place.
    const place = device.deviceKey === undefined ? ['', key] : [device.deviceKey];
    const live = hash(...place, String(stored.startTimestamp), String(stored.name));
    return [
      { id: `marker#${recording.replay ? hash(live, ...trialOf(recording)) : live}`, value: stored, shared: true },
    ];
  },
};

function assertSeconds(span: { startTimestamp?: number; endTimestamp?: number }, path: string): void {
  for (const name of ['startTimestamp', 'endTimestamp'] as const) {
    if ((span[name] ?? 0) <= LAST_PLAUSIBLE_SECOND) continue;
    throw new InputError('invalid_block', `${path}.${name} must be in Unix seconds; this looks like milliseconds`);
  }
}
