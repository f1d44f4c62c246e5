import * as z from 'zod/mini';
import { hash } from '../contract/identities.ts';
import { anyObject, listOf, numeric, omissible, prepared, textUpTo, validate } from '../contract/validation.ts';
import { asStored, type BlockType } from './block-type.ts';
import { trackId } from './detection.ts';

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

  read(data, { path }) {
    const fields = validate(schema, data, 'invalid_block', path);
    const endTimestamp = Math.max(fields.endTimestamp ?? 0, fields.startTimestamp);
    const duration = endTimestamp - fields.startTimestamp;
    return ({ tenant, device, key }) =>
      asStored({ ...fields, endTimestamp, duration, ...tenant, deviceId: device.deviceKey ?? '', mediaKeys: [key] });
  },

  entries(stored, { device, key }) {
    // Without a device, nothing says that two recordings show the same place.
    const place = device.deviceKey === undefined ? ['', key] : [device.deviceKey];
    const id = `marker#${hash(...place, String(stored.startTimestamp), String(stored.name))}`;
    return [{ id, value: stored, shared: true }];
  },
};
