import * as z from 'zod/mini';
import { isObject, type Json, type JsonObject, member } from '../contract/json.ts';
import { LIMITS } from '../contract/limits.ts';
import { anyObject, listOf, prepared, validate } from '../contract/validation.ts';
import type { BlockType, Entry, Recording } from './block-type.ts';
import { detection } from './detection.ts';
import { marker } from './marker.ts';
import { mediaPatch } from './media-patch.ts';

export const BLOCK_TYPES = { marker, detection, 'media-patch': mediaPatch } satisfies Record<string, BlockType>;

const MAX_WARNINGS = 20;

const envelopeSchema = z.object({
  blocks: prepared(
    // Go writes an empty list as null.
    (value) => (value === null ? [] : value),
    listOf(z.object({ type: z.enum(Object.keys(BLOCK_TYPES) as (keyof typeof BLOCK_TYPES)[]), data: anyObject })).check(
      z.maxLength(LIMITS.blocks),
    ),
  ),
});

export interface Envelope {
  readonly warnings: readonly string[];
  /** The blocks in their stored form, by type: the stage's result. Throws if a block names another recording. */
  mirrorFor(recording: Recording): JsonObject;
}

/** Checks a `payload` as far as that is possible without the run. One bad block refuses them all. */
export function readEnvelope(payload: Json): Envelope {
  const { blocks } = validate(envelopeSchema, payload, 'invalid_block', 'payload');
  const warnings: string[] = [];
  let unsaid = 0;
  const warn = (message: string): void => void (warnings.length < MAX_WARNINGS ? warnings.push(message) : unsaid++);
  const seen = new Map<string, number>();
  const checked = blocks.map(({ type, data }, index) => {
    const identify = (identity: string): void => {
      const earlier = seen.get(identity);
      if (earlier !== undefined) warn(`payload.blocks[${index}] replaces blocks[${earlier}]: both are ${identity}`);
      seen.set(identity, index);
    };
    const site = { path: `payload.blocks[${index}].data`, warn, identify };
    return { type: BLOCK_TYPES[type], stamp: BLOCK_TYPES[type].read(data, site) };
  });
  if (unsaid > 0) warnings.push(`and ${unsaid} more`);
  return {
    warnings,
    mirrorFor(recording) {
      const mirror: Record<string, JsonObject[]> = {};
      for (const { type, stamp } of checked) mirror[type.mirror] = [...(mirror[type.mirror] ?? []), stamp(recording)];
      return mirror;
    },
  };
}

/** What a mirror stores. Of two blocks with one identity, the later wins. */
export function entriesOf(mirror: Json, recording: Recording): Entry[] {
  const entries = Object.values(BLOCK_TYPES).flatMap((type) => {
    const stored = member(mirror, type.mirror);
    return Array.isArray(stored) ? stored.filter(isObject).flatMap((block) => type.entries(block, recording)) : [];
  });
  return [...new Map(entries.map((entry) => [entry.id, entry])).values()];
}
